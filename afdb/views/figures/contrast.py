"""The figures of `contrast`. `curves` is the paper's figure 14 or 15, and `transitions` its figure 13."""

from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from afdb.store.runs import Run
from afdb.views.style import CONTROL, MUTED, PALETTE, PATIENT

_MS = 1000
# As in the paper, and legible in grey: patients dashed, controls solid.
_LOOKS = ((PATIENT, (0, (4, 1.5))), (CONTROL, "-"))
_AXES = {
    "attainment": ("Attainment (peak score)", 1),
    "rise_time_s": ("Rise time (ms)", _MS),
    "delay_s": ("Delay (ms)", _MS),
    "missed": ("Missed (%)", 100),
}
_MOST_SPEAKER_LINES = 60


def curves(run: Run) -> Figure:
    """The target's mean curve in each group, over the speakers' own."""
    groups, features = _names(run)
    figure = Figure(figsize=(5.2, 3.9))
    axes = figure.subplots()
    handles: list[Line2D | Patch] = []
    for group, (colour, dashes) in zip(groups, _LOOKS, strict=True):
        own = _lines(run.table("speaker_curves").filter(group=group, feature=features[0]), "mean")
        shown = own[:, :: -(-own.shape[1] // _MOST_SPEAKER_LINES)]
        curve = run.table("curves").filter(group=group, feature=features[0]).cast({"mean": pl.Float64})
        time, mean = curve["offset_s"].to_numpy() * _MS, curve["mean"].to_numpy()
        axes.plot(time, shown, color=colour, linewidth=0.4, alpha=0.22, zorder=1)
        axes.fill_between(time, curve["low"], curve["high"], color=colour, alpha=0.25, linewidth=0, zorder=2)
        axes.vlines(
            time, curve["binomial_low"], curve["binomial_high"], color=colour, linewidth=0.9, zorder=3
        )
        label = f"{group} ({own.shape[1]} speakers, {curve['n_transitions'].max():,} transitions)"  # type: ignore[str-bytes-safe]
        handles += axes.plot(time, mean, color=colour, linestyle=dashes, linewidth=2, label=label, zorder=4)
    handles = [
        *reversed(handles),
        Patch(color=MUTED, alpha=0.3, linewidth=0, label="95% CI, speaker bootstrap"),
        Line2D([], [], color=MUTED, marker="|", markersize=8, linestyle="", label="95% CI, binomial"),
    ]
    _time_axes(axes)
    axes.set_ylabel(f"Score of {features[0]}")
    figure.legend(handles=handles, loc="outside upper center", ncols=2, fontsize=8)
    return figure


def transitions(run: Run) -> Figure:
    """Single transitions of each group, with the first step's feature falling as the target rises."""
    groups, features = _names(run)
    figure = Figure(figsize=(7, 3.3))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, group in zip(panels, reversed(groups), strict=True):
        for feature, colour, dashes in zip(
            features, (PALETTE[2], PALETTE[3]), ("-", _LOOKS[0][1]), strict=False
        ):
            curve = run.table("curves").filter(group=group, feature=feature)
            traces = _lines(run.table("traces").filter(group=group, feature=feature), "value")
            time = curve["offset_s"].to_numpy() * _MS
            axes.plot(time, traces, color=colour, linewidth=0.45, alpha=0.28)
            axes.plot(time, curve["mean"], color="white", linewidth=3.6, zorder=3)
            axes.plot(
                time, curve["mean"], color=colour, linestyle=dashes, linewidth=2, label=feature, zorder=4
            )
        axes.set_title(f"{group}: {traces.shape[1]} of {curve['n_transitions'].max():,} transitions")  # type: ignore[str-bytes-safe]
        _time_axes(axes)
        axes.set_xlim(-55, 65)
    panels[0].set_ylabel("Score")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def measures(run: Run) -> Figure:
    """Each speaker's values, with the groups' means and the corrected test."""
    groups, _ = _names(run)
    rows = run.summary.filter(pl.col("measure").is_in(list(_AXES))).drop_nulls(["patient", "control"])
    figure = Figure(figsize=(1.75 * max(rows.height, 2), 2.9))
    random = np.random.default_rng(0)
    for axes, row in zip(
        figure.subplots(1, rows.height, squeeze=False)[0], rows.iter_rows(named=True), strict=True
    ):
        label, unit = _AXES[row["measure"]]
        for x, group, column, (colour, _) in zip((1, 0), groups, ("patient", "control"), _LOOKS, strict=True):
            values = run.table("speakers").filter(group=group)[row["measure"]].drop_nulls().to_numpy() * unit
            axes.scatter(
                x + random.uniform(-0.2, 0.2, len(values)), values, 11, colour, alpha=0.65, linewidths=0
            )
            axes.hlines(row[column] * unit, x - 0.33, x + 0.33, color="black", linewidth=1.4)
        axes.set_xticks(
            [1, 0], [f"{groups[0]}\nn = {row['n_patient']}", f"{groups[1]}\nn = {row['n_control']}"]
        )
        axes.set(xlim=(-0.55, 1.55), ylabel=label)
        if (p := row["p_adjusted"]) is not None:
            axes.set_title(f"Holm p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}", fontsize=9)
    return figure


def _names(run: Run) -> tuple[list[str], list[str]]:
    """The groups, the patients' first, and the features, the target first."""
    table = run.table("curves")
    return table["group"].unique(maintain_order=True).to_list(), table["feature"].unique(
        maintain_order=True
    ).to_list()


def _lines(rows: pl.DataFrame, column: str) -> np.ndarray:
    """(offsets, curves) from rows that are in the order of their curves."""
    return rows[column].to_numpy().reshape(-1, rows["offset_s"].n_unique()).T


def _time_axes(axes: Axes) -> None:
    axes.axvline(0, color=MUTED, linewidth=0.6, linestyle=":", zorder=0)
    axes.set(xlabel="Time from the anchor (ms)", ylim=(0, 1.02))
    axes.margins(x=0.01)


FIGURES: dict[str, Callable[[Run], Figure | None]] = {
    "curves": curves,
    "transitions": transitions,
    "measures": measures,
}
