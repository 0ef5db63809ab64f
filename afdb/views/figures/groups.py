"""Figures of `groups`."""

import textwrap

from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import level_name, scattered
from afdb.views.outcome_plots import FILLED, annotated_forest, panels, rounded, shown_outcomes
from afdb.views.style import CONTROL, PATIENT


def effects(run: Run) -> Figure:
    """Each outcome's effect size, beside the two means."""
    first, second = _group_names(run)
    figure = annotated_forest(
        [outcome.title() for outcome in shown_outcomes(run)],
        run.summary.select("hedges_g", "low", "high", "p_adjusted"),
        f"Mean of {textwrap.fill(first, 24)};\nof {textwrap.fill(second, 24)}",
        [
            "{2} (n = {0}); {3} (n = {1})".format(n, others, *rounded(mean, other))
            for mean, n, other, others in run.summary.select("mean", "n", "mean_against", "n_against").rows()
        ],
    )
    adjusted = f", adjusted for {', '.join(names)}," if (names := run.parameters["adjust"]) else ""
    compared = textwrap.fill(f"Difference: {first} minus {second}{adjusted}", 45)
    figure.axes[0].set_xlabel(f"{compared}\nin SDs (Hedges' g), with 95% CI\n{FILLED}")
    return figure


def scores(run: Run) -> Figure:
    """Each speaker's value, and the groups' means."""
    outcomes, groups = shown_outcomes(run), run.summary.select("group", "against").row(0)
    figure, grid = panels(len(outcomes), (2.6, 2.8))
    for outcome, axes in zip(outcomes, grid, strict=True):
        labels = []
        for position, (group, name, colour) in enumerate(
            zip(groups, _group_names(run), (PATIENT, CONTROL), strict=True)
        ):
            values = outcome.rows(run.table("scores")).filter(group=group)["score"].to_numpy()
            axes.scatter(scattered(position, len(values)), values, 12, colour, alpha=0.75, linewidths=0)
            axes.hlines(values.mean(), position - 0.32, position + 0.32, color="black")
            labels.append(f"{textwrap.fill(name, 13)}\nn = {len(values)}")
        axes.set_xticks([0, 1], labels)
        axes.set(xlim=(-0.6, 1.6), ylabel=outcome.title(32))
    return figure


def _group_names(run: Run) -> list[str]:
    by, groups = run.parameters["by"].lower(), run.summary.select("group", "against").row(0)
    return [f"{group}s" if by == "role" else level_name(by, group) for group in groups]


FIGURES = {"effects": effects, "scores": scores}
