"""`import frames`: another estimator's scores, from Parquet or CSV files of any size."""

import csv
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from afdb.articulation.features import FEATURES
from afdb.errors import AfdbError, some
from afdb.formats.decoding import MAX_HOURS
from afdb.formats.sheets.grids import SEPARATORS, as_text
from afdb.formats.sheets.reading import frame_sheet
from afdb.ingest.report import Report
from afdb.ingest.sheets.forms import Form, SheetSource
from afdb.ingest.sheets.headers import snake_case
from afdb.ingest.sheets.references import without_forgotten
from afdb.ingest.tables.recordings import (
    DESCRIBED,
    IMPORTED,
    check_estimator,
    described_rows,
    plan_recordings,
    refuse_duplicates,
    with_defaults,
)
from afdb.ingest.tables.speakers import refuse_unlisted
from afdb.ingest.tables.study import Changes, StudySheets
from afdb.recordings.scores import Scored, append_scores, floored, speech_facts, whole_recordings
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
        self._sources = [_FrameFile(source) for source in sources]
        report = Report()
        found = pl.concat(
            [rows for source in self._sources for rows in source.checked_totals(report)], how="diagonal"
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
        self.recordings = pl.DataFrame([_recording_row(*recording) for recording in self.scores()])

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


def _recording_row(recording_id: str, scores: np.ndarray) -> dict[str, object]:
    return {
        "recording_id": recording_id,
        "frames_hash": hashlib.sha256(scores.tobytes()).hexdigest(),
        "estimator": IMPORTED,
        **speech_facts(scores, seconds_at(len(scores))),
    }


class _FrameFile:
    """One file or data frame."""

    def __init__(self, source: SheetSource) -> None:
        self.name = "the data frame" if isinstance(source, pl.DataFrame) else str(source)
        self._source = source
        self._separator: str | None = None
        with self._reading():
            headers = {snake_case(header): header for header in self._headers()}
        needed = ("recording_id", "speaker_id", "frame", *FEATURES)
        if missing := [name for name in needed if name not in headers]:
            raise AfdbError(f"{self.name}: frames need the columns {some(missing, 8)} too")
        self._keys = [name for name in DESCRIBED if name in headers]
        self._names = {headers[name]: name for name in (*self._keys, "frame", *FEATURES)}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, pl.exceptions.PolarsError, UnicodeError, csv.Error) as error:
            cause = str(error).partition("\n")[0][:200]
            raise AfdbError(f"{self.name}: cannot be read as Parquet or CSV ({cause})") from error

    def _headers(self) -> list[str]:
        if isinstance(self._source, pl.DataFrame):
            return self._source.columns
        with Path(self._source).open("rb") as file:
            if (line := file.readline(2**16)).startswith(b"PAR1"):
                return list(pyarrow.parquet.read_schema(file).names)
        self._separator = max(SEPARATORS, key=lambda each: line.count(each.encode()))
        return next(csv.reader(line.decode("utf-8-sig").splitlines(), delimiter=self._separator), [])

    def _slices(self) -> Iterator[pl.DataFrame]:
        """pyarrow reads no further ahead than it is asked to, where polars would."""
        headers = list(self._names)
        if isinstance(self._source, pl.DataFrame):
            yield from self._source[headers].iter_slices(_BATCH_ROWS)
            return
        with pa.OSFile(str(self._source)) as file:
            if self._separator is None:
                reader = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
                yield from map(pl.DataFrame, reader.iter_batches(_BATCH_ROWS, columns=headers))
                return
            as_strings = dict.fromkeys(headers, pa.string())
            blocks = pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(use_threads=False, block_size=2**22),
                pyarrow.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=as_strings,
                    include_columns=headers,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            yield from map(pl.DataFrame, blocks)

    def batches(self) -> Iterator[pl.DataFrame]:
        """Ids as text and numbers as numbers, null where they are none, with each row's number."""
        first = 1 if self._separator is None else 2
        whole = pl.when(pl.col("frame") % 1 == 0).then("frame").cast(pl.Int64, strict=False)
        filled = pl.any_horizontal(pl.col("recording_id", "frame", FEATURES[0]).is_not_null())
        with self._reading():
            for batch in self._slices():
                batch = batch.rename(self._names)
                keys = [_ids(batch[name]) for name in self._keys]
                rows = pl.DataFrame([*keys, *(_numeric(batch[name]) for name in ("frame", *FEATURES))])
                yield rows.with_columns(whole).with_row_index("_row", first).filter(filled)
                first += batch.height

    def checked_totals(self, report: Report) -> Iterator[pl.DataFrame]:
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


def _ids(column: pl.Series) -> pl.Series:
    """An id stands on every row of its recording, so it is tidied once for each run of rows."""
    runs = as_text(column).rle().struct.unnest()
    tidy = runs["value"].str.strip_chars().str.normalize("NFC").alias(column.name)
    return tidy.gather(np.repeat(np.arange(runs.height), runs["len"].to_numpy()))


@dataclass(frozen=True)
class FrameChanges:
    files: FrameFiles
    scored: set[str]

    def apply(self, commit: Commit) -> None:
        if self.scored:
            commit.manifest.attachments.pop("estimator", None)
            append_scores(commit, (each for each in self.files.scores() if each[0] in self.scored))


def plan_frames(
    snapshot: Snapshot,
    files: FrameFiles,
    report: Report,
    *,
    text_id: str | None,
    replace: bool,
    skip_bad: bool,
) -> list[Changes]:
    check_estimator(snapshot, IMPORTED)
    found = Report()
    rows = with_defaults(described_rows(snapshot, files.form, found), text_id=text_id)
    rows = without_forgotten(snapshot, "recordings", rows, report, "speaker")
    refuse_unlisted(snapshot, rows, [], found)
    stored = snapshot.sql(
        "SELECT recording_id, frames_hash AS _stored, frame_count AS _frames FROM recordings"
    )
    rows = rows.join(files.recordings, "recording_id", maintain_order="left")
    rows = rows.join(stored, "recording_id", "left", maintain_order="left")
    rows = rows.with_columns(_fresh=pl.col("frames_hash").ne_missing(pl.col("_stored")))
    if not replace:
        found.refuse(
            rows.filter("_fresh").drop_nulls("_stored"),
            lambda row: (
                f"the corpus has other frames for {row['recording_id']!r}. --replace overwrites them."
            ),
        )
    rows = report.skip_or_refuse("recordings", rows, found, skip_bad)
    scored = rows.filter("_fresh")["recording_id"].to_list()
    resized = rows.filter("_fresh", pl.col("frame_count") != pl.col("_frames"))["recording_id"].to_list()
    rows = rows.drop("_stored", "_frames", "_fresh")
    recordings = plan_recordings(snapshot, rows, report, replace=replace, scored=scored, rerecorded=resized)
    planned = StudySheets().plan(snapshot, report, replace=replace, skip_bad=skip_bad, recordings=recordings)
    return [*planned, FrameChanges(files, set(scored))]
