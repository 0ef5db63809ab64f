"""Drawing pieces that the figures of several analyses share."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from afdb.views.style import MUTED, PALETTE

# More labels than this along an axis could not be read.
MOST_LABELS = 70

_STAGES = {"T1–T2": "#d9d9d9", "T3–T4": "#252525"}
_SITE_COLOURS = (*PALETTE[:6], "#F0E442", "#882255", "#999933")


def forest(axes: Axes, labels: Sequence[str], rows: pl.DataFrame, null: float) -> None:
    """Estimates with their intervals, top down. `rows` has a value, `low`, `high` and a corrected p."""
    for place, (value, low, high, p) in enumerate(rows.rows()):
        if low is not None:
            axes.plot([low, high], [place, place], color="black", linewidth=1)
        if value is not None:
            filled = p is not None and p < 0.05
            axes.plot(
                value, place, "o", color="black", markerfacecolor="black" if filled else "white", markersize=5
            )
    axes.axvline(null, color=MUTED, linewidth=0.8, linestyle="--", zorder=0)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def scattered(place: float, count: int) -> np.ndarray:
    """Positions that spread some points evenly round a place, the same each time."""
    return place + 0.44 * ((np.arange(count) * 0.618 + 0.5) % 1 - 0.5)


def level_name(factor: str, level: str) -> str:
    if factor == "advanced":
        return "T3–T4" if level == "true" else "T1–T2"
    return level if factor in ("location", "site") else f"{factor} {level}"


def tumour_strips(axes: Axes, patients: pl.DataFrame) -> list[Patch]:
    """Stage and site as coloured cells, a column a patient; white is unknown. Returns their legend."""
    stages = [None if each is None else list(_STAGES)[each] for each in patients["advanced"]]
    place = "site" if patients["site"].count() else "location"
    commonest = (
        patients[place]
        .drop_nulls()
        .sort()
        .value_counts()
        .sort("count", place, descending=[True, False])[place]
    )
    named = dict(zip(commonest, _SITE_COLOURS, strict=False))
    sites = [each if each is None or each in named else "other" for each in patients[place]]
    colours = {**_STAGES, **named, "other": MUTED}
    strips = {name: cells for name, cells in (("Stage", stages), (place.title(), sites)) if any(cells)}
    axes.imshow(
        [[to_rgb(colours.get(each or "", "white")) for each in cells] for cells in strips.values()],
        aspect="auto",
        interpolation="nearest",
    )
    axes.set_yticks(range(len(strips)), list(strips))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return [Patch(color=colour, label=name) for name, colour in colours.items() if name in stages + sites]


def has_tumour_data(patients: pl.DataFrame) -> bool:
    return any(patients[column].count() for column in ("advanced", "location", "site"))


def few_labels(labels: Sequence[str] | pl.Series) -> tuple[range, list[str]]:
    """Ticks for each label, or none if they are too many."""
    shown = list(labels) if len(labels) <= MOST_LABELS else []
    return range(len(shown)), shown
