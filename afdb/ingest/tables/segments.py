"""Users' tiers, from TextGrids, ELAN files and sheets."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError, some
from afdb.formats.decoding import MAX_HOURS
from afdb.formats.file_names import ids_by_stem
from afdb.formats.sheets.grids import MAX_MEGABYTES
from afdb.formats.tiers.elan import read_elan
from afdb.formats.tiers.segments import numbered
from afdb.formats.tiers.textgrid import read_textgrid
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.cells import without_missing
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.references import of_known_recordings, recording_ids
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot

ANNOTATION_SUFFIXES = (".textgrid", ".eaf")

_TIER = ["recording_id", "tier"]
_FILE_COLUMNS = {"tier": pl.String, "start_s": pl.Float64, "end_s": pl.Float64, "label": pl.String}
NO_SEGMENTS = pl.DataFrame(schema={PLACE: pl.String, "recording_id": pl.String, **_FILE_COLUMNS})

# Programs disagree a little on a file's length.
_SLACK_SECONDS = 0.5


@dataclass(frozen=True)
class TierChanges:
    """Rows to store, and the tiers that they replace. `declined` recordings keep a tier that differs."""

    rows: pl.DataFrame
    replaced: pl.DataFrame
    declined: list[str]

    def __bool__(self) -> bool:
        return bool(self.rows.height or self.replaced.height)

    def apply(self, commit: Commit) -> None:
        commit.delete("segments", self.replaced.with_columns(source=pl.lit("user")))
        commit.append("segments", self.rows.with_columns(source=pl.lit("user")))


def read_annotations(*paths: Path) -> pl.DataFrame:
    """The tiers of one recording's TextGrid and ELAN files."""
    segments = []
    for path in paths:
        if not (path.is_file() and os.access(path, os.R_OK)):
            raise AfdbError(f"{path}: no such file, or it may not be read")
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise AfdbError(f"{path}: larger than the limit of {MAX_MEGABYTES} MB")
        segments.append(read_elan(path) if path.suffix.lower() == ".eaf" else read_textgrid(path))
    tiers = list(dict.fromkeys((file, each.tier) for file, found in enumerate(segments) for each in found))
    names = dict(zip(tiers, numbered(tier for _, tier in tiers), strict=True))
    rows = [(names[file, each.tier], *each[1:]) for file, found in enumerate(segments) for each in found]
    return pl.DataFrame(rows, _FILE_COLUMNS, orient="row")


def plan_segments(
    snapshot: Snapshot, files: Sequence[Path], forms: Sequence[Form], report: Report, *, skip_bad: bool
) -> TierChanges:
    """Each tier of the files and sheets takes the place of the user's tier of that name."""
    durations = snapshot.sql("SELECT recording_id, duration_s FROM recordings")
    owners, found = ids_by_stem(durations["recording_id"]), Report()
    read = [NO_SEGMENTS.with_columns(_from=pl.lit(0))]
    for number, path in enumerate(files):
        try:
            rows = read_annotations(path)
        except AfdbError as error:
            found.problem(str(path), str(error))
            continue
        owner = pl.lit(owners.get(stem := unicodedata.normalize("NFC", path.stem), stem))
        read.append(rows.with_columns(_place=pl.lit(str(path)), recording_id=owner, _from=number))
    note_overruns(pl.concat(read, how="diagonal"), durations, report)
    for number, form in enumerate(forms, len(files)):
        read.append(_sheet_rows(form, durations, found).with_columns(_from=number))
    rows = of_known_recordings(snapshot, "segments", pl.concat(read, how="diagonal"), found)
    rows = report.skip_or_refuse("segments", rows, found, skip_bad)
    tiers = rows.unique([*_TIER, "_from"], keep="first", maintain_order=True)
    report.refuse(
        tiers.filter(tiers[_TIER].is_duplicated()),
        lambda row: f"the tier {row['tier']!r} of {row['recording_id']!r} stands in another file too",
    )
    return tier_changes(snapshot, rows, report, replace=True)


def tier_changes(
    snapshot: Snapshot, rows: pl.DataFrame, report: Report, *, replace: bool, wiped: Sequence[str] = ()
) -> TierChanges:
    """Compare whole tiers with the stored ones. `wiped` recordings are about to lose theirs."""
    tiers = rows.unique(_TIER, keep="first", maintain_order=True)[[*_TIER, PLACE]]
    # Praat fills a tier's gaps with unlabelled intervals. An unlabelled point was put there by someone.
    rows = rows.with_columns(pl.col("label").str.normalize("NFC").str.strip_chars())
    rows = rows.filter((pl.col("label") != "") | (pl.col("start_s") == pl.col("end_s")))
    rows = rows[[*_TIER, "start_s", "end_s", "label"]].sort(pl.all())
    stored = snapshot.stored.sql(
        f"""SELECT {", ".join(rows.columns)} FROM segments SEMI JOIN given USING (recording_id, tier)
        WHERE source = 'user'""",
        given=tiers.filter(~pl.col("recording_id").is_in(list(wiped))),
    )
    # Counted, since a tier may hold the same point twice.
    counts = pl.concat([rows.group_by(pl.all()).len(), stored.group_by(pl.all()).len()])
    differing = counts.filter(counts.is_unique())
    replaced = tiers.join(differing, _TIER, "semi").join(stored, _TIER, "semi")
    new = rows.join(stored, _TIER, "anti", maintain_order="left")
    declined = [] if replace else replaced["recording_id"].to_list()
    if declined:
        report.notes.append(
            f"The corpus keeps its own tiers, which differ from {some(replaced[PLACE].unique().sort())}. "
            "--replace, or `afdb import CORPUS segments FILE`, replaces them."
        )
        replaced = replaced.clear()
    elif replaced.height:
        report.notes.append(
            f"Tiers replaced: {some(f'{tier} of {owner}' for owner, tier, _ in replaced.rows())}"
        )
    changed = rows.join(replaced, _TIER, "semi", maintain_order="left")
    if tiers.height:
        unchanged = rows.height - new.height - changed.height
        report.count("segments", added=new.height, changed=changed.height, unchanged=unchanged)
    return TierChanges(pl.concat([new, changed]), replaced[_TIER], declined)


def note_overruns(rows: pl.DataFrame, durations: pl.DataFrame, report: Report) -> None:
    late = rows.join(durations, "recording_id").filter(_ends_late(), pl.col("label") != "")
    if late.height:
        files = some(late[PLACE].unique().sort())
        report.notes.append(f"Labels lie beyond the end of the recording; is it the right audio? {files}")


def drop_model_tiers(commit: Commit, recordings: pl.DataFrame) -> None:
    commit.delete("segments", recordings[["recording_id"]].with_columns(source=pl.lit("model")))


def _ends_late() -> pl.Expr:
    return pl.col("end_s") > pl.col("duration_s") + _SLACK_SECONDS


def _sheet_rows(form: Form, durations: pl.DataFrame, report: Report) -> pl.DataFrame:
    form.require("tier", "start_s", "label")
    if form.others:
        report.notes.append(f"{form.sheet.name}: segments have no place for the columns {some(form.others)}")
    form.refuse("start_s", without_missing(form.text("start_s")).is_null(), "is empty", report)
    start, end = (form.numbers(column, report, 0, MAX_HOURS * 3600) for column in ("start_s", "end_s"))
    form.refuse("end_s", end < start, "lies before the start", report)
    keys = [form.places, recording_ids(form, report), form.ids("tier", report)]
    rows = pl.DataFrame([*keys, start, end.fill_null(start), form.text("label").fill_null("")])
    # In a sheet that afdb exported, the model's rows must not come back as the user's.
    if (model := form.text("source").eq_missing("model")).any():
        report.notes.append(
            f"{form.sheet.name}: rows whose source is model are left out; `align` makes those"
        )
        rows = rows.filter(~model)
    report.refuse(
        rows.join(durations, "recording_id").filter(_ends_late()),
        lambda row: f"the end, {row['end_s']:g} s, is out of range: it lasts {row['duration_s']:.2f} s",
    )
    return rows
