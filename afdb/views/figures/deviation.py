"""Figures of `deviation`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from afdb.cohort.visits import visit_order
from afdb.store.runs import Run
from afdb.views.marks import (
    LINE_INCHES,
    MOST_LABELS,
    Dots,
    dot_columns,
    dots_size,
    labels_inches,
    type_size,
)
from afdb.views.style import CONTROL, MUTED, PATIENT
from afdb.views.wording import feature_name, group_title, run_groups, wrapped

# The colours reach this many SDs: more where much is far off, so that the worst does not all look alike.
_Z_LIMITS = (6, 15)


def scores(run: Run) -> Figure:
    """Each recording's score, by group and visit."""
    speakers, names = run.table("speakers"), run_groups(run)
    *_, reference = names.values()

    def dots(name: str, rows: pl.DataFrame, colour: str) -> Dots:
        values = rows["score"].to_numpy()
        return Dots(name, values, colour, np.median(values), rows["p"].to_numpy() < 0.05)

    groups = [dots(group_title(reference), speakers.filter("in_norm"), CONTROL)]
    others = _others(run).sort(pl.col("role").is_null(), "visit_number")
    for (role, visit), rows in others.group_by("role", "visit", maintain_order=True):
        name = "\n".join(filter(None, [group_title(names.get(role, "no role")), visit]))
        groups.append(dots(name, rows, PATIENT if role else MUTED))
    aucs = run.summary.filter(measure="auc").drop_nulls("value").select("visit", "value", "low", "high")
    width, height = dots_size(groups)
    figure = Figure(figsize=(max(width, 4.6), height + 0.9 + LINE_INCHES * aucs.height))
    axes = figure.subplots()
    dot_columns(axes, groups)
    axes.axhline(0, color=MUTED, linewidth=0.8, linestyle="--", zorder=0)
    axes.set_ylabel(wrapped(_z_label(run), 44))
    axes.set_title(
        "\n".join(
            f"{visit + ': ' if visit else ''}AUC {value:.2f} (95% CI {low:.2f} to {high:.2f})"
            for visit, value, low, high in aucs.rows()
        ),
        fontsize=9,
    )
    key = [
        Line2D([], [], marker="o", ls="", color="black", ms=4, label="Filled: beyond the norm (p < 0.05)"),
        Line2D([], [], color="black", label="Median"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=2)
    return figure


def profile(run: Run) -> list[Figure]:
    """Where each recording deviates: by feature group and by phone class."""
    tables = {
        "Features": run.table("features").rename({"feature": "unit"}),
        "Kinds of sound": run.table("classes").rename({"phone_class": "unit"}),
    }
    units = {title: rows["unit"].unique(maintain_order=True) for title, rows in tables.items() if rows.height}
    figures = []
    for page in _pages(run) if units else []:
        figure = Figure(figsize=(7.2, _height(page)))
        ratios = [len(each) + 1 for each in units.values()]
        grid = figure.subplots(1, len(units), sharey=True, squeeze=False, width_ratios=ratios)[0]
        for axes, (title, shown) in zip(grid, units.items(), strict=True):
            image = _heat(axes, tables[title], page, shown, _limit(run, "features"))
            labels = [feature_name(unit) for unit in shown]
            axes.set_xticks(range(len(shown)), labels, rotation=45, ha="right", rotation_mode="anchor")
            axes.set_title(title)
        _key(run, figure, image)
        figures.append(figure)
    return figures


def words(run: Run) -> list[Figure]:
    """Where in the text each recording deviates."""
    rows = run.table("words")
    text = rows.select("position", "word").unique().sort("position")
    step = -(-text.height // MOST_LABELS)
    figures = []
    for page in _pages(run) if rows.height else []:
        labels = text["word"][::step]
        figure = Figure(figsize=(max(7.2, 1.6 + labels_inches(len(labels))), _height(page)))
        axes = figure.subplots()
        image = _heat(axes, rows, page, text["position"], _limit(run, "words"))
        axes.set_xticks(range(0, text.height, step), labels, rotation=90, fontsize=type_size(len(labels)))
        axes.set_xlabel("Words of the text, in order")
        _key(run, figure, image)
        figures.append(figure)
    return figures


def _heat(axes: Axes, rows: pl.DataFrame, page: pl.DataFrame, units: pl.Series, limit: float) -> AxesImage:
    cells = rows.join(page.select("recording_id").with_row_index("y"), "recording_id").join(
        units.to_frame().with_row_index("x"), units.name
    )
    grid = np.full((page.height, len(units)), np.nan)
    grid[cells["y"], cells["x"]] = cells["z"]
    axes.set_facecolor("0.7")
    image = axes.imshow(grid, aspect="auto", cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
    flagged = cells.filter("flagged")
    on_dark = flagged["z"].to_numpy() > 0.6 * limit
    axes.scatter(flagged["x"], flagged["y"], 5, np.where(on_dark, "white", "black"), linewidths=0)
    axes.set_yticks(range(page.height), page["label"], fontsize=type_size(page.height))
    axes.tick_params(length=0)
    if page["speaker_id"].is_duplicated().any():
        for first in page["speaker_id"].is_first_distinct().arg_true()[1:]:
            axes.axhline(first - 0.5, color="white", linewidth=1.6 if page.height <= 35 else 0.9)
    return image


def _limit(run: Run, table: str) -> float:
    return float(np.clip(round(run.table(table)["z"].quantile(0.97) or 0), *_Z_LIMITS))


def _key(run: Run, figure: Figure, image: AxesImage) -> None:
    label = wrapped(_z_label(run), 90) + "\nDot: beyond the norm (corrected p < 0.05). Grey: not read."
    figure.axes[0].set_ylabel("Speakers, the most deviant first")
    figure.colorbar(
        image, ax=figure.axes, location="top", label=label, extend="both", shrink=0.5, aspect=30, pad=0.01
    )


def _z_label(run: Run) -> str:
    *_, reference = run_groups(run).values()
    return f"Deviation (SDs of {'the controls' if reference == 'controls' else reference})"


def _others(run: Run) -> pl.DataFrame:
    """The recordings that are not of the reference group, with their visit's place in time."""
    rows = run.table("speakers").filter(in_norm=False)
    named = visit_order(rows.with_columns(days_since_treatment=pl.lit(None, pl.Float64))).visits
    # The summary's visits are in time order, but it lacks those that only speakers without a role had.
    visits = list(dict.fromkeys([*run.summary["visit"].drop_nulls(), *named]))
    number = pl.col("visit").replace_strict(visits, range(len(visits)), default=-1, return_dtype=pl.Int32)
    return rows.with_columns(visit_number=number)


def _pages(run: Run) -> list[pl.DataFrame]:
    """The heat maps' rows with their `label`. A speaker's visits stay together, and on one page."""
    rows = _others(run).sort(-pl.col("score").max().over("speaker_id"), "speaker_id", "visit_number")
    if rows.is_empty():
        return []
    parts = ["speaker_id", "visit"] if rows["visit"].n_unique() > 1 else ["speaker_id"]
    page = (pl.int_range(pl.len()) * -(-rows.height // MOST_LABELS) // pl.len()).alias("page")
    rows = rows.with_columns(page, label=pl.concat_str(parts, separator=", ", ignore_nulls=True))
    return rows.with_columns(pl.col("page").first().over("speaker_id")).partition_by("page")


def _height(page: pl.DataFrame) -> float:
    return 2.5 + max(1.5, labels_inches(page.height))


FIGURES = {"scores": scores, "profile": profile, "words": words}
