"""`import frames`: another estimator's scores, from Parquet or CSV files of any size."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from afdb.articulation.features import FEATURES
from afdb.errors import AfdbError
from afdb.formats.decoding import MAX_HOURS
from afdb.formats.grids import SEPARATORS, as_text
from afdb.formats.sheets import frame_sheet
from afdb.ingest.forms import Form, SheetSource
from afdb.ingest.headers import snake_case
from afdb.ingest.recordings import (
    DESCRIBED,
    IMPORTED,
    RecordingChanges,
    check_estimator,
    described_rows,
    plan_recordings,
    refuse_duplicates,
    with_defaults,
)
from afdb.ingest.references import without_forgotten
from afdb.ingest.report import Report, some
from afdb.ingest.scores import Scored, append_scores, floored, speech_facts, whole_recordings
from afdb.ingest.speakers import SpeakerChanges, plan_speakers, refuse_unlisted
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot
from afdb.timebase import FRAMES_PER_SECOND, seconds_at

_BATCH_ROWS = 2**16
_LAST_FRAME = MAX_HOURS * 3600 * FRAMES_PER_SECOND - 1
# A file with its scores in percent has a problem in every row.
_ROWS_REPORTED = 100


class FrameFiles:
    """Checked frames. The files are read several times rather than held in memory."""

    def __init__(self, sources: Sequence[SheetSource]) -> None:
        self._sources = [_Source(source) for source in sources]
        report = Report()
        found = pl.concat(
            [rows for source in self._sources for rows in source.survey(report)], how="diagonal"
        )
        report.stop_on_problems()
        described = [name for name in DESCRIBED if name in found.columns]
        found = found.group_by(described, maintain_order=True).agg(
            pl.col("_place").first(), pl.col("_count", "_sum", "_squares").sum(), pl.col("_last").max()
        )
        refuse_duplicates(found, report)
        if not report.problems:
            self._check_numbering(found, report)
        report.stop_on_problems()
        sheet = frame_sheet("frames", found[described].with_row_index("row"))
        self.form = Form(sheet, {name: name for name in described}, ["row"], found["_place"])
        self._counts = dict(found[["recording_id", "_count"]].iter_rows())
        self.facts = pl.DataFrame([_facts(*recording) for recording in self.scores()])

    def scores(self) -> Iterator[Scored]:
        batches = (
            batch.with_columns(floored(pl.col(FEATURES)))
            for source in self._sources
            for batch in source.batches()
        )
        return whole_recordings(batches, self._counts)

    @staticmethod
    def _check_numbering(found: pl.DataFrame, report: Report) -> None:
        count = pl.col("_count").cast(pl.Int128)
        sound = pl.col("_last") == count - 1
        sound &= 2 * pl.col("_sum") == count * (count - 1)
        sound &= 6 * pl.col("_squares").cast(pl.Int128) == (count - 1) * count * (2 * count - 1)
        report.refuse(
            found.filter(~sound),
            lambda row: (
                f"frames of {row['recording_id']!r} are missing or duplicate: its {row['_count']:,} rows "
                f"must be numbered from 0 to {row['_count'] - 1:,}, and the last is {row['_last']:,}"
            ),
        )


@dataclass(frozen=True)
class FrameChanges:
    files: FrameFiles
    fresh: set[str]
    speakers: SpeakerChanges
    recordings: RecordingChanges

    def __bool__(self) -> bool:
        return bool(self.speakers or self.recordings)

    def apply(self, commit: Commit) -> None:
        self.speakers.apply(commit)
        self.recordings.apply(commit)
        if self.fresh:
            commit.manifest.attachments.pop("estimator", None)
            append_scores(commit, (each for each in self.files.scores() if each[0] in self.fresh))


def plan_frames(
    snapshot: Snapshot,
    files: FrameFiles,
    report: Report,
    *,
    text_id: str | None,
    replace: bool,
    skip_bad: bool,
) -> FrameChanges:
    check_estimator(snapshot, IMPORTED)
    found = Report()
    rows = with_defaults(described_rows(snapshot, files.form, found), text_id=text_id)
    rows = without_forgotten(snapshot, "recordings", rows, report, "speaker")
    refuse_unlisted(snapshot, rows, [], found)
    stored = snapshot.sql(
        "SELECT recording_id, frames_hash AS _stored, frame_count AS _frames FROM recordings"
    )
    rows = rows.join(files.facts, "recording_id", maintain_order="left")
    rows = rows.join(stored, "recording_id", "left", maintain_order="left")
    rows = rows.with_columns(
        _fresh=pl.col("frames_hash").ne_missing(pl.col("_stored")),
        _same_sound=pl.col("frame_count").eq_missing(pl.col("_frames")),
    )
    if not replace:
        found.refuse(
            rows.filter("_fresh").drop_nulls("_stored"),
            lambda row: (
                f"the corpus has other frames for {row['recording_id']!r}. --replace overwrites them."
            ),
        )
    rows = report.skip_or_refuse("recordings", rows, found, skip_bad)
    speakers = plan_speakers(snapshot, [], report, listed=False, also=rows["speaker_id"].unique().sort())
    recordings = plan_recordings(snapshot, rows, report, replace=replace)
    return FrameChanges(files, set(rows.filter("_fresh")["recording_id"]), speakers, recordings)


def _facts(recording_id: str, scores: np.ndarray) -> dict[str, object]:
    return {
        "recording_id": recording_id,
        "frames_hash": hashlib.sha256(scores.tobytes()).hexdigest(),
        "estimator": IMPORTED,
        **speech_facts(scores, seconds_at(len(scores))),
    }


class _Source:
    """One file or data frame."""

    def __init__(self, source: SheetSource) -> None:
        self.name = "the data frame" if isinstance(source, pl.DataFrame) else str(source)
        self._first_row = 1
        try:
            rows = source.lazy() if isinstance(source, pl.DataFrame) else self._scan(Path(source))
            headers = {snake_case(header): header for header in rows.collect_schema()}
        except pl.exceptions.PolarsError as error:
            raise self._unreadable(error) from error
        if missing := [
            name for name in ("recording_id", "speaker_id", "frame", *FEATURES) if name not in headers
        ]:
            raise AfdbError(f"{self.name}: frames need the columns {some(missing, 8)} too")
        self._keys = [name for name in DESCRIBED if name in headers]
        self._rows = rows.select(
            pl.col(headers[name]).alias(name) for name in (*self._keys, "frame", *FEATURES)
        )

    def _scan(self, path: Path) -> pl.LazyFrame:
        with path.open("rb") as file:
            header = file.readline(2**16)
        if header.startswith(b"PAR1"):
            return pl.scan_parquet(path, glob=False, hive_partitioning=False)
        self._first_row = 2
        separator = max(SEPARATORS, key=lambda each: header.count(each.encode()))
        return pl.scan_csv(path, separator=separator, infer_schema=False, glob=False)

    def _unreadable(self, error: Exception) -> AfdbError:
        return AfdbError(f"{self.name}: cannot be read as Parquet or CSV ({str(error).splitlines()[0]})")

    def batches(self) -> Iterator[pl.DataFrame]:
        """Ids as text and numbers as numbers, null where they are none, with each row's number."""
        first = self._first_row
        try:
            for batch in self._rows.collect_batches(chunk_size=_BATCH_ROWS):
                keys = [as_text(batch[name]).str.strip_chars().str.normalize("NFC") for name in self._keys]
                rows = pl.DataFrame([*keys, *(_numeric(batch[name]) for name in ("frame", *FEATURES))])
                whole = pl.when(pl.col("frame") % 1 == 0).then("frame").cast(pl.Int64, strict=False)
                rows = rows.with_columns(whole).with_row_index("_row", first)
                first += batch.height
                yield rows.filter(
                    pl.any_horizontal(pl.col("recording_id", "frame", FEATURES[0]).is_not_null())
                )
        except pl.exceptions.PolarsError as error:
            raise self._unreadable(error) from error

    def survey(self, report: Report) -> Iterator[pl.DataFrame]:
        """Check each row, and sum up each recording's frame numbers."""
        checks = {
            "recording_id is empty": pl.col("recording_id") != "",
            f"frame is not a whole number from 0 to {_LAST_FRAME:,}": pl.col("frame").is_between(
                0, _LAST_FRAME
            ),
            **{
                f"{name} is not a number in the range 0 to 1": pl.col(name).is_between(0, 1)
                for name in FEATURES
            },
        }
        place = pl.lit(f"{self.name}, row ") + pl.col("_row").cast(pl.String)
        rows = faulty = 0
        for batch in self.batches():
            rows += batch.height
            bad = batch.filter(~pl.all_horizontal(checks.values()).fill_null(False))
            shown = bad.head(max(_ROWS_REPORTED - faulty, 0))
            for cause, holds in checks.items() if shown.height else ():
                report.problems += [
                    (each, cause) for each in shown.filter(~holds.fill_null(False)).select(place).to_series()
                ]
            faulty += bad.height
            frame = pl.col("frame")
            yield batch.group_by(self._keys, maintain_order=True).agg(
                _place=place.first(),
                _count=pl.len(),
                _sum=frame.sum(),
                _squares=(frame * frame).sum(),
                _last=frame.max(),
            )
        if faulty > _ROWS_REPORTED:
            report.problem(
                self.name, f"{faulty:,} rows have such problems; the first {_ROWS_REPORTED} are listed"
            )
        if not rows:
            raise AfdbError(f"{self.name}: holds no frames")


def _numeric(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Float32:
        return column
    if column.dtype == pl.String:
        column = column.str.strip_chars().str.replace(",", ".", literal=True)
    return column.cast(pl.Float64, strict=False)
