"""`outcomes`, `results` and `rerun`."""

from pathlib import Path
from typing import Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath
from afdb.cli.output import Format, Output, emit
from afdb.corpus import Corpus
from afdb.errors import AfdbError
from afdb.progress import log

_RUN_HELP = "A run's number, or an analysis's name for its latest run."


def _checked_figure(path: Path | None) -> Path | None:
    if path is None:
        return None
    from afdb.views.style import figure_path

    return figure_path(path)


Figures = Annotated[
    Path | None,
    typer.Option(
        "--plot",
        metavar="FILE",
        callback=_checked_figure,
        help="Save the main figure to a .png, .svg or .pdf file, and the others beside it.",
    ),
]


def save_figures(corpus: Corpus, run_id: int, plot: Path | None) -> None:
    if plot is not None:
        log.info("Saved %s", ", ".join(map(str, corpus.save_figures(run_id, plot))))


def outcomes(corpus: CorpusPath, format: Format = "table", output: Output = None) -> None:
    """List the outcomes that --score, --scale and --adjust take, with their units and meanings.

    Their values are in the table outcomes, and in the file that `export` writes for a statistics program.

    \b
    Examples:
      afdb outcomes study
      afdb sql study "FROM outcomes WHERE speaker_id = 'p01'"
      afdb export study outcomes paper --format xlsx
    """
    emit(afdb.open(corpus).outcomes(), format, output)


def results(
    corpus: CorpusPath,
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help=_RUN_HELP)] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="A table other than the summary.")] = None,
    plot: Figures = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """List the stored runs, or print a table of one.

    \b
    Examples:
      afdb results study
      afdb results study deviation --table speakers
      afdb results study 3 --plot figure.pdf
    """
    opened = afdb.open(corpus)
    if run is None:
        if table or plot:
            raise AfdbError("--table and --plot need a run: `afdb results CORPUS RUN`")
        runs = opened.runs()
        # On a screen, every default of every run would hide what each asked.
        emit(runs.drop("parameters") if (format, output) == ("table", None) else runs, format, output)
        return
    stored = opened.results(run)
    emit(stored.table(table or "summary"), format, output)
    for note in stored.notes:
        log.warning("%s", note)
    log.info("Run %d (%s) has the tables: %s", stored.run_id, stored.analysis, ", ".join(stored.tables))
    save_figures(opened, stored.run_id, plot)


def rerun(
    corpus: CorpusPath,
    run: Annotated[str, typer.Argument(metavar="RUN", help=_RUN_HELP)],
    current: Annotated[
        bool, typer.Option("--current", help="Use today's corpus, not the run's snapshot.")
    ] = False,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a parameter. Repeatable.")
    ] = None,
    plot: Figures = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Check that a run reproduces, or compare it with a new one.

    With --current or --set, it stores a new run and prints old beside new.

    \b
    Examples:
      afdb rerun study 3
      afdb rerun study 3 --current --set seed=1
    """
    changes = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        name = key.strip(" -").replace("-", "_")
        if not equals or name in ("self", "run", "current"):
            raise AfdbError(f"--set {setting}: write KEY=VALUE, with one of the analysis's options as KEY")
        changes[name] = value
    opened = afdb.open(corpus)
    repeated = opened.rerun(run, current=current, **changes)
    emit(repeated.summary, format, output)
    if repeated.new is None:
        log.info("Run %d reproduced: every table came out the same.", repeated.old.run_id)
    else:
        log.info("Stored as run %d.", repeated.new.run_id)
    save_figures(opened, (repeated.new or repeated.old).run_id, plot)
