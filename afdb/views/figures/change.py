"""Figures of `change`."""

import textwrap

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import forest, level_name
from afdb.views.outcome_plots import (
    FILLED,
    ShownOutcome,
    annotated_forest,
    forest_panels,
    panels,
    rounded,
    shown_outcomes,
)
from afdb.views.style import MUTED, PATIENT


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
    figure = annotated_forest(labels, pl.concat(scaled), "In the outcome's unit", remarks)
    figure.set_figheight(1.3 + 0.16 * sum(label.count("\n") + 2 for label in labels))
    figure.axes[0].set_xlabel(f"Mean change in the patients' SDs, with 95% CI\n{FILLED}")
    return figure


def course(run: Run) -> Figure:
    """Each patient's line, and for one outcome the mean change from the baseline."""
    outcomes = shown_outcomes(run)
    if len(outcomes) > 1:
        figure, grid = panels(len(outcomes), (2.8, 2.9))
        for outcome, axes in zip(outcomes, grid, strict=True):
            _patients_lines(axes, run, outcome)
        figure.suptitle("Patients (hollow: missed a visit)", fontsize=10)
        return figure
    figure = Figure(figsize=(7.2, 3.6))
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    visits = _patients_lines(left, run, outcomes[0])
    left.set_title("Patients (hollow: missed a visit)")
    effects = run.summary.filter(pl.col("measure").is_in(["change", "mixed_model"])).sort(
        pl.col("visit").replace_strict(visits["visit"], visits["visit_number"], default=None),
        maintain_order=True,
    )
    labels = [
        f"{visit}\n{'paired' if measure == 'change' else 'mixed model'}, n = {count}"
        for measure, visit, count in effects.select("measure", "visit", "n").rows()
    ]
    forest(right, labels, effects.select("value", "low", "high", "p_adjusted"), 0)
    right.set(title=f"Change from {effects['baseline'][0]}", xlabel=f"Mean with 95% CI\n{FILLED}")
    return figure


def tumour(run: Run) -> Figure | None:
    effects = run.table("tumour")
    if effects.is_empty():
        return None
    outcomes = shown_outcomes(run)
    labels = [
        f"{visit}: {level_name(factor, level)}" + (f" (n = {count})" if len(outcomes) == 1 else "")
        for visit, factor, level, count in effects.select("visit", "factor", "level", "n").rows()
    ]
    figure, grid = forest_panels(outcomes, effects.with_columns(label=pl.Series(labels)), "effect", 0)
    for outcome, axes in zip(outcomes, grid, strict=True):
        axes.set_xlabel(ShownOutcome(outcome.name, "Difference", outcome.unit).title(30))
    figure.supxlabel(
        f"Difference from the other patients, adjusted for the baseline, with 95% CI\n{FILLED}", fontsize=9
    )
    return figure


def _patients_lines(axes: Axes, run: Run, outcome: ShownOutcome) -> pl.DataFrame:
    """Returns the visits in order."""
    rows = outcome.rows(run.table("visits"))
    visits = rows.group_by("visit_number", "visit").len().sort("visit_number")
    for patient in rows.partition_by("speaker_id"):
        complete = patient.height == visits.height
        axes.plot(
            patient["visit_number"], patient["score"], "o-", color=PATIENT if complete else MUTED,
            markerfacecolor=None if complete else "white", markersize=3.5, linewidth=0.8, alpha=0.8,
        )  # fmt: skip
    labels = [f"{textwrap.fill(visit, 12)}\nn = {count}" for _, visit, count in visits.rows()]
    axes.set_xticks(visits["visit_number"], labels)
    axes.set_ylabel(outcome.title(32))
    axes.margins(x=0.15)
    return visits


FIGURES = {"changes": changes, "course": course, "tumour": tumour}
