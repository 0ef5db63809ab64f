"""Figures of `tumour`."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import few_labels, forest, has_tumour_data, level_name, scattered, tumour_strips
from afdb.views.outcome_plots import FILLED, forest_panels, shown_outcomes
from afdb.views.style import PATIENT


def levels(run: Run) -> Figure:
    """Each level's AUC against the rest: for one outcome beside its scores, for several side by side."""
    outcomes = shown_outcomes(run)
    if len(outcomes) > 1:
        names = [level_name(*row) for row in run.summary.select("factor", "level").rows()]
        figure, grid = forest_panels(outcomes, run.summary.with_columns(label=pl.Series(names)), "auc", 0.5)
        for axes in grid:
            axes.set(xlim=(-0.03, 1.03), xticks=[0, 0.5, 1])
        figure.supxlabel(
            f"AUC against the other patients, with 95% CI: over 0.5 is higher {FILLED}", fontsize=9
        )
        return figure
    summary, ranked = run.summary, run.table("ranked")
    figure = Figure(figsize=(7.2, 1.4 + 0.36 * summary.height))
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    labels = []
    for place, (factor, level, count) in enumerate(summary.select("factor", "level", "n").rows()):
        scores = ranked.filter(pl.col(factor).cast(pl.String) == level)["score"]
        left.scatter(scores, scattered(place, count), 12, PATIENT, alpha=0.75, linewidths=0)
        left.vlines(np.median(scores), place - 0.33, place + 0.33, color="black")
        labels.append(f"{level_name(factor, level)} (n = {count})")
        if place and factor != summary["factor"][place - 1]:
            for axes in (left, right):
                axes.axhline(place - 0.5, color="0.85", linewidth=0.8)
    forest(right, labels, summary.select("auc", "low", "high", "p_adjusted"), 0.5)
    left.set_xlabel(f"{outcomes[0].title(55)}\n(line: median)")
    right.set(xlim=(-0.03, 1.03), xlabel=f"AUC against the rest, with 95% CI\n{FILLED}")
    return figure


def ranking(run: Run) -> Figure | None:
    """The paper's table 24 as a picture, for one outcome."""
    ranked, (outcome, *others) = run.table("ranked"), shown_outcomes(run)
    if others or not has_tumour_data(ranked):
        return None
    figure = Figure(figsize=(7.2, 4.2))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[7, 1])
    top.bar(range(ranked.height), ranked["score"], color="0.5")
    top.axvline(ranked.height // 2 - 0.5, color="black", linewidth=0.8, linestyle="--")
    top.set_ylabel(outcome.title())
    figure.legend(handles=tumour_strips(bottom, ranked), loc="outside lower center", ncols=4)
    bottom.set_xticks(*few_labels(ranked["speaker_id"]), rotation=90, fontsize=6)
    bottom.set_xlabel("Patients by score (dashed: the halves)")
    return figure


FIGURES = {"levels": levels, "ranking": ranking}
