"""The columns of each table, as `schema/*.sql` defines them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import polars as pl

from afdb.store import registry
from afdb.store.sql import empty_cursor

# A table with one of these columns has about a row a frame.
COUNTERS = frozenset({"frame", "reference_frame", "block"})


@dataclass(frozen=True)
class Table:
    """A table's columns and constraints, and the comments that describe it."""

    name: str
    types: pl.Schema
    comments: dict[str, str]
    required: tuple[str, ...]
    key: tuple[str, ...]


@cache
def table(name: str) -> Table:
    definition = registry.entries()[name].definition
    with empty_cursor() as connection:
        connection.execute(definition.replace("CREATE TABLE", "CREATE TEMP TABLE"))
        types = pl.DataFrame(connection.table(name)).schema
        columns = connection.sql(f'SELECT column_name, "null", key FROM (DESCRIBE {name})').fetchall()
    return Table(
        name=name,
        types=types,
        comments=dict(re.findall(r'^ +"?(\w+)"? .* -- (.*)$', definition, re.MULTILINE)),
        required=tuple(column for column, nullable, _ in columns if nullable == "NO"),
        key=tuple(column for column, _, key in columns if key == "PRI"),
    )


def conform(name: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows with the table's columns first, in its order and types. Other columns follow."""
    definition = table(name)
    defined = [
        (pl.col(column) if column in rows.columns else pl.lit(None)).cast(dtype).alias(column)
        for column, dtype in definition.types.items()
    ]
    extra = [column for column in rows.columns if column not in definition.types]
    rows = rows.with_columns(defined)[[*definition.types, *extra]]
    if empty := [column for column in definition.required if rows[column].has_nulls()]:
        raise ValueError(f"{name}.{empty[0]} may not be null")
    return rows


def id_table(column: str, ids: Iterable[str]) -> pl.DataFrame:
    """Ids to join with or to delete by. The column is text even when there are none."""
    return pl.DataFrame({column: list(ids)}, schema={column: pl.String})
