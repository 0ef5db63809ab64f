"""Figures of `groups`."""

from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import Dots, dot_columns, dots_size, panels, text_size
from afdb.views.outcome_plots import FILLED, ShownOutcome, annotated_forest, rounded, shown_outcomes
from afdb.views.style import CONTROL, PATIENT
from afdb.views.wording import group_title, in_words, run_groups, wrapped


def effects(run: Run) -> Figure:
    """Each outcome's effect size, beside the two means."""
    first, second = run_groups(run).values()
    means = [rounded(*pair) for pair in run.summary["mean", "mean_against"].rows()]
    columns = {
        f"{wrapped(group_title(name), 20)}:\nmean (n)": [
            f"{pair[side]} ({count})" for pair, count in zip(means, run.summary[counts], strict=True)
        ]
        for side, (name, counts) in enumerate([(first, "n"), (second, "n_against")])
    }
    labels = [outcome.title(34) for outcome in shown_outcomes(run)]
    figure = annotated_forest(labels, run.summary.select("hedges_g", "low", "high", "p_adjusted"), columns)
    adjusted = (
        f", adjusted for {', '.join(map(in_words, names))}," if (names := run.parameters["adjust"]) else ""
    )
    compared = wrapped(f"Difference: {first} minus {second}{adjusted}", 45)
    figure.axes[0].set_xlabel(f"{compared}\nin SDs (Hedges' g), with 95% CI\n{FILLED}")
    figure.set_figheight(figure.get_figheight() + text_size([compared])[1])
    return figure


def scores(run: Run) -> Figure:
    """Each speaker's value, and the groups' means."""
    dots = {outcome: _dots(run, outcome) for outcome in shown_outcomes(run)}
    figure, grid = panels(len(dots), max(map(dots_size, dots.values())))
    for axes, (outcome, groups) in zip(grid, dots.items(), strict=True):
        dot_columns(axes, groups)
        axes.set_ylabel(outcome.title(32))
    figure.supxlabel("Dot: one speaker. Bar: mean.", fontsize=8)
    return figure


def _dots(run: Run, outcome: ShownOutcome) -> list[Dots]:
    """The reference group's first."""
    dots = []
    for (group, name), colour in zip(run_groups(run).items(), (PATIENT, CONTROL), strict=True):
        values = outcome.rows(run.table("scores")).filter(group=group)["score"].to_numpy()
        dots.append(Dots(group_title(name), values, colour, values.mean()))
    return dots[::-1]


FIGURES = {"effects": effects, "scores": scores}
