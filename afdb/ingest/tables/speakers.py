"""Speakers sheets: their vocabulary, their validation, and joining them with the stored speakers."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from afdb.errors import some
from afdb.ingest.clinical import tnm, tumours
from afdb.ingest.clinical.redcap import without_redcap_layout
from afdb.ingest.clinical.sites import names_a_place
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.cells import without_missing
from afdb.ingest.sheets.forms import Form, Renames, SheetSource
from afdb.ingest.sheets.headers import SPEAKER_COLUMNS, plain
from afdb.ingest.sheets.merging import Merge, merge, one_row_each, stacked
from afdb.ingest.sheets.references import refuse_unknown, without_forgotten
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot

MAX_AGE = 120

# Once a sheet has listed the speakers, a recording of anyone else is a mistake.
_LISTED = "speakers_listed"


def _spellings(**normal_forms: str) -> dict[str, str]:
    return {plain(name): form for form, names in normal_forms.items() for name in [form, *names.split(",")]}


_GROUP_HEADERS = {"group", "groep", "gruppe", "study group"}
# Codes such as 1 and 2 are absent, since they differ from study to study.
_ROLES = _spellings(
    patient="""patients, pat, pt, p, case, cases, patientin, patienten, patient group, pathological, cancer,
        hnc""",
    control="""controls, ctrl, ctl, ctr, con, c, hc, healthy, healthy control, healthy controls,
        control group, controle, controles, controlegroep, kontrolle, gezond, gesund""",
)
_SEXES = _spellings(
    f="female, woman, girl, v, vrouw, vrouwelijk, w, weiblich, frau, femme",
    m="male, man, boy, mannelijk, mannlich, mann, homme",
    other="x, d, divers, diverse, non binary, nonbinary, intersex, anders",
)


@dataclass(frozen=True)
class SpeakerChanges:
    speakers: Merge
    tumours: Merge
    listed: bool

    def __bool__(self) -> bool:
        return bool(self.speakers or self.tumours or self.listed)

    def apply(self, commit: Commit) -> None:
        self.speakers.apply(commit)
        self.tumours.apply(commit)
        if self.listed:
            commit.manifest.settings[_LISTED] = True


def read_speakers(source: SheetSource, renames: Renames = None) -> Form:
    form = Form.read(source, SPEAKER_COLUMNS, renames)
    form.require("speaker_id")
    return without_redcap_layout(without_false_friends(form))


def without_false_friends(form: Form) -> Form:
    """`Group` need not be the role, `CT` can be a scan and `Pt` a patient's number. The cells decide."""
    readers: dict[str, Callable[[str], object]] = {
        "role": lambda cell: _ROLES.get(plain(cell)),
        **dict.fromkeys(
            ("t_stage", "clinical_t", "pathological_t"),
            lambda cell: tnm.read_tnm(tnm.undo_excel_date(cell) or cell, bare_number=True),
        ),
        "n_stage": partial(tnm.read_category, "n"),
        "m_stage": partial(tnm.read_category, "m"),
    }
    known = dict(form.known)
    for column in readers.keys() & known.keys():
        header, cells = plain(known[column]), without_missing(form.text(column)).drop_nulls().unique()
        if header == "role" or (column != "role" and len(header) > 2):
            continue
        read = [cell for cell in cells if readers[column](cell)]
        if header in _GROUP_HEADERS:  # One misspelt role is an error, but A, B and C are no roles.
            fits = len(read) == len(cells) or any(len(cell) > 1 for cell in read)
        else:
            fits = len(read) >= len(cells) * (1 if column == "role" else 0.6)
        if not fits:
            del known[column]
    places = [column for column in ("location", "site") if column in known and _is_hospital(form, column)]
    return replace(form, known={column: header for column, header in known.items() if column not in places})


def _is_hospital(form: Form, column: str) -> bool:
    """A bare `Site` that names no part of the body, though it is filled often or for a control."""
    cells = without_missing(form.text(column))
    if plain(form.known[column]) != column or names_a_place(cells):
        return False
    roles = form.text("role").filter(cells.is_not_null()).drop_nulls()
    return cells.count() >= 5 or any(_ROLES.get(plain(role)) == "control" for role in roles)


def plan_speakers(
    snapshot: Snapshot,
    forms: Sequence[Form],
    report: Report,
    *,
    listed: bool = True,
    replace: bool = False,
    verbatim: Collection[str] = (),
    also: Iterable[str] = (),
    taken: Collection[str] = (),
) -> SpeakerChanges:
    """What speakers sheets change. `also` are speakers known by id alone; `taken` are column names."""
    stored, listed = snapshot.table("speakers"), listed and _LISTED not in snapshot.manifest.settings
    taken = {*taken, *columns_of(snapshot, "recordings", "tumours"), *schema.table("speakers").types}
    bare = schema.id_table("speaker_id", also).with_columns(_place=pl.lit(""))
    people = stacked([*(_speaker_rows(form, stored.schema, taken, report) for form in forms), bare], report)
    people = one_row_each(people, ["speaker_id"], report)
    people = without_forgotten(snapshot, "speakers", people, report, "speaker")
    speakers = merge("speakers", stored, people, report, replace=replace, verbatim=verbatim)
    findings = [rows for form in forms if (rows := tumours.tumour_rows(form, report)).height]
    if not findings and not set(verbatim) & set(schema.table("tumours").types):
        return SpeakerChanges(speakers, Merge("tumours"), listed)
    stored = snapshot.table("tumours")
    # A row whose only tumour cell is being cleared still has to meet the stored one.
    findings += [people[[PLACE, "speaker_id"]].join(stored, "speaker_id", "semi")] * bool(verbatim)
    rows = one_row_each(stacked(findings, report), ["speaker_id"], report, tumours.FOLLOWERS)
    rows = rows.join(people, "speaker_id", "semi", maintain_order="left")
    changes = merge(
        "tumours", stored, rows, report, replace=replace, followers=tumours.FOLLOWERS, verbatim=verbatim
    )
    return SpeakerChanges(speakers, changes, listed)


def update_speakers(commit: Commit, rows: pl.DataFrame) -> None:
    """Validate rows as a speakers sheet, and overwrite their columns in this commit. A null clears."""
    form, report = Form.correction(rows, SPEAKER_COLUMNS), Report()
    changes = plan_speakers(
        commit.pending(), [form], report, listed=False, replace=True, verbatim=form.verbatim
    )
    report.stop_on_problems()
    changes.apply(commit)
    report.tell_notes()


def refuse_unlisted(
    snapshot: Snapshot, rows: pl.DataFrame, forms: Sequence[Form], report: Report, *, always: bool = False
) -> None:
    """A problem for each row whose speaker no sheet has listed, if any sheet has listed speakers."""
    if always or forms or snapshot.manifest.settings.get(_LISTED):
        known = {*snapshot.sql("SELECT speaker_id FROM speakers").to_series()}
        known.update(name for form in forms for name in form.text("speaker_id").drop_nulls())
        refuse_unknown(rows, "speaker_id", known, "unknown speaker {}: no speakers sheet lists it.", report)


def columns_of(snapshot: Snapshot, *tables: str) -> list[str]:
    return [name for table in tables for name in snapshot.sql(f"FROM {table} LIMIT 0").columns]


def _speaker_rows(form: Form, stored: pl.Schema, taken: Collection[str], report: Report) -> pl.DataFrame:
    if "role" not in form.known and (
        groups := [each for each in form.others if plain(each) in _GROUP_HEADERS]
    ):
        report.notes.append(
            f"{form.sheet.name}: {groups[0]!r} does not say patient or control, so it is no role"
        )
    ids = form.text("speaker_id").drop_nulls()
    if not form.ignored and len(repeated := ids.filter(ids.is_duplicated()).unique(maintain_order=True)):
        report.notes.append(f"{form.sheet.name}: duplicate rows agree, and are joined: {some(repeated)}")
    known = [
        form.places,
        form.ids("speaker_id", report),
        _normal_forms(form, "role", _ROLES, "patient or control", report),
        _normal_forms(form, "sex", _SEXES, "f, m or other", report),
        form.numbers("age", report, 0, MAX_AGE),
    ]
    return pl.DataFrame([*known, *form.extras(stored, taken, "speaker", report)])


def _normal_forms(
    form: Form, column: str, forms: Mapping[str, str], wanted: str, report: Report
) -> pl.Series:
    cells = without_missing(form.text(column))
    read = {cell: forms.get(plain(cell)) for cell in cells.drop_nulls().unique()}
    values = pl.Series(column, map(read.get, cells), pl.String)
    unknown, coded = values.is_null() & cells.is_not_null(), cells.str.contains(r"^\d+$")
    form.refuse(column, unknown & ~coded, f"is not {wanted}", report)
    advice = f"is a code whose meaning afdb cannot know. Export the labels, or write {wanted}"
    form.refuse(column, unknown & coded, advice, report)
    return values
