"""Figures of `change`."""

import polars as pl
from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import forest, level_name
from afdb.views.style import MUTED, PATIENT


def course(run: Run) -> Figure:
    """Each patient's line, and the mean change from the baseline."""
    rows = run.table("visits")
    visits = rows.group_by("visit_number", "visit").len().sort("visit_number")
    figure = Figure(figsize=(7.2, 3.6))
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    for patient in rows.partition_by("speaker_id"):
        complete = patient.height == visits.height
        left.plot(
            patient["visit_number"], patient["score"], "o-", color=PATIENT if complete else MUTED,
            markerfacecolor=None if complete else "white", markersize=3.5, linewidth=0.8, alpha=0.8,
        )  # fmt: skip
    left.set_xticks(visits["visit_number"], [f"{visit}\nn = {count}" for _, visit, count in visits.rows()])
    left.set(ylabel=f"Score: {run.parameters['score']}", title="Patients (hollow: missed a visit)")
    left.margins(x=0.15)
    effects = run.summary.filter(pl.col("measure").is_in(["change", "mixed_model"])).sort(
        pl.col("visit").replace_strict(visits["visit"], visits["visit_number"], default=None),
        maintain_order=True,
    )
    labels = [
        f"{visit}\n{'paired' if measure == 'change' else 'mixed model'}, n = {count}"
        for measure, visit, count in effects.select("measure", "visit", "n").rows()
    ]
    forest(right, labels, effects.select("value", "low", "high", "p_adjusted"), 0)
    right.set(
        title=f"Change from {effects['baseline'][0]}", xlabel="Mean with 95% CI\n(filled: corrected p < 0.05)"
    )
    return figure


def tumour(run: Run) -> Figure | None:
    effects = run.table("tumour")
    if effects.is_empty():
        return None
    labels = [
        f"{visit}: {level_name(factor, level)} (n = {count})"
        for visit, factor, level, count in effects.select("visit", "factor", "level", "n").rows()
    ]
    figure = Figure(figsize=(6, 1.4 + 0.28 * effects.height))
    axes = figure.subplots()
    forest(axes, labels, effects.select("effect", "low", "high", "p_adjusted"), 0)
    axes.set(
        title="Tumour effects, adjusted for the baseline",
        xlabel="Score less the other patients', with 95% CI\n(filled: corrected p < 0.05)",
    )
    return figure


FIGURES = {"course": course, "tumour": tumour}
