"""The figures of a patient's page. They show the controls only as a range."""

import textwrap

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from afdb.views.report.patient_scores import Scores
from afdb.views.style import MUTED, PATIENT, house_style

_RANGE = "#d5e6f2"
_MARKERS = "osD^v"
_FEATURE_NAMES = {
    "voice": "voicing",
    "frontback": "front–back",
    "round": "lip rounding",
    "static": "movement",
    "nasality": "vowel nasality",
}


@house_style()
def profile_figure(scores: Scores, visits: pl.DataFrame) -> Figure:
    """`visits` has `recording_id` and `label`, in order."""
    figure = Figure(figsize=(6.8, 2.25))
    panels = {
        "By feature group": scores.features.with_columns(name=pl.col("feature").replace(_FEATURE_NAMES)),
        "By kind of sound": scores.classes.with_columns(name=pl.col("phone_class") + "s"),
    }
    panels = {title: rows for title, rows in panels.items() if rows.height}
    for axes, (title, rows) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        dots = _draw_profile(axes, rows, visits)
        axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
    figure.legend(
        [Patch(color=_RANGE), *dots],
        ["95% of controls", *visits["label"]],
        loc="outside lower center",
        ncols=min(len(dots) + 1, 5),
    )
    return figure


def _draw_profile(axes: Axes, rows: pl.DataFrame, visits: pl.DataFrame) -> list:
    """Each visit has its own strip of the range, as the range depends on how much was read."""
    names = rows["name"].unique(maintain_order=True).to_list()
    height = 0.76 / visits.height
    dots = []
    for index, recording_id in enumerate(visits["recording_id"]):
        own = rows.filter(recording_id=recording_id)
        places = np.array([names.index(name) for name in own["name"]]) - 0.38 + (index + 0.5) * height
        low, high = own["control_low"].to_numpy(), own["control_high"].to_numpy()
        axes.barh(places, high - low, height, left=low, color=_RANGE, linewidth=0)
        dots += axes.plot(own["value"], places, linestyle="none", **_visit_style(index, visits.height))
    axes.axvline(1, color=MUTED, linewidth=0.6, zorder=1.5)
    axes.use_sticky_edges = False
    axes.set(xscale="log", ylim=(len(names) - 0.4, -0.6), xlabel="Deviation, times a typical control's")
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(LogLocator(base=2, numticks=7))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(_times))
    return dots


@house_style()
def change_figure(visits: pl.DataFrame, *, ordered: bool) -> Figure:
    """`visits` has `label`, `score`, `low` and `high`. A line joins them only if their order is known."""
    figure = Figure(figsize=(2.6, 1.75))
    axes = figure.subplots()
    axes.axhspan(-2, 2, color=_RANGE, linewidth=0)
    axes.axhline(0, color=MUTED, linewidth=0.6)
    places = np.arange(visits.height)
    axes.vlines(places, visits["low"].to_numpy(), visits["high"].to_numpy(), color=MUTED, linewidth=1)
    if ordered:
        axes.plot(places, visits["score"], color=PATIENT, linewidth=1.2)
    for index, score in enumerate(visits["score"]):
        axes.plot(index, score, **_visit_style(index, visits.height))
    labels = [
        textwrap.fill(label, max(36 // visits.height, 6), max_lines=2, placeholder="…")
        for label in visits["label"]
    ]
    axes.set_xticks(places, labels)
    axes.set(xlim=(-0.5, visits.height - 0.5), ylabel="Deviation score")
    return figure


def _times(ratio: float, _: object) -> str:
    return f"{ratio:g}" if ratio >= 1 else f"1/{1 / ratio:g}"


def _visit_style(index: int, count: int) -> dict:
    """Later visits are darker, and each has its own shape for black-and-white print."""
    colour = PATIENT if count == 1 else colormaps["Oranges"](0.5 + 0.5 * index / (count - 1))
    return {"marker": _MARKERS[index % len(_MARKERS)], "markersize": 5, "color": colour}
