"""`afdb import`: sheets, annotations and frames that come without audio."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.ingest.audio.sources import files_under
from afdb.ingest.report import Report
from afdb.ingest.sheets.forms import Form, Renames, SheetSource
from afdb.ingest.sheets.headers import SEGMENT_COLUMNS
from afdb.ingest.tables.frames import FrameFiles, plan_frames
from afdb.ingest.tables.ratings import plan_ratings, read_ratings
from afdb.ingest.tables.segments import ANNOTATION_SUFFIXES, plan_segments
from afdb.ingest.tables.speakers import plan_speakers, read_speakers
from afdb.ingest.tables.texts import plan_texts, read_texts
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

KINDS = ("speakers", "texts", "ratings", "segments", "frames")


class Changes(Protocol):
    def apply(self, commit: Commit) -> None: ...


def import_(
    store: Store,
    kind: str,
    sources: Sequence[SheetSource],
    *,
    columns: Renames = None,
    text_id: str | None = None,
    replace: bool = False,
    skip_bad: bool = False,
    dry_run: bool = False,
) -> pl.DataFrame:
    if kind not in KINDS:
        raise AfdbError(f"afdb imports {', '.join(KINDS)}; not {kind!r}.{did_you_mean(kind, KINDS)}")
    if not sources:
        raise AfdbError(f"Name a file of {kind} to import")
    if text_id is not None and kind != "frames":
        raise AfdbError("--text-id applies to frames only")
    plan = _planner(kind, sources, columns, text_id, replace, skip_bad)

    def checked(snapshot: Snapshot) -> tuple[Changes, Report, int]:
        report = Report()
        changes = plan(snapshot, report)
        report.stop_on_problems()
        return changes, report, snapshot.number

    # Bad input is refused before a new corpus's folder is made.
    changes, report, planned_on = store.read(checked)
    if not dry_run:
        with store.commit() as commit:
            if commit.base.number != planned_on:
                changes, report, _ = checked(commit.base)
            changes.apply(commit)
    return report.finish()


def _planner(
    kind: str,
    sources: Sequence[SheetSource],
    columns: Renames,
    text_id: str | None,
    replace: bool,
    skip_bad: bool,
) -> Callable[[Snapshot, Report], Changes]:
    """Read the files, and return what compares them with a state of the corpus."""
    if kind == "frames":
        files = FrameFiles(sources)
        return lambda state, report: plan_frames(
            state, files, report, text_id=text_id, replace=replace, skip_bad=skip_bad
        )
    if kind == "segments":
        annotations, sheets = _annotations_and_sheets(sources)
        forms = [Form.read(sheet, SEGMENT_COLUMNS, columns) for sheet in sheets]
        return lambda state, report: plan_segments(state, annotations, forms, report, skip_bad=skip_bad)
    read = {"speakers": read_speakers, "texts": read_texts, "ratings": read_ratings}[kind]
    forms = [read(source, columns) for source in sources]
    if kind == "ratings":
        return lambda state, report: plan_ratings(state, forms, report, replace=replace, skip_bad=skip_bad)
    if kind == "texts":
        return lambda state, report: plan_texts(state, forms, report, replace=replace)
    return lambda state, report: plan_speakers(state, forms, report, replace=replace)


def _annotations_and_sheets(sources: Sequence[SheetSource]) -> tuple[list[Path], list[SheetSource]]:
    annotations: list[Path] = []
    sheets: list[SheetSource] = []
    for source in sources:
        if isinstance(source, pl.DataFrame):
            sheets.append(source)
        elif Path(source).is_dir():
            annotations += map(Path, files_under(Path(source), ANNOTATION_SUFFIXES, "TextGrid or ELAN files"))
        elif Path(source).suffix.lower() in ANNOTATION_SUFFIXES:
            annotations.append(Path(source))
        else:
            sheets.append(source)
    return list(dict.fromkeys(annotations)), sheets
