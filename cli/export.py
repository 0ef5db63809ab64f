"""`export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import afdb
from afdb.cli.options import CorpusPath, Task, Where
from afdb.errors import AfdbError
from afdb.progress import log

_MATCH_OPTIONS = {"--pattern", "--task", "--aligned", "--verdicts", "--tier"}
_OPTIONS = {
    "textgrids": {*_MATCH_OPTIONS, "--no-audio", "--overwrite"},
    "clips": {*_MATCH_OPTIONS, "--context", "--overwrite"},
    "tables": {"--table", "--format", "--overwrite"},
    "outcomes": {"--format", "--overwrite"},
    "kaldi": {"--scale"},
}


def export(
    corpus: CorpusPath,
    kind: Annotated[
        Literal["textgrids", "clips", "tables", "outcomes", "kaldi"],
        typer.Argument(
            metavar="textgrids|clips|tables|outcomes|kaldi", help="What to write.", show_default=False
        ),
    ],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write it.", show_default=False)],
    where: Where = None,
    pattern: Annotated[
        str | None,
        typer.Option("--pattern", metavar="PATTERN|NAME", help="The matches to mark, or to cut out."),
    ] = None,
    task: Task = None,
    aligned: Annotated[bool, typer.Option("--aligned", help="Every speaker at the same places.")] = False,
    verdicts: Annotated[
        Literal["accepted", "not-rejected"] | None, typer.Option(help="Keep only matches with this verdict.")
    ] = None,
    tier: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this tier. Repeatable.")
    ] = None,
    no_audio: Annotated[bool, typer.Option("--no-audio", help="TextGrids without WAV files.")] = False,
    context: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Audio on each side of a clip.  [default: 0.25]")
    ] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this table. Repeatable.")
    ] = None,
    format: Annotated[
        Literal["csv", "tsv", "json", "parquet", "xlsx", "sav"] | None,
        typer.Option("--format", help="The tables' format.  [default: csv]"),
    ] = None,
    scale: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ratings that become Kaldi's scores.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that differ, and lose any corrections in them.")
    ] = False,
) -> None:
    """Write TextGrids, audio clips, tables, one table of all outcomes, or a Kaldi-style folder.

    \b
    Examples:
      afdb export study textgrids praat --pattern vowel-plosive
      afdb export study clips clips --pattern vowel-velar --where "role = 'patient'"
      afdb export study tables spss --format sav
      afdb export study outcomes paper --format xlsx
      afdb export study kaldi data/study
    """
    given = {
        **{
            "--pattern": pattern,
            "--task": task,
            "--aligned": aligned,
            "--verdicts": verdicts,
            "--tier": tier,
        },
        **{"--no-audio": no_audio, "--context": context is not None, "--table": table, "--format": format},
        **{"--scale": scale, "--overwrite": overwrite},
    }
    if stray := [option for option, value in given.items() if value and option not in _OPTIONS[kind]]:
        raise AfdbError(f"{stray[0]} does not apply to `export {kind}`")
    if pattern is None and (kind == "clips" or task or aligned or verdicts):
        raise AfdbError("Say which matches with --pattern, such as --pattern vowel-plosive")
    opened = afdb.open(corpus)
    matches = (
        None
        if pattern is None
        else opened.query(pattern, where=where, task=task, aligned=aligned, verdicts=verdicts)
    )
    if kind == "tables":
        files = opened.export_tables(
            folder, tables=table or (), format=format or "csv", where=where, overwrite=overwrite
        )
    elif kind == "outcomes":
        files = opened.export_outcomes(folder, format=format or "csv", where=where, overwrite=overwrite)
    elif kind == "kaldi":
        files = opened.export_kaldi(folder, where=where, scale=scale)
    elif kind == "clips" and matches is not None:
        context_s = 0.25 if context is None else context
        files = opened.export_clips(
            folder, matches, tiers=tier or (), context_s=context_s, overwrite=overwrite
        )
    else:
        files = opened.export_textgrids(
            folder, matches, where=where, tiers=tier or (), audio=not no_audio, overwrite=overwrite
        )
    log.info("Wrote %s files to %s", f"{len(files):,}", folder)
