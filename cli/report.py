"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath
from afdb.progress import log


def report(
    corpus: CorpusPath,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="An .html file, by default beside the corpus folder; or .docx or .xlsx for Table 1 alone.",
        ),
    ] = None,
    speaker: Annotated[
        str | None, typer.Option(metavar="ID", help="Write this speaker's page, not the cohort's report.")
    ] = None,
    audio: Annotated[
        bool, typer.Option("--audio", help="Include speech, which can identify a person.")
    ] = False,
    columns: Annotated[
        str, typer.Option(metavar="NAMES", help="Table 1's columns or outcomes, such as age,sex,smoker.")
    ] = "",
    by: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column that holds Table 1's groups.")
    ] = "role",
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Who is in Table 1: a condition on the view cohort.")
    ] = None,
) -> None:
    """Write one self-contained HTML file for the cohort, or a printable page for one patient.

    \b
    Examples:
      afdb report study -o report.html
      afdb report study -o table1.docx --columns age,sex,t_stage,smoker
      afdb report study --speaker P07 -o P07.html
    """
    path = afdb.open(corpus).report(output, speaker=speaker, audio=audio, columns=columns, by=by, where=where)
    log.info("Wrote %s", path)
