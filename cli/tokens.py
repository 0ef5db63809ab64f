"""`tokens`."""

from pathlib import Path
from typing import Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath, Task
from afdb.cli.output import Format, Output, emit
from afdb.progress import log

Names = list[str] | None


def _several(metavar: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=f"{metavar},...", help=help)


def tokens(
    corpus: CorpusPath,
    phone: Annotated[
        Names,
        _several("PHONE", "In IPA or as in your tier; or vowel, plosive, fricative, nasal, approximant."),
    ] = None,
    word: Annotated[Names, _several("WORD", "Only in these words.")] = None,
    previous: Annotated[Names, _several("PHONE", "Only after these phones, or after a pause.")] = None,
    next: Annotated[Names, _several("PHONE", "Only before these phones, or before a pause.")] = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="SQL condition on any column of tokens.")
    ] = None,
    task: Task = None,
    columns: Annotated[
        Names, _several("NAME", "Only these columns. By default a file gets all, and a table the main ones.")
    ] = None,
    clips: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also cut out each token, with a TextGrid.")
    ] = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """List single sounds with their word, neighbours and measures.

    \b
    Examples:
      afdb tokens study --phone k --next vowel
      afdb tokens study --phone s,z --previous pause -o sibilants.xlsx
      afdb tokens study --phone k --where "role = 'patient' AND heard <> 'k'" --clips odd-k
    """
    opened = afdb.open(corpus)
    rows = opened.tokens(
        phone,
        word=word,
        previous=previous,
        next=next,
        where=where,
        task=task,
        columns=columns,
        brief=format == "table" and output is None,
    )
    if rows.is_empty():
        log.info("No token meets all of these conditions.")
    elif clips:
        opened.export_clips(clips, rows)
        log.info("Wrote %s clips to %s", f"{rows.height:,}", clips)
    emit(rows, format, output)
