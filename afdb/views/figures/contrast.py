"""The figures of `contrast`. `curves` is the paper's figure 14 or 15, and `transitions` its figure 13."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from afdb.store.runs import Run
from afdb.views.marks import Dots, dot_columns, dots_size, panels, text_size
from afdb.views.style import CONTROL, MUTED, PALETTE, PATIENT
from afdb.views.wording import capital, feature_name, group_title, p_value, run_groups, wrapped

_MS = 1000
# As in the paper, and legible in grey: patients dashed, controls solid.
_LOOKS = ((PATIENT, (0, (4, 1.5))), (CONTROL, "-"))
_AXES = {
    "attainment": ("Attainment (peak score, 0 to 1)", 1),
    "rise_time_s": ("Rise time (ms)", _MS),
    "delay_s": ("Delay (ms)", _MS),
    "missed": ("Transitions missed (%)", 100),
}
_MOST_SPEAKER_LINES = 60


def curves(run: Run) -> Figure:
    """The target's mean curve in each group, over the speakers' own."""
    target, pooled = _features(run)[0], run.parameters["places"] == "pooled"
    figure = Figure()
    axes = figure.subplots()
    handles: list[Line2D | Patch] = []
    for (group, name), (colour, dashes) in zip(run_groups(run).items(), _LOOKS, strict=True):
        own = _lines(run.table("speaker_curves").filter(group=group, feature=target), "mean")
        shown = own[:, :: -(-own.shape[1] // _MOST_SPEAKER_LINES)]
        curve = run.table("curves").filter(group=group, feature=target).cast({"mean": pl.Float64})
        time, mean = curve["offset_s"].to_numpy() * _MS, curve["mean"].to_numpy()
        axes.plot(time, shown, color=colour, linewidth=0.4, alpha=0.22, zorder=1)
        if pooled:
            axes.vlines(time, curve["binomial_low"], curve["binomial_high"], color=colour, lw=0.9, zorder=3)
        else:
            axes.fill_between(time, curve["low"], curve["high"], color=colour, alpha=0.25, lw=0, zorder=2)
        label = f"{wrapped(group_title(name), 44)} ({own.shape[1]} speakers, {_count(curve)} transitions)"
        handles += axes.plot(time, mean, color=colour, linestyle=dashes, linewidth=2, label=label, zorder=4)
    handles.append(
        Line2D(
            [], [], color=MUTED, marker="|", markersize=8, ls="", label="95% CI, binomial over transitions"
        )
        if pooled
        else Patch(color=MUTED, alpha=0.3, linewidth=0, label="95% CI, bootstrap of speakers")
    )
    _time_axes(axes)
    axes.set_ylabel(f"{capital(feature_name(target))} score (0 to 1)")
    legend = figure.legend(handles=handles, loc="outside upper center", fontsize=8)
    figure.set_size_inches(5.2, 3.7 + 2 * text_size(text.get_text() for text in legend.texts)[1])
    return figure


def transitions(run: Run) -> Figure:
    """Single transitions of each group, with the first step's feature falling as the target rises."""
    titles = {group: wrapped(group_title(name), 38) for group, name in reversed(run_groups(run).items())}
    figure = Figure(figsize=(7, 3.3 + text_size(titles.values())[1]))
    grid = figure.subplots(1, 2, sharey=True)
    for axes, (group, title) in zip(grid, titles.items(), strict=True):
        for feature, colour, dashes in zip(_features(run), PALETTE[2:4], ("-", _LOOKS[0][1]), strict=False):
            curve = run.table("curves").filter(group=group, feature=feature)
            traces = _lines(run.table("traces").filter(group=group, feature=feature), "value")
            time, label = curve["offset_s"].to_numpy() * _MS, capital(feature_name(feature))
            axes.plot(time, traces, color=colour, linewidth=0.45, alpha=0.28)
            axes.plot(time, curve["mean"], color="white", linewidth=3.6, zorder=3)
            axes.plot(time, curve["mean"], color=colour, linestyle=dashes, linewidth=2, label=label, zorder=4)
        axes.set_title(f"{title}\nMean, and {traces.shape[1]} of {_count(curve)} transitions", fontsize=9)
        _time_axes(axes)
        axes.set_xlim(-55, 65)
    grid[0].set_ylabel("Score (0 to 1)")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def measures(run: Run) -> Figure:
    """Each speaker's values, with the groups' means and the corrected test."""
    summary = run.summary.filter(pl.col("measure").is_in(list(_AXES))).drop_nulls(["patient", "control"])
    if run.parameters["places"] == "pooled":  # A match is never missed.
        summary = summary.filter(pl.col("measure") != "missed")
    dots = [_dots(run, row) for row in summary.iter_rows(named=True)]
    figure, grid = panels(summary.height, dots_size(dots[0]), columns=3 if summary.height == 3 else 2)
    for axes, groups, (measure, p) in zip(grid, dots, summary["measure", "p_adjusted"].rows(), strict=True):
        dot_columns(axes, groups)
        axes.set_ylabel(_AXES[measure][0])
        axes.set_title("" if p is None else f"Corrected {p_value(p)}", fontsize=9)
    figure.supxlabel("Dot: one speaker. Bar: mean.", fontsize=8)
    return figure


def _dots(run: Run, row: dict[str, Any]) -> list[Dots]:
    """Both groups' values of the measure in this row of the summary, the reference group's first."""
    unit, dots = _AXES[row["measure"]][1], []
    for (group, name), mean, (colour, _) in zip(
        run_groups(run).items(), (row["patient"], row["control"]), _LOOKS, strict=True
    ):
        values = run.table("speakers").filter(group=group)[row["measure"]].drop_nulls().to_numpy()
        dots.append(Dots(group_title(name), values * unit, colour, mean * unit))
    return dots[::-1]


def _features(run: Run) -> list[str]:
    """The target first."""
    return run.table("curves")["feature"].unique(maintain_order=True).to_list()


def _count(curve: pl.DataFrame) -> str:
    return f"{max(curve['n_transitions']):,}"


def _lines(rows: pl.DataFrame, column: str) -> np.ndarray:
    """(offsets, curves) from rows that are in the order of their curves."""
    return rows[column].to_numpy().reshape(-1, rows["offset_s"].n_unique()).T


def _time_axes(axes: Axes) -> None:
    axes.axvline(0, color=MUTED, linewidth=0.6, linestyle=":", zorder=0)
    axes.set(xlabel="Time from the transition (ms)", ylim=(0, 1.02))
    axes.margins(x=0.01)


FIGURES: dict[str, Callable[[Run], Figure | None]] = {
    "curves": curves,
    "transitions": transitions,
    "measures": measures,
}
