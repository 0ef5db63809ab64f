"""Figures of `change`."""

import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import forest, panels, text_size
from afdb.views.outcome_plots import (
    FILLED,
    ShownOutcome,
    annotated_forest,
    forest_panels,
    level_labels,
    rounded,
    shown_outcomes,
)
from afdb.views.style import CONTROL, MUTED, PATIENT
from afdb.views.wording import wrapped


def changes(run: Run) -> Figure | None:
    """Several outcomes' mean changes on one axis, beside each in its own unit."""
    outcomes = shown_outcomes(run)
    if len(outcomes) == 1:
        return None
    labels, scaled, remarks = [], [], []
    for outcome in outcomes:
        rows = outcome.rows(run.summary).filter(measure="change")
        # The visits' variances are averaged, since a baseline at a scale's end has none.
        by_visit = outcome.rows(run.table("visits")).group_by("visit").agg(pl.var("score"))
        spread = by_visit.select(pl.mean("score").sqrt()).item() or None
        scaled.append(rows.select(pl.col("value", "low", "high") / pl.lit(spread, pl.Float64), "p_adjusted"))
        for visit, baseline, count, *estimate in rows[
            "visit", "baseline", "n", "value", "low", "high"
        ].rows():
            labels.append(f"{outcome.title(48)}\n{baseline} to {visit}, n = {count}")
            remarks.append("{} ({} to {})".format(*rounded(*estimate)))
    figure = annotated_forest(labels, pl.concat(scaled), {"In the outcome's unit": remarks})
    figure.axes[0].set_xlabel(f"Mean change in the patients' SDs,\nwith 95% CI\n{FILLED}")
    return figure


def course(run: Run) -> Figure:
    """Each patient's line, and for one outcome the mean change from the baseline."""
    outcomes = shown_outcomes(run)
    visits = run.table("visits").select("visit_number", "visit").unique().sort("visit_number")
    label_width, label_height = text_size(wrapped(visit, 12) for visit in visits["visit"])
    width, height = 1 + visits.height * max(label_width + 0.1, 0.75), 3.1 + label_height
    if len(outcomes) > 1:
        figure, grid = panels(len(outcomes), (width, height), columns=3 if width < 3 else 2)
        for outcome, axes in zip(outcomes, grid, strict=True):
            _patients_lines(axes, run, outcome)
        _key(figure)
        return figure
    figure = Figure()
    left, right = figure.subplots(1, 2, width_ratios=[max(width, 3.6) - 0.6, 2.2])
    _patients_lines(left, run, outcomes[0])
    effects = run.summary.filter(pl.col("measure").is_in(["change", "mixed_model"])).sort(
        pl.col("visit").replace_strict(visits["visit"], visits["visit_number"], default=None),
        maintain_order=True,
    )
    labels = [
        f"{wrapped(visit, 20)}\n{'paired' if measure == 'change' else 'mixed model'}, n = {count}"
        for measure, visit, count in effects.select("measure", "visit", "n").rows()
    ]
    forest_height = 1.8 + (text_size(labels)[1] + 0.1) * len(labels)
    figure.set_size_inches(max(width, 3.6) + 3.8, max(height + 0.4, forest_height))
    _key(figure)
    forest(right, labels, effects.select("value", "low", "high", "p_adjusted"), 0)
    change = outcomes[0]._replace(label="Mean change").title(30)
    right.set_title(wrapped(f"Change from {effects['baseline'][0]}", 26))
    right.set_xlabel(f"{change}\nwith 95% CI\n{FILLED}")
    return figure


def tumour(run: Run) -> Figure | None:
    effects = run.table("tumour")
    if effects.is_empty():
        return None
    outcomes = shown_outcomes(run)
    labels = [
        f"{name}, {visit}" + (f" (n = {count})" if len(outcomes) == 1 else "")
        for name, (visit, count) in zip(level_labels(effects), effects["visit", "n"].rows(), strict=True)
    ]
    figure, grid = forest_panels(outcomes, effects.with_columns(label=pl.Series(labels)), "effect", 0)
    for outcome, axes in zip(outcomes, grid, strict=True):
        axes.set_xlabel(ShownOutcome(outcome.name, "Difference", outcome.unit).title(30))
    figure.supxlabel(
        f"Difference from the other patients, adjusted for the baseline,\nwith 95% CI {FILLED}", fontsize=9
    )
    return figure


def _patients_lines(axes: Axes, run: Run, outcome: ShownOutcome) -> None:
    rows = outcome.rows(run.table("visits"))
    visits = rows.group_by("visit_number", "visit").len().sort("visit_number")
    for patient in rows.partition_by("speaker_id"):
        complete = patient.height == visits.height
        axes.plot(
            patient["visit_number"], patient["score"], "o-", color=PATIENT if complete else MUTED,
            markerfacecolor=None if complete else "white", markersize=3.5, linewidth=0.8, alpha=0.7,
            label="One patient" if complete else "One who missed a visit",
        )  # fmt: skip
    labels = [f"{wrapped(visit, 12)}\nn = {count}" for _, visit, count in visits.rows()]
    axes.set_xticks(visits["visit_number"], labels)
    axes.set_ylabel(outcome.title(32))
    axes.set_xlim(visits["visit_number"][0] - 0.5, visits["visit_number"][-1] + 0.5)
    # Release 0.1.0 stored no controls.
    if "controls" in run.tables and len(controls := outcome.rows(run.table("controls"))["score"]) > 1:
        low, median, high = np.percentile(controls, [2.5, 50, 97.5])
        axes.axhspan(low, high, color=CONTROL, alpha=0.15, lw=0, zorder=0, label="Middle 95% of controls")
        axes.axhline(median, color=CONTROL, lw=0.9, ls="--", zorder=1, label="Controls' median")
        axes.set_title(f"Band: {len(controls)} controls", fontsize=8, color=CONTROL, loc="right")
        axes.use_sticky_edges = False


def _key(figure: Figure) -> None:
    handles: dict[str, Artist] = {}
    for axes in figure.axes:
        artists, labels = axes.get_legend_handles_labels()
        handles |= dict(zip(labels, artists, strict=True))
    columns = 4 if figure.get_figwidth() > 7 else 2
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=columns, fontsize=8)


FIGURES = {"changes": changes, "course": course, "tumour": tumour}
