"""Figures of `deviation`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from afdb.store.runs import Run
from afdb.views.marks import few_labels, scattered
from afdb.views.style import CONTROL, MUTED, PATIENT

_Z_LIMIT = 6
_Z_LABEL = "Deviation (SDs of the controls)"


def scores(run: Run) -> Figure:
    """Each recording's score, by group and visit."""
    speakers = run.table("speakers")
    is_control = speakers["in_norm"]
    others = speakers.filter(~is_control)
    visits = {visit: order for order, visit in enumerate(run.summary["visit"].unique(maintain_order=True))}
    keys = sorted(
        others.select("role", "visit").unique().rows(),
        key=lambda key: (key[0] is None, visits.get(key[1], 0), key[1] or ""),
    )
    groups = [(speakers.filter(is_control), None, CONTROL)] + [
        (
            others.filter(pl.col("role").eq_missing(role), pl.col("visit").eq_missing(visit)),
            visit,
            PATIENT if role else MUTED,
        )
        for role, visit in keys
    ]
    figure = Figure(figsize=(min(3 + 1.1 * len(groups), 10), 3.8))
    axes = figure.subplots()
    labels = []
    for place, (rows, visit, colour) in enumerate(groups):
        fill = [colour if p < 0.05 else "white" for p in rows["p"]]
        axes.scatter(
            scattered(place, rows.height),
            rows["score"],
            20,
            facecolors=fill,
            edgecolors=colour,
            linewidths=0.9,
        )
        axes.hlines(np.median(rows["score"]), place - 0.32, place + 0.32, color="black")
        labels.append("\n".join(filter(None, [rows["role"][0] or "no role", visit, f"n = {rows.height}"])))
    axes.axhline(0, color=MUTED, linewidth=0.8, linestyle="--", zorder=0)
    axes.set_xticks(range(len(groups)), labels)
    axes.set(xlim=(-0.6, len(groups) - 0.4), ylabel=_Z_LABEL)
    aucs = (
        run.summary.filter(measure="auc").drop_nulls("value").select("visit", "value", "low", "high").rows()
    )
    axes.set_title(
        "\n".join(
            f"{visit + ': ' if visit else ''}AUC {value:.2f} (95% CI {low:.2f} to {high:.2f})"
            for visit, value, low, high in aucs
        )
    )
    key = [
        Line2D(
            [],
            [],
            marker="o",
            linestyle="",
            color="black",
            markersize=4,
            label="Beyond the controls' limit (p < 0.05)",
        ),
        Line2D([], [], color="black", label="Median"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=2)
    return figure


def profile(run: Run) -> Figure | None:
    """Where each recording deviates: by feature group and by phone class."""
    order = _ordered(run)
    tables = {
        "Features": ("feature", run.table("features")),
        "Phone classes": ("phone_class", run.table("classes")),
    }
    tables = {title: each for title, each in tables.items() if each[1].height}
    if order.is_empty() or not tables:
        return None
    figure = Figure(figsize=(7.2, _height(order)))
    units = {title: rows[column].unique(maintain_order=True) for title, (column, rows) in tables.items()}
    panels = figure.subplots(
        1, len(tables), sharey=True, squeeze=False, width_ratios=list(map(len, units.values()))
    )[0]
    for axes, (title, (_, rows)) in zip(panels, tables.items(), strict=True):
        image = _heat(axes, rows, order, units[title])
        axes.set_xticks(range(len(units[title])), units[title], rotation=90)
        axes.set_title(title)
    figure.colorbar(image, ax=panels, label=f"{_Z_LABEL}; dot: flagged", extend="both")
    return figure


def words(run: Run) -> Figure | None:
    """Where in the text each recording deviates."""
    order, rows = _ordered(run), run.table("words")
    if order.is_empty() or rows.is_empty():
        return None
    text = rows.select("position", "word").unique().sort("position")
    figure = Figure(figsize=(9, _height(order)))
    axes = figure.subplots()
    image = _heat(axes, rows, order, text["position"])
    step = -(-text.height // 80)
    axes.set_xticks(range(0, text.height, step), text["word"][::step], rotation=90, fontsize=6)
    axes.set_xlabel("The text (grey: not read)")
    figure.colorbar(image, label=f"{_Z_LABEL}; dot: flagged", extend="both", pad=0.01)
    return figure


def _heat(axes: Axes, rows: pl.DataFrame, order: pl.Series, units: pl.Series) -> AxesImage:
    cells = rows.join(order.to_frame().with_row_index("y"), "recording_id").join(
        units.to_frame().with_row_index("x"), units.name
    )
    grid = np.full((len(order), len(units)), np.nan)
    grid[cells["y"], cells["x"]] = cells["z"]
    axes.set_facecolor("0.75")
    image = axes.imshow(
        grid, aspect="auto", cmap="RdBu_r", vmin=-_Z_LIMIT, vmax=_Z_LIMIT, interpolation="nearest"
    )
    ticks, labels = few_labels(order)
    flagged = cells.filter("flagged")
    axes.scatter(flagged["x"], flagged["y"], 5 if labels else 0.3, "white", linewidths=0)
    axes.set_yticks(ticks, labels, fontsize=6)
    return image


def _ordered(run: Run) -> pl.Series:
    """The recordings other than the controls', the most deviant first."""
    return run.table("speakers").filter(in_norm=False).sort("score", descending=True)["recording_id"]


def _height(order: pl.Series) -> float:
    return min(2.6 + 0.1 * len(order), 9)


FIGURES = {"scores": scores, "profile": profile, "words": words}
