"""`serve`."""

import webbrowser
from typing import Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath
from afdb.progress import log


def serve(
    corpus: CorpusPath,
    port: Annotated[int, typer.Option(metavar="N", help="0 takes a free port.")] = 0,
    seed: Annotated[
        int, typer.Option(metavar="N", help="Seed of the order in which matches are judged.")
    ] = 0,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in your browser.")] = False,
) -> None:
    """Search, hear and judge matches, and browse speakers and runs, in a page on this computer.

    It prints the page's address, which holds a secret token. Ctrl+C stops it.

    \b
    Example:
      afdb serve study --open
    """
    viewer = afdb.open(corpus).serve(port=port, seed=seed)

    def announce() -> None:
        log.info("Open this address in your browser, and keep it to yourself. Ctrl+C stops the viewer.")
        typer.echo(viewer.url)
        if open_browser:
            webbrowser.open(viewer.url)

    viewer.run_until_stopped(announce)
