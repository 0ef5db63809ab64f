"""Printing a table, or writing it to a file."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
import typer

from afdb.formats.sheets.writing import csv_text, flattened, json_text, table_path, write_table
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
        sys.stdout.writelines(table_text(rows.head(TERMINAL_ROWS)))
        log.info(
            "The first %d of %s rows. Use -o FILE or --format csv for all.", TERMINAL_ROWS, f"{rows.height:,}"
        )
    else:
        sys.stdout.writelines(table_text(rows))


def table_text(rows: pl.DataFrame) -> Iterator[str]:
    """Columns lined up for reading: numbers rounded and to the right, text to the left."""
    header = pl.DataFrame({str(index): _cells(pl.Series([name])) for index, name in enumerate(rows.columns)})
    body = pl.DataFrame({str(index): _cells(column) for index, column in enumerate(flattened(rows))})
    widths = pl.concat([header, body]).select(pl.all().str.len_chars().max()).row(0)
    rule = pl.DataFrame({str(index): ["-" * width] for index, width in enumerate(widths)})
    padded = [
        pl.nth(index).str.pad_start(width) if dtype.is_numeric() else pl.nth(index).str.pad_end(width)
        for index, (width, dtype) in enumerate(zip(widths, rows.dtypes, strict=True))
    ]
    for part in (header, rule, *body.iter_slices()):
        lines = pl.concat_str(padded, separator="  ").str.strip_chars_end()
        yield part.select(lines.str.join("\n")).item() + "\n"


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        numbers = column.cast(pl.Float64)
        # Small p-values keep their digits.
        column = numbers.round(3).zip_with(numbers.abs() >= 0.01, numbers.round_sig_figs(2))
    # Control characters in a label could move the cursor or retitle the terminal.
    return column.cast(pl.String).fill_null("").str.replace_all(r"\p{Cc}", " ")
