"""`demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.", show_default=False)],
    quick: Annotated[bool, typer.Option("--quick", help="Stop after the first query.")] = False,
) -> None:
    """Make a small synthetic study, and run the main commands on it.

    \b
    Example:
      afdb demo demo
    """
    from afdb.cli.main import build_app
    from afdb.demo.clinic import NOTICE, write_sources
    from afdb.demo.tour import analysis_stops, first_stops

    folder = folder.expanduser()
    if str(folder).startswith("-"):
        folder = folder.absolute()  # The commands would take it for an option.
    write_sources(folder)
    typer.echo(f"A Dutch clinic's study is in {folder}.\n{NOTICE}")
    for stop in first_stops(folder) + ([] if quick else analysis_stops(folder)):
        arguments = [str(argument) for argument in stop.arguments]
        typer.secho(f"\n# {stop.purpose}\n$ afdb {shlex.join(arguments)}", bold=True)
        if status := build_app(arguments)(arguments, prog_name="afdb", standalone_mode=False):
            raise typer.Exit(status)
    typer.echo(f"\nThe figures are in {folder / 'figures'}. To see and hear the matches:")
    typer.echo(f"  afdb serve {shlex.quote(str(folder / 'study'))}")
