"""The entry point: finds the command, and turns errors into messages."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from afdb.errors import AfdbError, is_utf8
from afdb.progress import log

# Each command's function, as `module:name`. A module is imported only when its command may run.
COMMANDS = {
    "demo": "demo:demo",
    "ingest": "ingest:ingest",
    "import": "ingest:import_",
    "info": "store:info",
    "query": "query:query",
    "tokens": "tokens:tokens",
    "sql": "store:sql",
    "plot": "plot:plot",
    "align": "align:align",
    "measure": "measure:measure",
    "outcomes": "results:outcomes",
    "results": "results:results",
    "rerun": "results:rerun",
    "serve": "serve:serve",
    "listen": "listen:listen",
    "agreement": "listen:agreement",
    "report": "report:report",
    "export": "export:export",
    "correct": "amend:correct",
    "remove": "amend:remove",
    "forget": "amend:forget",
    "check": "store:check",
    "compact": "store:compact",
    "reestimate": "ingest:reestimate",
    "train": "train:train",
    "evaluate": "evaluate:evaluate",
}


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """The commands that the arguments may need: the one that they name, or else all."""
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_afdb)
    known = [*COMMANDS, "run"]
    for name in [name for name in arguments[:1] if name in known] or known:
        if name == "run":
            from afdb.cli.run import analyses_app

            app.add_typer(analyses_app(arguments), name=name)
        else:
            module, function = COMMANDS[name].split(":")
            app.command(name)(getattr(import_module(f"afdb.cli.{module}"), function))
    return app


def invoke(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    notes = logging.StreamHandler(sys.stderr)
    notes.addFilter(_OnlyOnce())
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        _refuse_other_encodings(arguments)
        build_app(arguments)(list(arguments), prog_name="afdb")
    except SystemExit as stop:
        return int(stop.code or 0)
    except AfdbError as error:
        log.error("Error: %s", error)
    except OSError as error:
        log.error("Error: %s%s", f"{error.filename}: " if error.filename else "", error.strerror or error)
    finally:
        log.removeHandler(notes)
        log.propagate = True
    return 1


class _OnlyOnce(logging.Filter):
    """A command may read a table several times, and would repeat the warning about it."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self._shown
        self._shown.add(record.getMessage())
        return is_new


def _refuse_other_encodings(arguments: Sequence[str]) -> None:
    for place, argument in enumerate(arguments, 1):
        if not is_utf8(argument):
            shown = os.fsencode(argument).decode(errors="backslashreplace")
            raise AfdbError(
                f"Argument {place}, {shown}, is not valid UTF-8. Rename the file, or type it in UTF-8."
            )


def main() -> None:
    # Windows would otherwise fail on IPA when the output goes to a file.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    # Libraries make many objects that last. Looking for garbage among them slows each start and exit.
    gc.set_threshold(100_000)
    status = invoke(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"afdb {version('afdb')}")
        raise typer.Exit


def _afdb(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A corpus database of articulatory-feature trajectories for clinical speech research.

    \b
    Example:
      afdb demo demo
    """
