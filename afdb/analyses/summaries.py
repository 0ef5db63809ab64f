"""Result tables of estimates."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl


def estimate_table(
    rows: Iterable[Sequence[Any]], keys: Sequence[str], counts: Sequence[str], numbers: Sequence[str]
) -> pl.DataFrame:
    """Rows of text keys, then counts, then numbers. A number that is NaN becomes null."""
    schema = {**dict.fromkeys(keys, pl.String), **dict.fromkeys(counts, pl.Int64)}
    table = pl.DataFrame(list(rows), {**schema, **dict.fromkeys(numbers, pl.Float64)}, orient="row")
    return table.fill_nan(None)


def with_holm(table: pl.DataFrame, column: str = "p") -> pl.DataFrame:
    """Add `p_adjusted`, with the whole table as one family."""
    from afdb.statistics.testing import holm

    return table.with_columns(p_adjusted=pl.Series(holm(table[column].to_numpy()), nan_to_null=True))
