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
        typer.Option("--output", "-o", metavar="FILE", help="By default, a file beside the corpus folder."),
    ] = None,
    speaker: Annotated[
        str | None, typer.Option(metavar="ID", help="Write this speaker's page, not the cohort's report.")
    ] = None,
    audio: Annotated[
        bool, typer.Option("--audio", help="Include speech, which can identify a person.")
    ] = False,
) -> None:
    """Write one self-contained HTML file for the cohort, or a printable page for one patient.

    \b
    Examples:
      afdb report study -o report.html
      afdb report study --speaker P07 -o P07.html
    """
    log.info("Wrote %s", afdb.open(corpus).report(output, speaker=speaker, audio=audio))
