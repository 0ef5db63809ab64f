"""`afdb import`: sheets, annotations and frames that come without audio."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.ingest.audio.sources import files_under
from afdb.ingest.report import Report
from afdb.ingest.sheets.forms import Form, SheetSource, sheets_in
from afdb.ingest.sheets.headers import SEGMENT_COLUMNS
from afdb.ingest.sheets.options import SheetOptions
from afdb.ingest.tables.frames import FrameFiles, plan_frames
from afdb.ingest.tables.segments import ANNOTATION_SUFFIXES, plan_segments
from afdb.ingest.tables.study import Changes, StudySheets
from afdb.ingest.tables.tabs import LAYOUTS, tabs_of_kind
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

KINDS = (*LAYOUTS, "segments", "frames")

# Compares what was read with one state of the corpus.
Planner = Callable[[Snapshot, Report], Sequence[Changes]]


def import_(
    store: Store,
    kind: str,
    sources: Sequence[SheetSource],
    options: SheetOptions,
    *,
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
    if (options.scale or options.rater) and kind != "ratings":
        raise AfdbError("--scale and --rater apply to ratings only")
    if kind == "frames":
        files = FrameFiles(sources)
        return _carry_out(
            store,
            lambda state, report: plan_frames(
                state, files, report, text_id=text_id, replace=replace, skip_bad=skip_bad
            ),
            dry_run,
        )
    if kind == "segments":
        return _carry_out(store, _segments_planner(sources, options, skip_bad), dry_run)
    sheets = StudySheets(options)
    for source in sources:
        sheets.read(kind, source)
    return import_sheets(store, sheets, replace=replace, skip_bad=skip_bad, dry_run=dry_run)


def import_sheets(
    store: Store, sheets: StudySheets, *, replace: bool, skip_bad: bool, dry_run: bool
) -> pl.DataFrame:
    def plan(snapshot: Snapshot, report: Report) -> Sequence[Changes]:
        sheets.account_for(report)
        return sheets.plan(snapshot, report, replace=replace, skip_bad=skip_bad)

    return _carry_out(store, plan, dry_run)


def _carry_out(store: Store, plan: Planner, dry_run: bool) -> pl.DataFrame:
    def checked(snapshot: Snapshot) -> tuple[Sequence[Changes], Report, int]:
        report = Report()
        planned = plan(snapshot, report)
        report.stop_on_problems()
        return planned, report, snapshot.number

    # Bad input is refused before a new corpus's folder is made.
    planned, report, planned_on = store.read(checked)
    if not dry_run:
        with store.commit() as commit:
            if commit.base.number != planned_on:
                planned, report, _ = checked(commit.base)
            for changes in planned:
                changes.apply(commit)
    return report.finish()


def _segments_planner(sources: Sequence[SheetSource], options: SheetOptions, skip_bad: bool) -> Planner:
    annotations, sheets = _annotations_and_sheets(sources)
    forms = [
        Form.of(tab, options).matched(SEGMENT_COLUMNS)
        for source in sheets
        for tab in tabs_of_kind(
            "segments",
            sheets_in(source, options, SEGMENT_COLUMNS),
            options,
            or_best=True,
            layout=SEGMENT_COLUMNS,
        )
    ]

    def plan(snapshot: Snapshot, report: Report) -> Sequence[Changes]:
        options.check_all_used(report)
        for form in forms:
            form.account_for(report)
        return [plan_segments(snapshot, annotations, forms, report, skip_bad=skip_bad)]

    return plan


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
