"""Writing a table as CSV, TSV, JSON, Parquet, xlsx or SPSS."""

from pathlib import Path

import polars as pl

from afdb.errors import AfdbError


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """Lists and structures as text, for formats whose cells hold one value."""
    return rows.with_columns(
        pl.Series(name, [None if cell is None else str(cell) for cell in rows[name].to_list()], pl.String)
        for name, dtype in rows.schema.items()
        if dtype.is_nested()
    )


def csv_text(rows: pl.DataFrame, separator: str = ",") -> str:
    return flattened(rows).write_csv(separator=separator)


def json_text(rows: pl.DataFrame) -> str:
    return rows.write_json() + "\n"


def write_table(rows: pl.DataFrame, path: Path) -> None:
    """Write in the format that the file's extension names."""
    match path.suffix.lower():
        case ".csv":
            path.write_text(csv_text(rows), encoding="utf-8")
        case ".json":
            path.write_text(json_text(rows), encoding="utf-8")
        case ".parquet":
            rows.write_parquet(path)
        case _:
            raise AfdbError(f"{path}: the name must end in .csv, .json or .parquet")
