"""`correct`, `remove` and `forget`."""

import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath
from afdb.cli.output import Format, Output, emit
from afdb.errors import AfdbError, some
from afdb.progress import log

if TYPE_CHECKING:
    from afdb.corpus import Corpus
    from afdb.erasure.forget import Erasure

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]

_LISTED = 10
_OUTSIDE = "Source files, exports and backups lie outside the corpus: erase those yourself."


def correct(
    corpus: CorpusPath,
    settings: Annotated[
        list[str], typer.Option("--set", metavar="KEY=VALUE", help="A new value; none clears it. Repeatable.")
    ],
    speaker: Annotated[str | None, typer.Argument(metavar="[SPEAKER]", help="The speaker's id.")] = None,
    recording: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Correct this recording's speaker, text, task or visit instead."),
    ] = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Correct a speaker's or a recording's data, with the same checks as for a sheet.

    \b
    Examples:
      afdb correct study P07 --set age=63 --set t_stage=pT3
      afdb correct study --recording P07_a --set visit=after --set speaker_id=P08
    """
    values: dict[str, str] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip() or values.setdefault(key.strip(), value) != value:
            raise AfdbError(f"--set {setting}: write KEY=VALUE, once for each key")
    opened = afdb.open(corpus)
    if speaker is not None and recording is None:
        changes = opened.correct(speaker, values)
    elif recording is not None and speaker is None:
        changes = opened.correct_recording(recording, values)
    else:
        raise AfdbError("Name either a SPEAKER or a --recording")
    emit(changes, format, output)
    if changes.is_empty():
        log.info("Nothing changed: the corpus had these values already.")


def remove(
    corpus: CorpusPath,
    recordings: Annotated[list[str], typer.Argument(metavar="RECORDING...", help="The recordings' ids.")],
    yes: Yes = False,
) -> None:
    """Remove recordings, with their frames, tiers, ratings and verdicts.

    Stored runs still reproduce, so their snapshots keep the audio. To erase it, use `afdb forget`.

    \b
    Example:
      afdb remove study P07_a P07_b
    """
    opened = afdb.open(corpus)
    if not yes:
        plan = opened.remove(*recordings, dry_run=True)
        names = some(plan.recordings, _LISTED)
        _confirm(f"Remove {names}, with {plan.ratings} ratings, and all tiers and verdicts?")
    removal = opened.remove(*recordings)
    log.info("Removed %s. `afdb compact` frees the space.", some(removal.recordings, _LISTED))
    if removal.references:
        log.warning(
            "They helped to build the reference of %s, which stays until `afdb align --rebuild`.",
            some(removal.references, _LISTED),
        )


def forget(
    corpus: CorpusPath,
    speaker: Annotated[str | None, typer.Argument(metavar="[SPEAKER]", help="The speaker's id.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Erase this column instead. Repeatable.")
    ] = None,
    yes: Yes = False,
    absent: Annotated[
        bool, typer.Option("--absent", help="Allow an id that the corpus does not hold.")
    ] = False,
    readmit: Annotated[
        bool,
        typer.Option("--readmit", help="Let what was forgotten in again, as after new consent."),
    ] = False,
) -> None:
    """Erase a speaker for good: audio, rows, id, old snapshots, and the results built from them.

    Or erase a sheet's column, for everybody. Later ingests skip what was erased. After a crash, give the
    same command again.

    \b
    Examples:
      afdb forget study P07
      afdb forget study P07 --readmit
      afdb forget study --column name --column birth_date
    """
    opened = afdb.open(corpus)
    if column and speaker is None and not absent:
        _forget_columns(opened, column, yes=yes, readmit=readmit)
        return
    if column or speaker is None:
        raise AfdbError("Name either a SPEAKER or a --column")
    if readmit:
        if not yes:
            _confirm(f"Let {speaker} be ingested again?")
        opened.readmit(speaker)
        log.info("%s may be ingested again. Nothing has been restored.", speaker)
        return
    if not yes and not (plan := opened.forget(speaker, absent=absent, dry_run=True)).repeated:
        losses = "".join(f"\n  {loss}" for loss in _losses(plan))
        _confirm(f"This erases speaker {speaker}, and cannot be undone:{losses}\nGo on?")
    erasure = opened.forget(speaker, absent=absent)
    if erasure.repeated:
        typer.echo(f"{speaker} had been forgotten already, and the erasure is complete.")
    else:
        typer.echo("\n  ".join([f"Erased speaker {speaker}:", *_losses(erasure)]))
    for line in _next_steps(erasure, shlex.quote(str(corpus))):
        typer.echo(line)


def _forget_columns(opened: "Corpus", columns: list[str], *, yes: bool, readmit: bool) -> None:
    if readmit:
        if not yes:
            _confirm(f"Let {', '.join(columns)} be imported again?")
        for column in columns:
            opened.readmit_column(column)
        log.info("%s may be imported again. Nothing has been restored.", ", ".join(columns))
        return
    plans = [opened.forget_column(column, dry_run=True) for column in columns]
    runs = sorted({run_id for plan in plans for run_id in plan.runs})
    losses = [f"{table}.{plan.column}, in old snapshots too" for plan in plans for table in plan.tables]
    losses.append("all staged files")
    if runs:
        losses.append(f"the results of runs: {some(runs, len(runs))}")
    if not yes:
        _confirm("\n  ".join(["This erases, and cannot be undone:", *losses]) + "\nGo on?")
    for column in columns:
        opened.forget_column(column)
    typer.echo("\n  ".join(["Erased:", *losses]))
    typer.echo(_OUTSIDE)


def _losses(erasure: "Erasure") -> Iterator[str]:
    yield "their rows, the snapshots that hold them, and all staged files"
    for what, items in (
        ("recordings", erasure.recordings),
        ("among those, under ANOTHER speaker but with the same audio", erasure.copies),
        ("texts that nobody else read", erasure.texts),
        ("the reference, and everybody's alignments, of", erasure.references),
        ("the results of runs", erasure.runs),
        ("imported classifiers, which may have learnt from them", erasure.models),
    ):
        if items:
            yield f"{what}: {some(items, _LISTED)}"
    if erasure.cells:
        yield "their id in these other cells:"
        yield from (f"  {cell}" for cell in erasure.cells)
    if erasure.remarks:
        yield "but NOT these cells. Correct those in which the id means the speaker:"
        yield from (f"  {cell}" for cell in erasure.remarks)


def _next_steps(erasure: "Erasure", corpus: str) -> Iterator[str]:
    if erasure.references or erasure.runs:
        yield "Run again:"
    if erasure.references:
        yield f"  afdb align {corpus}"
    for run_id in erasure.runs:
        yield f"  afdb rerun {corpus} {run_id} --current"
    if erasure.doubtful:
        yield f"Look at {', '.join(erasure.doubtful)}: the id stands there too, perhaps by coincidence."
    if erasure.namesakes:
        yield f"Look at speaker {', '.join(erasure.namesakes)}, who stays: it may be the same person."
    if erasure.foreign_files:
        yield f"Look at these files in the folder, which are not afdb's: {', '.join(erasure.foreign_files)}"
    yield _OUTSIDE


def _confirm(question: str) -> None:
    """The question goes to standard error. No answer, as from a script, is no."""
    sys.stderr.write(f"{question} [y/N] ")
    sys.stderr.flush()
    try:
        answer = sys.stdin.readline() if sys.stdin else ""
    except OSError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise AfdbError("Not confirmed, so nothing was changed. A script can pass --yes.")
