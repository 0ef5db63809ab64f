"""`info`, `sql`, `check` and `compact`."""

from dataclasses import asdict
from typing import Annotated

import polars as pl
import typer

import afdb
from afdb.cli.options import CorpusPath
from afdb.cli.output import Format, Output, emit
from afdb.errors import AfdbError
from afdb.store.library import named_queries


def info(corpus: CorpusPath, format: Format = "table", output: Output = None) -> None:
    """Show what a corpus holds.

    \b
    Example:
      afdb info study
    """
    emit(afdb.open(corpus).info(), format, output)


def sql(
    corpus: CorpusPath,
    query: Annotated[
        str | None, typer.Argument(metavar="[SELECT|NAME]", help="Leave it out to list the named queries.")
    ] = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Run a SELECT, or a named query. SQL can only read.

    \b
    Examples:
      afdb sql study "SELECT role, avg(age) FROM speakers GROUP BY role"
      afdb sql study "SHOW ALL TABLES"
      afdb sql study recording-quality -o quality.xlsx
    """
    opened = afdb.open(corpus)
    if query is None:
        named = named_queries("sql")
        rows = pl.DataFrame(
            {"name": list(named), "description": [each.description for each in named.values()]}
        )
    else:
        rows = opened.sql(query)
    emit(rows, format, output)


def check(corpus: CorpusPath) -> None:
    """Verify every file of a corpus, and the links between its tables.

    \b
    Example:
      afdb check study
    """
    if faults := afdb.open(corpus).check():
        raise AfdbError("\n  ".join([f"{corpus} is damaged. Restore these from a copy:", *faults]))
    typer.echo(f"{corpus} is sound.")


def compact(corpus: CorpusPath, format: Format = "table", output: Output = None) -> None:
    """Merge small files, and delete those that nothing needs.

    \b
    Example:
      afdb compact study
    """
    emit(pl.DataFrame([asdict(afdb.open(corpus).compact())]), format, output)
