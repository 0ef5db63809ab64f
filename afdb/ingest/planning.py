"""What an ingest would change in one state of the corpus, and all that is wrong with its input."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from afdb.errors import AfdbError
from afdb.formats.decoding import MAX_HOURS, AudioError
from afdb.ingest.extraction import Job
from afdb.ingest.merging import stacked
from afdb.ingest.ratings import plan_ratings
from afdb.ingest.recordings import (
    check_estimator,
    computed_columns,
    described_rows,
    plan_recordings,
    refuse_duplicates,
    with_defaults,
)
from afdb.ingest.references import without_forgotten
from afdb.ingest.report import PLACE, Report, some
from afdb.ingest.segments import NO_SEGMENTS, note_overruns, tier_changes
from afdb.ingest.source_files import SourceFiles
from afdb.ingest.sources import Listing, Sources
from afdb.ingest.speakers import plan_speakers, refuse_unlisted
from afdb.ingest.staging import Outcome
from afdb.ingest.texts import plan_texts
from afdb.store.snapshot import Snapshot

_PART = ("source_start_s", "source_end_s")
_MOST_CHANNELS = 1024
_AUDIBLE_CLIPPING = 0.001


@dataclass(frozen=True)
class Request:
    """The input of an ingest, and its options. `estimator` is the hash of the weights."""

    sources: Sources
    estimator: str
    text_id: str | None
    visit: str | None
    channel: int | None
    replace: bool
    skip_bad: bool


class Plan:
    """It is made once to find the `jobs`, and again with their `outcomes` inside the commit."""

    def __init__(
        self, snapshot: Snapshot, request: Request, files: SourceFiles, outcomes: Mapping[str, Outcome]
    ):
        check_estimator(snapshot, request.estimator)
        self._snapshot, self._request, self._files = snapshot, request, files
        self.report, self._found = Report(), Report()
        self.jobs: dict[str, Job] = {}
        self._paths: list[str | None] = []
        rows = stacked([self._listed(listing) for listing in request.sources.recordings], self.report)
        rows = self._identified(with_defaults(rows, text_id=request.text_id, visit=request.visit))
        rows = self._with_outcomes(self._compared(self._hashed(rows)), outcomes)
        segments = self._annotations(rows)
        rows = self.report.skip_or_refuse("recordings", rows, self._found, request.skip_bad)
        if request.skip_bad:
            self.jobs = {key: self.jobs[key] for key in rows["_key"].drop_nulls()}
        # Each new or replaced recording's id, and the key of its job.
        self.fresh: dict[str, str] = dict(rows.filter("_fresh")[["recording_id", "_key"]].iter_rows())
        self.paths = [str(self._paths[number]) for number in rows["_number"]]
        self._plan_tables(rows, segments.join(rows, "recording_id", "semi", maintain_order="left"))
        self._note_quality(rows)

    def _listed(self, listing: Listing) -> pl.DataFrame:
        form, found = listing.form, self._found
        form.refuse("file", form.text("file").is_null(), "is empty", found)
        channels = form.numbers("channel", found, 1, _MOST_CHANNELS)
        form.refuse("channel", channels != channels.round(), "is not a whole number", found)
        start, end = (form.numbers(column, found, 0, MAX_HOURS * 3600) for column in ("start_s", "end_s"))
        form.refuse("end_s", end <= start.fill_null(0), "is not after the start", found)
        first = len(self._paths)
        self._paths += self._files.locate(listing)
        stems = form.text("file").str.replace(r"^.*[/\\]", "").str.replace(r"(.)\.[^.]*$", "$1")
        return described_rows(self._snapshot, form, found).with_columns(
            pl.col("recording_id").fill_null(stems),
            _number=pl.int_range(pl.len()) + first,
            _channel=channels.cast(pl.Int32).fill_null(pl.lit(self._request.channel, pl.Int32)),
            source_start_s=start.replace(0, None),
            source_end_s=end,
        )

    def _identified(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Without a speaker, a known recording keeps its own, and a new one is its own speaker."""
        stored = self._snapshot.sql(
            """SELECT recording_id, speaker_id AS _speaker, audio_hash AS _hash, channel AS _stored_channel,
                source_start_s AS _start, source_end_s AS _end FROM recordings"""
        )
        rows = rows.join(stored, "recording_id", "left", maintain_order="left")
        named = rows["speaker_id"].is_not_null().all()
        rows = rows.with_columns(speaker_id=pl.coalesce("speaker_id", "_speaker", "recording_id"))
        rows = without_forgotten(self._snapshot, "recordings", rows, self.report, "speaker")
        if not named and not self._request.sources.speakers:
            self.report.notes += ["Each file is its own speaker; --names takes speakers from file names"] * (
                rows["_speaker"].null_count() > 1
            )
        return rows

    def _hashed(self, rows: pl.DataFrame) -> pl.DataFrame:
        paths = [self._paths[number] for number in rows["_number"]]
        self._files.look_at(filter(None, paths))
        for place, path in zip(rows[PLACE], paths, strict=True):
            if path in self._files.faults:
                self._found.problem(place, f"{path}: {self._files.faults[path]}")
        rows = rows.with_columns(
            audio_hash=pl.Series([self._files.hashes.get(path or "") for path in paths], dtype=pl.String)
        )
        rows = without_forgotten(self._snapshot, "recordings", rows, self.report, "audio")
        refuse_duplicates(rows, self._found)
        sources = self._request.sources
        refuse_unlisted(self._snapshot, rows, sources.speakers, self._found)
        return rows

    def _compared(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Mark as `_fresh` the rows whose audio the corpus lacks."""
        differences = {
            "other audio": pl.col("audio_hash") != pl.col("_hash"),
            "another channel of this file": pl.col("_channel") != pl.col("_stored_channel"),
            "another part of this file": pl.col(_PART[0]).ne_missing(pl.col("_start"))
            | pl.col(_PART[1]).ne_missing(pl.col("_end")),
        }
        known = pl.col("_hash").is_not_null()
        what = pl.coalesce(
            pl.when(known & differs).then(pl.lit(name)) for name, differs in differences.items()
        )
        rows = rows.with_columns(
            _differs=what, _fresh=pl.col("audio_hash").is_not_null() & (~known | what.is_not_null())
        )
        if not self._request.replace:
            self._found.refuse(
                rows.drop_nulls("_differs"),
                lambda row: (
                    f"the audio of {row['recording_id']!r} has changed: "
                    f"the corpus has {row['_differs']} under that id. --replace replaces it."
                ),
            )
        return rows

    def _with_outcomes(self, rows: pl.DataFrame, outcomes: Mapping[str, Outcome]) -> pl.DataFrame:
        estimator, facts = self._request.estimator, []
        for place, number, *about in rows.filter("_fresh")[
            [PLACE, "_number", "audio_hash", "_channel", *_PART]
        ].iter_rows():
            job = Job(str(self._paths[number]), *about)
            self.jobs.setdefault(key := job.key(estimator), job)
            outcome = outcomes.get(key, {})
            if isinstance(outcome, AudioError):
                self._found.problem(place, f"{job.path}: {outcome.cause}")
                outcome = {}
            frames_hash = replace(job, channel=outcome.get("channel")).key(estimator)
            facts.append(
                {
                    **outcome,
                    "_number": number,
                    "_key": key,
                    "frames_hash": frames_hash,
                    "estimator": estimator,
                }
            )
        types = {name: dtype for name, dtype in computed_columns().items() if name not in rows.columns}
        found = pl.DataFrame(facts, {"_number": pl.Int64, "_key": pl.String, "channels": pl.Int32, **types})
        return rows.join(found.rename({"channels": "_channels"}), "_number", "left", maintain_order="left")

    def _annotations(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The tiers in the files beside the audio."""
        read = [NO_SEGMENTS]
        columns = [PLACE, "_number", "recording_id", "_fresh", *_PART]
        for place, number, recording_id, fresh, start_s, end_s in rows.drop_nulls("audio_hash")[
            columns
        ].iter_rows():
            if not (files := self._files.annotation_files(str(self._paths[number]))):
                continue
            if self._files.already_read(files, recording_id) and not fresh:
                continue
            try:
                tiers = _within(self._files.annotations(files), start_s, end_s)
            except AfdbError as error:
                self._found.problem(place, str(error))
                continue
            origin = {
                PLACE: [files[0].encode(errors="replace").decode()] * tiers.height,
                "recording_id": [recording_id] * tiers.height,
            }
            read.append(pl.DataFrame(origin, dict.fromkeys(origin, pl.String)).hstack(tiers))
        return pl.concat(read)

    def _plan_tables(self, rows: pl.DataFrame, segments: pl.DataFrame) -> None:
        snapshot, sources, report, overwrite = (
            self._snapshot,
            self._request.sources,
            self.report,
            self._request.replace,
        )
        recordings = plan_recordings(snapshot, rows, report, replace=overwrite)
        if recordings.replaced:
            report.notes.append(
                f"Audio replaced: {some(recordings.replaced)}. "
                "Ratings stay; tiers, alignments, measures and verdicts of the old audio go."
            )
        speakers = plan_speakers(
            snapshot,
            [*sources.speakers, *sources.described],
            report,
            listed=bool(sources.speakers),
            replace=overwrite,
            also=rows["speaker_id"].unique(maintain_order=True),
            taken=rows.columns,
        )
        note_overruns(segments, rows[["recording_id", "duration_s"]], report)
        self.changes = (
            speakers,
            plan_texts(snapshot, sources.texts, report, replace=overwrite),
            recordings,
            plan_ratings(
                snapshot, sources.ratings, report, replace=overwrite, recordings=rows["recording_id"]
            ),
            tier_changes(snapshot, segments, report, replace=overwrite, wiped=recordings.replaced),
        )

    def _note_quality(self, rows: pl.DataFrame) -> None:
        fresh = rows.filter("_fresh")
        audio = ["audio_hash", "channel", *_PART]
        stored = self._snapshot.sql(
            f"SELECT {', '.join(audio)} FROM recordings ANTI JOIN fresh USING (recording_id)",
            fresh=fresh[["recording_id"]],
        )
        repeated = (
            pl.concat([fresh[audio], stored], how="vertical_relaxed").is_duplicated().head(fresh.height)
        )
        chosen = pl.col("_channel").is_null() & (pl.col("_channels") > 1)
        remarks = {
            "The same audio stands under another id too": pl.lit(repeated),
            "No speech was found in": pl.col("speech_s") == 0,
            "Clipped": pl.col("clipping") > _AUDIBLE_CLIPPING,
            **{
                f"Channel {number} was taken (--channel chooses another) of": chosen
                & (pl.col("channel") == number)
                for number in fresh["channel"].drop_nulls().unique().sort()
            },
        }
        for remark, holds in remarks.items():
            if len(ids := fresh.filter(holds)["recording_id"]):
                self.report.notes.append(f"{remark}: {some(ids)}")


def _within(tiers: pl.DataFrame, start_s: float | None, end_s: float | None) -> pl.DataFrame:
    """The segments whose middle lies in a part of a file, timed from the start of that part."""
    if start_s is None and end_s is None:
        return tiers
    start_s, end_s = start_s or 0, end_s or float("inf")
    inside = ((pl.col("start_s") + pl.col("end_s")) / 2).is_between(start_s, end_s)
    return tiers.filter(inside).with_columns(pl.col("start_s", "end_s").clip(start_s, end_s) - start_s)
