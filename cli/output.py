"""Printing a table, or writing it to a file."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
import typer

from afdb.formats.tables import csv_text, flattened, json_text, table_path, write_table
from afdb.progress import log

Format = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="How to print the table.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        callback=lambda path: path and table_path(path),
        help="Write to a .csv, .tsv, .json, .parquet, .xlsx or .sav file.",
    ),
]

# A terminal shows this many rows; a pipe or a file gets them all.
TERMINAL_ROWS = 200


def emit(rows: pl.DataFrame, format: str = "table", output: Path | None = None) -> None:
    if output is not None:
        write_table(rows, output)
        log.info("Wrote %s rows to %s", f"{rows.height:,}", output)
    elif format != "table":
        sys.stdout.write(csv_text(rows) if format == "csv" else json_text(rows))
    elif sys.stdout.isatty() and rows.height > TERMINAL_ROWS:
        sys.stdout.write(table_text(rows.head(TERMINAL_ROWS)))
        log.info(
            "The first %d of %s rows. Use -o FILE or --format csv for all.", TERMINAL_ROWS, f"{rows.height:,}"
        )
    else:
        sys.stdout.write(table_text(rows))


def table_text(rows: pl.DataFrame) -> str:
    """Columns lined up for reading: numbers rounded and to the right, text to the left."""
    columns = []
    for index, column in enumerate(flattened(rows)):
        cells = pl.concat([pl.Series([column.name]), _as_text(column).fill_null("")])
        # Control characters in a label could move the cursor or retitle the terminal.
        cells = cells.str.replace_all(r"\p{Cc}", " ").alias(str(index))
        width = int(cells.str.len_chars().to_frame().max().item())
        cells = pl.concat([cells.head(1), pl.Series(["-" * width]), cells.slice(1)])
        columns.append(cells.str.pad_start(width) if column.dtype.is_numeric() else cells.str.pad_end(width))
    lines = pl.DataFrame(columns).select(pl.concat_str(pl.all(), separator="  ").str.strip_chars_end())
    return lines.to_series().str.join("\n").item() + "\n"


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        numbers = column.cast(pl.Float64)
        # Small p-values keep their digits.
        column = numbers.round(3).zip_with(numbers.abs() >= 0.01, numbers.round_sig_figs(2))
    if column.dtype in (pl.Duration, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in column], dtype=pl.String)
    return column.cast(pl.String)
