"""What the figures of `groups`, `tumour` and `change` share: their outcomes' names, panels and forests."""

from collections.abc import Mapping, Sequence
from math import floor, log10
from typing import NamedTuple

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import forest, panels, text_size
from afdb.views.wording import capital, in_words, level_name, wrapped

FILLED = "(filled: corrected p < 0.05)"


class ShownOutcome(NamedTuple):
    name: str
    label: str
    unit: str | None

    def title(self, width: int = 40) -> str:
        """The label and unit, in lines of about this many characters."""
        label = wrapped(capital(in_words(self.label)), width)
        if not self.unit or label.endswith(f"({self.unit})"):
            return label
        fits = len(label.splitlines()[-1] + self.unit) + 3 <= width
        return label + (" " if fits else "\n") + f"({self.unit})"

    def rows(self, table: pl.DataFrame) -> pl.DataFrame:
        """Its rows. A run of one outcome need not name it in its tables."""
        return table.filter(outcome=self.name) if "outcome" in table.columns else table


def shown_outcomes(run: Run) -> list[ShownOutcome]:
    if "legend" not in run.tables:  # Stored by release 0.1.0.
        score = run.parameters["score"]
        return [ShownOutcome(score, score, "SDs of the controls" if score == "deviation" else None)]
    return [ShownOutcome(*row) for row in run.table("legend").select("outcome", "label", "unit").rows()]


def level_labels(table: pl.DataFrame) -> list[str]:
    """The name of each row's `level` of its `factor`."""
    return [wrapped(level_name(*row), 32) for row in table.select("factor", "level").rows()]


def forest_panels(
    outcomes: Sequence[ShownOutcome], table: pl.DataFrame, estimate: str, null: float
) -> tuple[Figure, list[Axes]]:
    """A forest for each outcome, with a row for each level, which the table's column `label` names."""
    keys = [name for name in ("visit", "factor", "level") if name in table.columns]
    levels = table.select(*keys, "label").unique(keys, maintain_order=True)
    labels = levels["label"]
    width, height = text_size(labels)
    size = 2.1 if len(outcomes) > 1 else 4.2, 1.4 + (height + 0.11) * len(labels)
    figure, grid = panels(len(outcomes), size, margin=width + 0.6)
    for outcome, axes in zip(outcomes, grid, strict=True):
        rows = levels.join(outcome.rows(table), keys, "left", maintain_order="left")
        forest(axes, labels.to_list(), rows.select(estimate, "low", "high", "p_adjusted"), null)
        axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
        axes.set_title(outcome._replace(unit=None).title(26 if len(outcomes) > 1 else 50), fontsize=9)
    return figure, grid


def annotated_forest(labels: Sequence[str], rows: pl.DataFrame, columns: Mapping[str, list[str]]) -> Figure:
    """A forest round zero, with columns of text on its right, by heading. `rows` are as for `forest`."""
    (left, row), (_, head) = text_size(labels), text_size(columns)
    widths = [0.25 + text_size([heading, *cells])[0] for heading, cells in columns.items()]
    figure = Figure(figsize=(left + 3.4 + sum(widths), 1.1 + head + (row + 0.17) * len(labels)))
    axes, *beside = figure.subplots(1, 1 + len(columns), sharey=True, width_ratios=[3.2, *widths])
    forest(axes, labels, rows, 0)
    for column, (heading, cells) in zip(beside, columns.items(), strict=True):
        column.set_axis_off()
        column.set_title(heading, size=9)
        for place, cell in enumerate(cells):
            column.text(0.5, place, cell, ha="center", va="center")
    return figure


def rounded(*numbers: float | None) -> list[str]:
    """Numbers with the same decimals: those that give the largest three digits."""
    largest = max((abs(number) for number in numbers if number), default=1)
    decimals = max(0, 2 - floor(log10(largest)))
    return ["?" if number is None else f"{number:z,.{decimals}f}".replace("-", "−") for number in numbers]
