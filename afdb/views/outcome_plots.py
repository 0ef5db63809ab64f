"""What the figures of `groups`, `tumour` and `change` share: their outcomes' names, panels and forests."""

import textwrap
from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import forest

FILLED = "(filled: corrected p < 0.05)"


class ShownOutcome(NamedTuple):
    name: str
    label: str
    unit: str | None

    def title(self, width: int = 40) -> str:
        """The label and unit, in lines of about this many characters."""
        label = textwrap.fill(self.label[0].upper() + self.label[1:], width, break_on_hyphens=False)
        if not self.unit:
            return label
        fits = len(label.splitlines()[-1] + self.unit) + 3 <= width
        return label + (" " if fits else "\n") + f"({self.unit})"

    def rows(self, table: pl.DataFrame) -> pl.DataFrame:
        """Its rows. A run of one outcome need not name it in its tables."""
        return table.filter(outcome=self.name) if "outcome" in table.columns else table


def shown_outcomes(run: Run) -> list[ShownOutcome]:
    if "legend" not in run.tables:  # Stored by release 0.1.0.
        return [ShownOutcome(run.parameters["score"], run.parameters["score"].capitalize(), None)]
    return [ShownOutcome(*row) for row in run.table("legend").select("outcome", "label", "unit").rows()]


def panels(
    count: int, size: tuple[float, float], *, columns: int = 3, margin: float = 0
) -> tuple[Figure, list[Axes]]:
    """A figure with this many axes of one size, in rows. `margin` is extra width for labels on the left."""
    columns = min(count, columns)
    rows = ceil(count / columns)
    figure = Figure(figsize=(margin + size[0] * columns, size[1] * rows))
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def forest_panels(
    outcomes: Sequence[ShownOutcome], table: pl.DataFrame, estimate: str, null: float
) -> tuple[Figure, list[Axes]]:
    """A forest for each outcome, with a row for each level, which the table's column `label` names."""
    keys = [name for name in ("visit", "factor", "level") if name in table.columns]
    levels = table.select(*keys, "label").unique(keys, maintain_order=True)
    labels = levels["label"]
    figure, grid = panels(
        len(outcomes), (2.3 if len(outcomes) > 1 else 3.6, 1.3 + 0.26 * len(labels)), margin=2
    )
    for number, (outcome, axes) in enumerate(zip(outcomes, grid, strict=True)):
        rows = levels.join(outcome.rows(table), keys, "left", maintain_order="left")
        forest(axes, labels.to_list(), rows.select(estimate, "low", "high", "p_adjusted"), null)
        axes.tick_params(labelleft=number % 3 == 0)
        axes.set_title(outcome._replace(unit=None).title(26), fontsize=9)
    return figure, grid


def annotated_forest(
    labels: Sequence[str], rows: pl.DataFrame, heading: str, remarks: Sequence[str]
) -> Figure:
    """A forest round zero, with a column of text on its right. `rows` are as for `forest`."""
    figure = Figure(figsize=(8, 1.3 + 0.4 * len(labels)))
    axes = figure.subplots()
    forest(axes, labels, rows, 0)
    right = axes.secondary_yaxis("right")
    right.set_ticks(range(len(labels)), remarks)
    right.tick_params(length=0, pad=7)
    right.spines[:].set_visible(False)
    axes.annotate(heading, (1, 1), (7, 2), "axes fraction", "offset points", weight="bold", va="bottom")
    return figure


def rounded(*numbers: float | None) -> list[str]:
    """Numbers with the same decimals: those that give the largest three digits."""
    largest = max((abs(number) for number in numbers if number), default=1)
    decimals = max(0, 2 - floor(log10(largest)))
    return ["?" if number is None else f"{number:z,.{decimals}f}".replace("-", "−") for number in numbers]
