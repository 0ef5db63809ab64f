"""`run`: a command for each analysis, with options made from its parameters."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

import afdb
from afdb.analyses.interface import NAMES, load_analysis
from afdb.analyses.parameters import Parameter, describe
from afdb.cli.options import CorpusPath
from afdb.cli.output import Format, Output, emit
from afdb.cli.results import Figures, save_figures
from afdb.progress import log

_METAVARS = {int: "N", float: "X", str: "TEXT"}


def analyses_app(arguments: Sequence[str]) -> typer.Typer:
    """Only the analysis that the arguments name is imported; the group's help lists them all."""
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, subcommand_metavar="ANALYSIS [OPTIONS]")
    app.callback()(_run)
    if arguments[:1] == ["run"]:
        for name in [name for name in arguments[2:3] if name in NAMES] or NAMES:
            analysis = load_analysis(name)
            app.command(name, help=analysis.__doc__)(_command(name, describe(analysis.Parameters)))
    return app


def _run(context: typer.Context, corpus: CorpusPath) -> None:
    """Run an analysis, store the result and print its summary.

    \b
    Examples:
      afdb run study contrast --pattern vowel-plosive --plot contrast.pdf
      afdb run study deviation --help
    """
    context.obj = corpus


def _command(name: str, parameters: list[Parameter]) -> Callable[..., None]:
    def command(
        context: typer.Context,
        plot: Figures = None,
        format: Format = "table",
        output: Output = None,
        **values: Any,
    ) -> None:
        corpus = afdb.open(context.obj)
        run = corpus.run(name, **values)
        emit(run.summary, format, output)
        log.info("Stored as run %d, with the tables: %s", run.run_id, ", ".join(run.tables))
        save_figures(corpus, run.run_id, plot)

    context, *shared, _ = inspect.signature(command).parameters.values()
    options = [*map(_option, parameters), *(each.replace(kind=each.KEYWORD_ONLY) for each in shared)]
    command.__signature__ = inspect.Signature([context, *options])  # type: ignore[attr-defined]
    return command


def _option(parameter: Parameter) -> inspect.Parameter:
    """Values stay text here, so that the API checks them the same way for every caller."""
    kind, default = parameter.kind, parameter.default
    annotation: Any
    if kind is bool:
        flags = f"{parameter.flag}/--no-{parameter.flag[2:]}" if default else parameter.flag
        annotation = Annotated[bool, typer.Option(flags, help=parameter.help)]
    else:
        metavar = "|".join(get_args(kind)) if get_origin(kind) is Literal else _METAVARS.get(kind, "A,B,...")
        annotation = Annotated[str | None, typer.Option(parameter.flag, metavar=metavar, help=parameter.help)]
        if parameter.required:
            default = inspect.Parameter.empty
        elif default is not None:
            default = (",".join(map(str, default)) or None) if isinstance(default, tuple) else str(default)
    return inspect.Parameter(
        parameter.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
