"""Figures of `tumour`."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import (
    few_labels,
    forest,
    has_tumour_data,
    labels_inches,
    scattered,
    text_size,
    tumour_strips,
    type_size,
)
from afdb.views.outcome_plots import FILLED, forest_panels, level_labels, shown_outcomes
from afdb.views.style import PATIENT


def levels(run: Run) -> Figure:
    """Each level's AUC against the rest: for one outcome beside its scores, for several side by side."""
    outcomes, names = shown_outcomes(run), level_labels(run.summary)
    if len(outcomes) > 1:
        figure, grid = forest_panels(outcomes, run.summary.with_columns(label=pl.Series(names)), "auc", 0.5)
        for axes in grid:
            axes.set(xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])
        figure.supxlabel(
            f"AUC against the other patients, with 95% CI: over 0.5 is higher\n{FILLED}", fontsize=9
        )
        return figure
    summary, ranked = run.summary, run.table("ranked")
    width, height = text_size(names)
    figure = Figure(figsize=(max(7.2, 6 + width), 1.4 + (height + 0.2) * summary.height))
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    labels = []
    for place, (factor, level, count) in enumerate(summary.select("factor", "level", "n").rows()):
        scores = ranked.filter(pl.col(factor).cast(pl.String) == level)["score"]
        left.scatter(scores, scattered(place, count), 12, PATIENT, alpha=0.75, linewidths=0)
        left.vlines(np.median(scores), place - 0.33, place + 0.33, color="black")
        labels.append(f"{names[place]} (n = {count})")
        if place and factor != summary["factor"][place - 1]:
            for axes in (left, right):
                axes.axhline(place - 0.5, color="0.85", linewidth=0.8)
    forest(right, labels, summary.select("auc", "low", "high", "p_adjusted"), 0.5)
    left.set_xlabel(f"{outcomes[0].title(45)}\n(bar: median)")
    right.set(xlim=(-0.03, 1.03), xlabel=f"AUC against the rest,\nwith 95% CI\n{FILLED}")
    return figure


def ranking(run: Run) -> Figure | None:
    """The paper's table 24 as a picture, for one outcome."""
    ranked, (outcome, *others) = run.table("ranked"), shown_outcomes(run)
    if others or not has_tumour_data(ranked):
        return None
    ticks, ids = few_labels(ranked["speaker_id"])
    figure = Figure(figsize=(max(7.2, 1.2 + labels_inches(len(ids))), 4.4))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[7, 1])
    top.bar(range(ranked.height), ranked["score"], color="0.5")
    top.axvline(ranked.height // 2 - 0.5, color="black", linewidth=0.8, linestyle="--")
    top.set_ylabel(outcome.title())
    figure.legend(handles=tumour_strips(bottom, ranked), loc="outside lower center", ncols=4)
    bottom.set_xticks(ticks, ids, rotation=90, fontsize=type_size(ranked.height))
    bottom.set_xlabel("Patients, from the lowest score to the highest (dashed: the halves)")
    return figure


FIGURES = {"levels": levels, "ranking": ranking}
