"""A study's sheets: which kind each tab is, what it holds of each table, and what they change together."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Protocol

import polars as pl

from afdb.errors import AfdbError
from afdb.formats.sheets.reading import Sheet
from afdb.ingest.clinical import tumours
from afdb.ingest.clinical.columns import T_COLUMNS, cells_fit
from afdb.ingest.clinical.people import with_implied_role
from afdb.ingest.clinical.sites import names_a_place
from afdb.ingest.report import Report
from afdb.ingest.sheets.forms import Form, SheetSource, sheets_in
from afdb.ingest.sheets.headers import (
    RECORDING_COLUMNS,
    SPEAKER_COLUMNS,
    TEXT_COLUMNS,
    VISIT_COLUMNS,
    candidates,
    plain,
)
from afdb.ingest.sheets.identifying import unfit_as_id
from afdb.ingest.sheets.merging import Merge
from afdb.ingest.sheets.options import SheetOptions
from afdb.ingest.sheets.screening import screened
from afdb.ingest.tables.ratings import RatingSheet, plan_ratings, read_ratings
from afdb.ingest.tables.recordings import RecordingChanges, computed_columns, is_export, plan_descriptions
from afdb.ingest.tables.speakers import names_in_use, plan_speakers, refuse_unlisted
from afdb.ingest.tables.tabs import LAYOUTS, tabs_of_kind
from afdb.ingest.tables.texts import plan_texts
from afdb.ingest.tables.timeline import birth_dates, plan_timeline
from afdb.ingest.tables.visits import (
    is_redcap,
    moved_to_visits,
    plan_visits,
    speakers_and_visits,
    visit_rows,
    without_redcap_layout,
)
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot


class Changes(Protocol):
    """What a command has planned for some tables. It is false if they stay as they are."""

    def apply(self, commit: Commit) -> None: ...


@dataclass(frozen=True)
class _DroppedColumns:
    """Own columns that leave `speakers`."""

    names: list[str]

    def __bool__(self) -> bool:
        return bool(self.names)

    def apply(self, commit: Commit) -> None:
        if self.names:
            commit.replace("speakers", commit.pending().table("speakers").drop(self.names))


@dataclass
class StudySheets:
    """`speakers` list who may speak. `described` are the speakers' columns in sheets of other kinds."""

    options: SheetOptions = field(default_factory=SheetOptions)
    speakers: list[Form] = field(default_factory=list)
    described: list[Form] = field(default_factory=list)
    visits: list[Form] = field(default_factory=list)
    recordings: list[Form] = field(default_factory=list)
    texts: list[Form] = field(default_factory=list)
    ratings: list[RatingSheet] = field(default_factory=list)
    # Each sheet with all its columns, before it is split between the tables.
    _whole: list[Form] = field(default_factory=list)
    _tabs: dict[str, None] = field(default_factory=dict)

    def read(self, kind: str, source: SheetSource) -> None:
        """Add a file or frame. Of a workbook, the tabs of that kind count, or else the one that fits best."""
        sheets = self.open(source, kind)
        for sheet in tabs_of_kind(kind, sheets, self.options, or_best=True):
            self.add(kind, sheet)

    def open(self, source: SheetSource, kind: str) -> list[Sheet]:
        sheets = sheets_in(source, self.options, LAYOUTS[kind], *LAYOUTS.values())
        self._tabs |= dict.fromkeys(sheet.name for sheet in sheets)
        return sheets

    def add(self, kind: str, sheet: Sheet) -> None:
        form = Form.of(sheet, self.options)
        if kind == "texts":
            form = form.matched(TEXT_COLUMNS)
            form.require("text_id", *(() if "task" in form.known else ("language", "text")))
            self.texts.append(form)
        elif kind == "ratings":
            self.ratings.append(read_ratings(form, self.options))
            form = self.ratings[-1].form
        elif kind == "recordings":
            form = self._add_recordings(form)
        else:
            form = self._add_people(form, listing=kind == "speakers")
        self._whole.append(form)

    def _add_people(self, form: Form, *, listing: bool) -> Form:
        form = form.matched({"speaker_id": SPEAKER_COLUMNS["speaker_id"]}, cells_fit)
        require_speakers(form)
        form = without_redcap_layout(form)
        if not listing and not is_redcap(form.sheet.cells.columns):
            return self._add_visits(form)
        # What an exported `tumours` has beside the cells that it was read from.
        derived = schema.table("tumours").types.keys() - SPEAKER_COLUMNS.keys()
        form = replace(
            form, ignored=[*form.ignored, *(header for header in form.others if header in derived)]
        )
        form = with_implied_role(form.matched(SPEAKER_COLUMNS, cells_fit))
        if "visit" not in form.known and form.text("speaker_id").drop_nulls().is_duplicated().any():
            form = form.matched({"visit": VISIT_COLUMNS["visit"]})
        speakers = form = screened(form.matched(VISIT_COLUMNS, cells_fit) if "visit" in form.known else form)
        if "visit" in form.known:
            speakers, visits = speakers_and_visits(form)
            self.visits.append(visits)
        (self.speakers if listing else self.described).append(speakers)
        return form

    def _add_visits(self, form: Form) -> Form:
        form = form.matched(VISIT_COLUMNS, cells_fit)
        form.require("visit")
        # An age that is not the visit's, such as that at baseline, is the speaker's.
        own = set(form.known)
        form = self._with_speaker_columns(form, own)
        files = form.matched(
            {name: RECORDING_COLUMNS[name] for name in ("file", "recording_id", "text_id", "task")}
        )
        form = files if "file" in files.known else form
        self.visits.append(form.part(own, form.others))
        return form

    def _add_recordings(self, form: Form) -> Form:
        if is_export(form):
            computed = [name for name in computed_columns() if name != "audio_file" or "file" in form.others]
            form = replace(form, ignored=computed)
        form = form.matched(RECORDING_COLUMNS, cells_fit)
        if form.sheet.cells.is_empty():
            raise AfdbError(f"{form.sheet.name}: lists no recordings")
        if any(visits.sheet.name == form.sheet.name for visits in self.visits):
            # A tab of visits that names their files: its other columns are the visits'.
            listed = replace(form, sheet=form.sheet.rows_where(form.text("file").is_not_null()))
            self.recordings.append(
                listed.part(RECORDING_COLUMNS.keys() - {"days_since_treatment", "recording_age"})
            )
            return form.part(self.recordings[-1].known)
        form = (
            self._with_speaker_columns(form, RECORDING_COLUMNS)
            if "speaker_id" in form.known
            else screened(form)
        )
        self.recordings.append(form.part(RECORDING_COLUMNS, form.others))
        return form

    def _with_speaker_columns(self, form: Form, own: Collection[str]) -> Form:
        """Match the columns that describe the speaker too, and add them to `described`."""
        trial = form.matched(SPEAKER_COLUMNS, cells_fit)
        found = {name: header for name, header in trial.known.items() if name not in form.known}

        def varies(name: str) -> bool:
            pairs = pl.DataFrame([trial.text("speaker_id"), trial.text(name)]).drop_nulls().unique()
            return pairs["speaker_id"].is_duplicated().any()

        # A `T` that differs between a speaker's rows is a time point.
        found = {name: header for name, header in found.items() if len(plain(header)) > 2 or not varies(name)}
        # Without a T category or a known site, `location` and `stage` may be about the session.
        placed = any(names_a_place(trial.text(name)) for name in tumours.PLACE_COLUMNS if name in found)
        if not placed and T_COLUMNS.isdisjoint(found):
            found = {name: header for name, header in found.items() if name not in tumours.COLUMNS}
        if "age" in found and "recording_age" in own and ("recording_age" in form.known or varies("age")):
            form = replace(form, known={"recording_age": found.pop("age"), **form.known})
        form = screened(
            with_implied_role(form.matched({name: SPEAKER_COLUMNS[name] for name in found}, cells_fit))
        )
        if personal := form.known.keys() - set(own):
            self.described.append(form.part({"speaker_id", *personal}))
        return form

    def account_for(self, report: Report) -> None:
        """Start the account of the columns. Do so before anything is planned."""
        self.options.check_all_used(report)
        for form in self._whole:
            form.account_for(report)
        read = {form.sheet.name for form in self._whole}
        report.notes += [f"{name}: this tab was not read" for name in self._tabs if name not in read]

    def plan(
        self,
        snapshot: Snapshot,
        report: Report,
        *,
        replace: bool,
        skip_bad: bool,
        recordings: RecordingChanges | None = None,
        skipped: Collection[str] = (),
    ) -> list[Changes]:
        """What the sheets change, in the order to apply it.

        An ingest has planned its `recordings` already, and has left out the `skipped` ones.
        """
        if recordings is None:
            recordings = plan_descriptions(
                snapshot, self.recordings, report, replace=replace, skip_bad=skip_bad
            )
        all_recordings = recordings.rows.onto(snapshot.table("recordings"))
        visitors = [name for form in self.visits for name in form.text("speaker_id").drop_nulls()]
        speakers = plan_speakers(
            snapshot,
            [*self.speakers, *self.described],
            report,
            listed=bool(self.speakers),
            replace=replace,
            also=dict.fromkeys([*recordings.speaker_ids, *visitors]),
            taken=all_recordings.columns,
        )
        taken = {*all_recordings.columns, *speakers.speakers.added.columns}
        visits, moved = self._plan_visits(snapshot, taken, report, replace)
        ratings = Merge("ratings")
        texts = plan_texts(snapshot, self.texts, report, replace=replace)
        if self.ratings:
            ratings = plan_ratings(
                snapshot,
                self.ratings,
                all_recordings,
                report,
                replace=replace,
                skip_bad=skip_bad,
                skipped=skipped,
            )
        births = birth_dates([form for form in self._whole if "speaker_id" in form.known], report)
        timeline = plan_timeline(
            snapshot, [speakers.speakers, visits, recordings.rows], births, report, replace=replace
        )
        return [speakers, texts, recordings, visits, ratings, timeline, _DroppedColumns(moved)]

    def _plan_visits(
        self, snapshot: Snapshot, taken: set[str], report: Report, replace: bool
    ) -> tuple[Merge, list[str]]:
        """What changes in `visits`, and the columns that move there from `speakers`."""
        if not self.visits:
            return Merge("visits"), []
        moved = []
        if any(is_redcap(form.sheet.cells.columns) for form in self.visits):
            trial = visit_rows(snapshot, self.visits, schema.table("visits").types, Report())
            moved = moved_to_visits(snapshot.table("speakers"), trial)
            report.changes += [f"The column {name} moves from speakers to visits" for name in moved]
        rows = visit_rows(
            snapshot, self.visits, (taken | names_in_use(snapshot, "visits")) - set(moved), report
        )
        refuse_unlisted(snapshot, rows, self.speakers, report)
        return plan_visits(snapshot, rows, report, replace=replace), moved


def require_speakers(form: Form) -> None:
    """An error if the sheet has no ids of speakers, which says why a likely column was passed over."""
    for group in (
        []
        if "speaker_id" in form.known
        else candidates(form.sheet.cells.columns, "speaker_id", SPEAKER_COLUMNS)
    ):
        if kind := unfit_as_id(group[0], form.sheet.cells[group[0]]):
            raise AfdbError(
                f"{form.sheet.name}: {group[0]!r} seems to hold {kind}, which afdb does not store unasked. "
                f"Add a column speaker_id with study codes, or give --column '{group[0]}=speaker_id'."
            )
    form.require("speaker_id")
