"""`plot`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath
from afdb.errors import AfdbError
from afdb.progress import log

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(
    corpus: CorpusPath,
    recording: Annotated[str, typer.Argument(metavar="RECORDING", help="The recording's id.")],
    start: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Draw from here.  [default: 0]")
    ] = None,
    end: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Draw up to here.  [default: 10 s after the start]"),
    ] = None,
    path: Annotated[
        bool, typer.Option("--path", help="Draw the alignment with the reference, instead of the tracks.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.  [default: RECORDING.png]"
        ),
    ] = None,
) -> None:
    """Draw a recording's 28 feature tracks, or its alignment.

    \b
    Examples:
      afdb plot study p01_before --start 0.5 --end 3 -o tracks.png
      afdb plot study p01_before --path -o path.pdf
    """
    opened = afdb.open(corpus)
    if path and (start, end) != (None, None):
        raise AfdbError("--path draws the whole recording, so it does not go with --start or --end")
    # An id may hold characters that would name another folder.
    stem = re.sub(r"[^\w-]", "_", recording)[:100] + "-path" * path
    write_figure(
        lambda: opened.plot_path(recording) if path else opened.plot(recording, start_s=start, end_s=end),
        output or Path(f"{stem}.png"),
    )


def write_figure(draw: Callable[[], "Figure"], file: Path) -> None:
    from afdb.views.style import figure_path, save_figure

    figure_path(file)
    log.info("Wrote %s", save_figure(draw(), file))
