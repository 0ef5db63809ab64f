"""`ingest`, `import` and `reestimate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import afdb
from afdb.cli.options import CorpusPath, Device, Scheduler
from afdb.cli.output import Format, Output, emit
from afdb.ingest.sheets.options import column_pairs
from afdb.progress import log

TextId = Annotated[
    str | None, typer.Option(metavar="ID", help="The text that was read, where no sheet says.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="HEADER=NAME",
        help="Read a sheet's column under another name, or drop it if there is none. Repeatable.",
    ),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[HEADER=]CODE",
        help="A code for a missing value, in all columns or in one. HEADER= says it has none. Repeatable.",
    ),
]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite stored audio and values that differ.")]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Leave out bad files and rows, and add the rest.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check everything and say what would change.")]


def ingest(
    corpus: CorpusPath,
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE...", help="Audio files, folders, a sheet of recordings, or a workbook."
        ),
    ],
    speakers: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="The speakers, with role, sex, age and tumour data.")
    ] = None,
    visits: Annotated[
        Path | None,
        typer.Option(metavar="SHEET", help="The visits: speaker_id, visit, date and what was measured."),
    ] = None,
    texts: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="The texts: text_id, language, text, task.")
    ] = None,
    text_id: TextId = None,
    visit: Annotated[str | None, typer.Option(metavar="NAME", help="The visit, where no sheet says.")] = None,
    names: Annotated[
        str | None,
        typer.Option(
            metavar="TEMPLATE",
            help="How file names give speakers, such as '{speaker_id}_{visit}' or '{speaker_id}/*'. "
            "Without it or a sheet, each file is its own speaker.",
        ),
    ] = None,
    cut: Annotated[
        str | None,
        typer.Option(metavar="TIER", help="Cut files by this tier, whose labels are tasks or texts' ids."),
    ] = None,
    columns: Columns = None,
    missing: Missing = None,
    channel: Annotated[
        int | None,
        typer.Option(metavar="N", help="The channel, from 1. By default the only one with a voice in it."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="A new corpus's estimator: default, paper or a weights file."),
    ] = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    replace: Replace = False,
    skip_bad: SkipBad = False,
    dry_run: DryRun = False,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Add recordings to a corpus, which is made if it is absent.

    Running it again adds only what is new, and an interrupted run resumes. A TextGrid or ELAN file
    beside an audio file comes with it.

    \b
    Examples:
      afdb ingest study recordings.csv --speakers speakers.xlsx --texts texts.csv
      afdb ingest study clinic.xlsx audio/
      afdb ingest study audio/ --names '{speaker_id}_{visit}' --text-id story --dry-run
    """
    summary = afdb.open(corpus, create=True).ingest(
        *sources,
        speakers=speakers,
        visits=visits,
        texts=texts,
        text_id=text_id,
        visit=visit,
        names=names,
        cut=cut,
        columns=column_pairs(columns or []),
        missing=missing or [],
        channel=channel,
        model=model,
        device=device,
        scheduler=scheduler,
        replace=replace,
        skip_bad=skip_bad,
        dry_run=dry_run,
    )
    _note_dry_run(dry_run)
    emit(summary, format, output)


def import_(
    corpus: CorpusPath,
    kind: Annotated[
        Literal["speakers", "visits", "recordings", "texts", "ratings", "segments", "frames"],
        typer.Argument(help="What the files hold."),
    ],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Sheets; for segments also TextGrids, ELAN files or folders."),
    ],
    columns: Columns = None,
    missing: Missing = None,
    scale: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What was rated, in a sheet with a column for each listener."),
    ] = None,
    rater: Annotated[
        str | None, typer.Option(metavar="CODE", help="Who rated, in a sheet with a column for each scale.")
    ] = None,
    text_id: TextId = None,
    replace: Replace = False,
    skip_bad: SkipBad = False,
    dry_run: DryRun = False,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Add speakers, visits, texts, ratings, segments, another estimator's frames, or columns of recordings.

    New rows are added and empty cells filled. A stored value is overwritten only with --replace,
    but a tier always takes the place of your earlier tier of that name.

    \b
    Examples:
      afdb import study speakers clinic.sav
      afdb import study visits visits.xlsx --missing=-99
      afdb import study segments corrected/p01_before.TextGrid
      afdb import other frames scores.parquet --text-id story
    """
    summary = afdb.open(corpus, create=True).import_(
        kind,
        *files,
        columns=column_pairs(columns or []),
        missing=missing or [],
        scale=scale,
        rater=rater,
        text_id=text_id,
        replace=replace,
        skip_bad=skip_bad,
        dry_run=dry_run,
    )
    _note_dry_run(dry_run)
    emit(summary, format, output)


def reestimate(
    corpus: CorpusPath,
    model: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="default, paper or a weights file.")
    ] = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Score stored audio again.

    With --model the corpus moves to that estimator. Without, it keeps its own, and only the recordings
    that `afdb check` names are redone.

    Sheets, ratings, your own tiers and stored runs stay. Run `afdb align` afterwards.

    \b
    Example:
      afdb reestimate study --model paper
    """
    emit(afdb.open(corpus).reestimate(model, device=device, scheduler=scheduler), format, output)


def _note_dry_run(dry_run: bool) -> None:
    if dry_run:
        log.info("Dry run: nothing was written. A real run would do this:")
