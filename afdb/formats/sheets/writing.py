"""Writing a table as CSV, TSV, JSON, Parquet, xlsx or SPSS."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError
from afdb.formats.destination import outside_corpus, whole_file
from afdb.formats.sheets.formulas import escaped

SUFFIXES = (".csv", ".tsv", ".json", ".parquet", ".xlsx", ".sav")


def table_path(path: str | PathLike[str]) -> Path:
    """The path, once it is known that a table may go there. Ask before a long job."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise AfdbError(f"{path}: the name must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}")
    outside_corpus(path)
    return Path(path)


def write_table(
    rows: pl.DataFrame | Iterable[pl.DataFrame],
    path: str | PathLike[str],
    descriptions: Mapping[str, str] | None = None,
) -> None:
    """Write one frame, or at least one batch, in the format that the file's extension names.

    `descriptions` of the columns become SPSS's variable labels.
    """
    batches = [rows] if isinstance(rows, pl.DataFrame) else rows
    suffix = table_path(path).suffix.lower()
    with whole_file(path) as draft:
        if suffix == ".parquet":
            _write_parquet(batches, draft)
        elif suffix in (".xlsx", ".sav"):
            from afdb.formats.sheets.spreadsheets import write_sav, write_xlsx

            cells = (_widened(flattened(batch)) for batch in batches)
            try:
                write_xlsx(cells, draft) if suffix == ".xlsx" else write_sav(cells, draft, descriptions or {})
            except ValueError as error:
                raise AfdbError(f"{path}: {error}. Use .csv or .parquet.") from error
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                separator = "\t" if suffix == ".tsv" else ","
                file.writelines(_json_parts(batches) if suffix == ".json" else _csv_parts(batches, separator))


def csv_text(rows: pl.DataFrame, separator: str = ",") -> str:
    return "".join(_csv_parts([rows], separator))


def json_text(rows: pl.DataFrame) -> str:
    """A list of row objects. NaN and infinity, which JSON lacks, are null."""
    return "".join(_json_parts([rows]))


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """Lists and structures as JSON text, and rare types as text, for formats whose cells hold one value."""
    return _each_column(rows, _flat)


def _flat(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return _spelled(column, lambda cell: json.dumps(cell, ensure_ascii=False, default=str))
    if column.dtype in (pl.Binary, pl.Duration, pl.Object):
        return _spelled(column, lambda cell: cell.hex() if isinstance(cell, bytes) else str(cell))
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum, pl.Null) else column


def _spelled(column: pl.Series, spell: Callable[[object], str]) -> pl.Series:
    cells = [None if cell is None else spell(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)


def _widened(rows: pl.DataFrame) -> pl.DataFrame:
    """Single precision as double. Scores keep every digit, or flooring them again would lose 1/256."""

    def widen(column: pl.Series) -> pl.Series:
        if column.dtype != pl.Float32:
            return column
        exact = column.cast(pl.Float64)
        return exact if (exact * 256 % 1 == 0).all() else column.cast(pl.String).cast(pl.Float64)

    return _each_column(rows, widen)


def _each_column(rows: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    # Not by name: polars would take a column named `*` or `^a$` for a pattern.
    return pl.DataFrame({column.name: change(column) for column in rows})


def _csv_parts(batches: Iterable[pl.DataFrame], separator: str) -> Iterator[str]:
    for index, batch in enumerate(batches):
        if index == 0 and batch.width:
            names = _without_formulas(pl.Series(batch.columns)).to_frame().transpose()
            yield names.write_csv(separator=separator, include_header=False)
        cells = _each_column(_widened(flattened(batch)), _without_formulas)
        yield cells.write_csv(separator=separator, include_header=False)


def _without_formulas(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    return column.to_frame("cells").select(escaped(pl.col("cells"))).to_series()


def _json_parts(batches: Iterable[pl.DataFrame]) -> Iterator[str]:
    yield "["
    for index, batch in enumerate(batch for batch in batches if batch.height):
        # polars cannot write bytes as JSON, at any depth.
        cells = _each_column(batch, lambda column: _flat(column) if "Binary" in str(column.dtype) else column)
        yield "," * (index > 0) + _widened(cells).write_json()[1:-1]
    yield "]\n"


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    tables = (batch.to_arrow(compat_level=pl.CompatLevel.oldest()) for batch in batches)
    first = next(tables)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
