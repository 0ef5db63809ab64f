"""Tables and values as the text that a page shows."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

_TYPED_DECIMALS = 3


@dataclass(frozen=True)
class ShownTable:
    """`rows` may be only a page of the `total`: at most `limit`, from `offset`."""

    columns: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    total: int
    offset: int
    limit: int | None


def shown_table(
    rows: pl.DataFrame, limit: int | None = None, offset: int = 0, *, drop_empty: bool = False
) -> ShownTable:
    """With `drop_empty`, columns without any value are left out."""
    if drop_empty and rows.height:
        rows = rows[[column.name for column in rows if column.count()]]
    offset = max(offset, 0)
    formats = [as_given if _was_typed(column) else shown for column in rows]
    return ShownTable(
        columns=rows.columns,
        numeric=[dtype.is_numeric() for dtype in rows.dtypes],
        rows=[
            [form(value) for form, value in zip(formats, row, strict=True)]
            for row in rows.slice(offset, limit).iter_rows()
        ],
        total=rows.height,
        offset=offset,
        limit=limit,
    )


def _was_typed(column: pl.Series) -> bool:
    """Computed numbers have many decimals. Others, such as a weight of 102.5, must not be rounded."""
    return column.dtype == pl.Float64 and (column.round(_TYPED_DECIMALS) == column).all()


def as_given(value: Any) -> str:
    """As `shown`, but a number keeps its digits."""
    return f"{value:.12g}" if isinstance(value, float) and math.isfinite(value) else shown(value)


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
