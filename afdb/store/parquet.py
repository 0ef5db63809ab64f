"""Parquet files of a table, written and read in batches so that memory stays flat."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from afdb.errors import AfdbError
from afdb.store.schema import COUNTERS

if TYPE_CHECKING:
    import pyarrow.parquet as pq

# DuckDB scans row groups in parallel and skips those whose ids do not match.
ROW_GROUP_ROWS = 122_880
# Changing a row rewrites its file, so files stay this short: about 5.5 hours of frames.
FILE_ROWS = 16 * ROW_GROUP_ROWS


def by_file(batches: Iterable[pl.DataFrame]) -> Iterator[Iterator[pl.DataFrame]]:
    """The batches of each file in turn. Consecutive rows of a recording stay in one file."""
    return (map(itemgetter(1), own) for _, own in groupby(_numbered(batches), itemgetter(0)))


def _numbered(batches: Iterable[pl.DataFrame]) -> Iterator[tuple[int, pl.DataFrame]]:
    """Pieces with their file's number. A full file ends where the next recording begins."""
    number, room, last = 0, FILE_ROWS, None
    for batch in batches:
        if batch.height and "recording_id" in batch.columns:
            ids, start = batch["recording_id"], 0
            firsts = ids.ne_missing(ids.shift(fill_value=last)).arg_true() if batch.height > room else ()
            for first in firsts:
                if first - start >= room:
                    yield number, batch[start:first]
                    number, room, start = number + 1, FILE_ROWS, first
            batch, last = batch[start:], ids[-1]
            room -= batch.height
        yield number, batch


def write_batches(path: Path, batches: Iterable[pl.DataFrame]) -> int:
    """Write frames with equal columns to one file, and return the number of rows."""
    import pyarrow.parquet as pq

    rows = 0
    with ExitStack() as stack:
        writer = None
        for group in _regrouped(batches):
            table = group.to_arrow(compat_level=pl.CompatLevel.oldest())
            if writer is None:
                # Counters take almost no room as differences.
                counters = [name for name in COUNTERS & set(group.columns) if group[name].dtype.is_integer()]
                writer = pq.ParquetWriter(
                    stack.enter_context(path.open("wb")),
                    table.schema,
                    compression="zstd",
                    use_dictionary=[name for name in group.columns if name not in counters],
                    column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
                )
                stack.enter_context(writer)
            writer.write_table(table, row_group_size=ROW_GROUP_ROWS)
            rows += group.height
    return rows


def read_batches(path: Path, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    with _opened(path) as file:
        for batch in file.iter_batches(ROW_GROUP_ROWS, columns=columns):
            yield pl.DataFrame(batch)


def columns_of(path: Path) -> pl.Schema:
    with _opened(path) as file:
        return pl.DataFrame(file.schema_arrow.empty_table()).schema


def holds_any(path: Path, keys: pl.DataFrame) -> bool:
    """Whether a row of the file equals a row of `keys` in its columns."""
    return any(batch.join(keys, keys.columns, "semi").height for batch in read_batches(path, keys.columns))


@contextmanager
def _opened(path: Path) -> Iterator["pq.ParquetFile"]:
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file)
    except (OSError, ValueError) as error:
        raise AfdbError(f"{path}: cannot be read ({error}). `afdb check` lists all damage.") from error


def _regrouped(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Whole row groups, then the rest. An empty input frame comes through, for its columns."""
    pending: list[pl.DataFrame] = []
    rows = 0
    for batch in batches:
        pending.append(batch)
        rows += batch.height
        if rows >= ROW_GROUP_ROWS:
            joined = pl.concat(pending)
            rows %= ROW_GROUP_ROWS
            yield joined.head(joined.height - rows)
            pending = [joined.tail(rows)] if rows else []
    if pending:
        yield pl.concat(pending)
