"""Tables and values as the text that a page shows."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass(frozen=True)
class ShownTable:
    """`rows` may be only the first of `total`."""

    columns: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    total: int


def shown_table(rows: pl.DataFrame, limit: int | None = None, *, drop_empty: bool = False) -> ShownTable:
    """With `drop_empty`, columns without any value are left out."""
    if drop_empty and rows.height:
        rows = rows[[column.name for column in rows if column.count()]]
    head = rows if limit is None else rows.head(limit)
    return ShownTable(
        columns=rows.columns,
        numeric=[dtype.is_numeric() for dtype in rows.dtypes],
        rows=[[shown(value) for value in row] for row in head.iter_rows()],
        total=rows.height,
    )


def shown(value: Any) -> str:
    """Three significant digits for a measurement, and nothing for a missing value."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 or value.is_integer() else f"{value:#.3g}".rstrip(".")
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    return str(value)


def shown_parameters(parameters: dict[str, Any]) -> dict[str, str]:
    """A run's parameters in full, without those that were left empty."""
    return {
        name: str(value) if isinstance(value, float) else shown(value)
        for name, value in parameters.items()
        if shown(value)
    }
