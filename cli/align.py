"""`align`."""

from typing import Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath, Device, Scheduler
from afdb.cli.output import Format, Output, emit


def align(
    corpus: CorpusPath,
    rebuild: Annotated[
        bool,
        typer.Option("--rebuild", help="Build new references from today's recordings, and align all again."),
    ] = False,
    text: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="With --rebuild: only this text. Repeatable.")
    ] = None,
    start: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RECORDING", help="Rebuild this recording's text, starting from it. Repeatable."
        ),
    ] = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Put the recordings of each text on one time axis, and find their words and phones.

    Only new and changed recordings are aligned. The table gives each one's coverage and quality.

    \b
    Examples:
      afdb align study
      afdb align study --rebuild --text passage
    """
    quality = afdb.open(corpus).align(
        rebuild=rebuild, text=text or (), start=start or (), device=device, scheduler=scheduler
    )
    emit(quality, format, output)
