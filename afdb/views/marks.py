"""Drawing pieces that the figures of several analyses share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from afdb.views.style import MUTED, PALETTE
from afdb.views.wording import capital, wrapped

# A page holds `MOST_LABELS` lines of the small type.
_SMALL_TYPE = 6
_INCHES_A_POINT = 0.016
MOST_LABELS = 105

LINE_INCHES = 0.15
_LETTER_INCHES = 0.072

_STAGES = {"T1–T2": "#d9d9d9", "T3–T4": "#252525"}
_SITE_COLOURS = (*PALETTE[:6], "#F0E442", "#882255", "#999933")


def forest(axes: Axes, labels: Sequence[str], rows: pl.DataFrame, null: float) -> None:
    """Estimates with their intervals, top down. `rows` has a value, `low`, `high` and a corrected p."""
    for place, (value, low, high, p) in enumerate(rows.rows()):
        if low is not None:
            axes.plot([low, high], [place, place], color="black", linewidth=1)
        if value is None:
            look = {"color": MUTED, "size": 8, "backgroundcolor": "white"}
            axes.text(null, place, "not tested", look, ha="center", va="center")
        else:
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


class Dots(NamedTuple):
    """One group's values. Those that are not `filled` are drawn hollow."""

    name: str
    values: np.ndarray
    colour: str
    middle: float
    filled: np.ndarray | bool = True

    @property
    def label(self) -> str:
        return "\n".join([*(wrapped(line, 15) for line in self.name.splitlines()), f"n = {len(self.values)}"])


def dot_columns(axes: Axes, groups: Sequence[Dots]) -> None:
    """A column of dots for each group, with a bar at its middle."""
    for place, (_, values, colour, middle, filled) in enumerate(groups):
        fill = np.where(np.broadcast_to(filled, len(values)), colour, "white")
        axes.scatter(scattered(place, len(values)), values, 14, fill, edgecolors=colour, lw=0.7, alpha=0.8)
        axes.hlines(middle, place - 0.32, place + 0.32, color="black")
    axes.set_xticks(range(len(groups)), [group.label for group in groups])
    axes.set_xlim(-0.5, len(groups) - 0.5)


def dots_size(groups: Sequence[Dots]) -> tuple[float, float]:
    """The inches in which `dot_columns` has room for its labels and its y axis."""
    width, height = text_size(group.label for group in groups)
    return 0.9 + len(groups) * max(width + 0.1, 0.85), 2.7 + height


def text_size(labels: Iterable[str]) -> tuple[float, float]:
    """About the inches that hold any of these labels."""
    split = [label.splitlines() or [""] for label in labels]
    longest = max((len(line) for lines in split for line in lines), default=0)
    return _LETTER_INCHES * longest, LINE_INCHES * max(map(len, split), default=0)


def panels(
    count: int, size: tuple[float, float], *, columns: int = 3, margin: float = 0
) -> tuple[Figure, list[Axes]]:
    """A figure with this many axes of one size, in rows. `margin` is extra width for labels on the left."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure = Figure(figsize=(margin + size[0] * columns, size[1] * rows))
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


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
    strips = {name: cells for name, cells in (("Stage", stages), (capital(place), sites)) if any(cells)}
    axes.imshow(
        [[to_rgb(colours.get(each or "", "white")) for each in cells] for cells in strips.values()],
        aspect="auto",
        interpolation="nearest",
    )
    axes.set_yticks(range(len(strips)), list(strips))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    shown = {name: colour for name, colour in colours.items() if name in stages + sites}
    if any(None in cells for cells in strips.values()):
        shown["unknown"] = "white"
    return [Patch(fc=colour, ec=MUTED, lw=0.4, label=wrapped(name, 20)) for name, colour in shown.items()]


def has_tumour_data(patients: pl.DataFrame) -> bool:
    return any(patients[column].count() for column in ("advanced", "location", "site"))


def few_labels(labels: Sequence[str] | pl.Series) -> tuple[range, list[str]]:
    """Ticks for each label, or none if they are too many."""
    shown = list(labels) if len(labels) <= MOST_LABELS else []
    return range(len(shown)), shown


def type_size(count: int) -> int:
    """The points of each of this many labels along an axis."""
    return 8 if count <= 35 else _SMALL_TYPE


def labels_inches(count: int) -> float:
    """The length of axis that this many labels need."""
    return _INCHES_A_POINT * type_size(count) * count
