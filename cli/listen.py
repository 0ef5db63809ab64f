"""`listen` and `agreement`."""

import webbrowser
from typing import Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath, Task, Where
from afdb.cli.output import Format, Output, emit
from afdb.progress import log


def listen(
    corpus: CorpusPath,
    rater: Annotated[str, typer.Option(metavar="CODE", help="The study's code for the listener.")],
    likert: Annotated[
        list[str] | None,
        typer.Option(metavar="SCALE", help="A row of points: NAME:1-5:LOW LABEL:HIGH LABEL. Repeatable."),
    ] = None,
    vas: Annotated[
        list[str] | None,
        typer.Option(metavar="SCALE", help="A line from 0 to 100: NAME:LEFT LABEL:RIGHT LABEL. Repeatable."),
    ] = None,
    transcribe: Annotated[bool, typer.Option("--transcribe", help="The rater types the words.")] = False,
    where: Where = None,
    task: Task = None,
    sentences: Annotated[
        str | None, typer.Option(metavar="WHICH", help="Play single sentences: all, or some such as 1,3.")
    ] = None,
    repeat: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of items rated twice.  [default: 0.1]")
    ] = None,
    instructions: Annotated[str | None, typer.Option(metavar="TEXT", help="Shown above each item.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="With the rater's code, sets the order.")] = 0,
    port: Annotated[int, typer.Option(metavar="N", help="0 takes a free port.")] = 0,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in your browser.")] = False,
) -> None:
    """Let a listener rate or transcribe recordings blind, in a page on this computer.

    Each answer is stored at once. Ctrl+C stops, and the same command goes on where the rater left off.

    \b
    Examples:
      afdb listen study --rater A --likert "intelligibility:1-7:not at all:fully" --open
      afdb listen study --rater A --vas "roughness:none:extreme" --task vowel
      afdb listen study --rater B --transcribe --sentences all
    """
    server = afdb.open(corpus).listen(
        rater,
        likert=likert or (),
        vas=vas or (),
        transcribe=transcribe,
        where=where,
        task=task,
        sentences=sentences,
        repeat=repeat,
        instructions=instructions,
        seed=seed,
        port=port,
    )

    def report() -> int:
        done, left = server.progress()
        log.info("Rater %s has done %d of %d trials.", rater, done, done + left)
        return left

    def announce() -> None:
        log.info("Open this address for the rater. Ctrl+C stops, and the same command goes on.")
        typer.echo(server.url)
        if open_browser:
            webbrowser.open(server.url)

    with server:
        if report():
            server.run_until_stopped(announce)
            report()


def agreement(
    corpus: CorpusPath,
    scale: Annotated[str | None, typer.Option(metavar="NAME", help="Only this scale.")] = None,
    where: Where = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Show how well raters agree with each other and with themselves, with 95% intervals.

    \b
    Example:
      afdb agreement study --scale intelligibility
    """
    emit(afdb.open(corpus).agreement(scale, where=where), format, output)
