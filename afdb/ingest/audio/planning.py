"""What an ingest would change in one state of the corpus, and all that is wrong with its input."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from afdb.errors import AfdbError, some
from afdb.formats.decoding import MAX_HOURS, AudioError
from afdb.ingest.audio.extraction import AudioPart
from afdb.ingest.audio.sessions import cut_by_tier
from afdb.ingest.audio.source_files import SourceFiles, shown
from afdb.ingest.audio.sources import Listing, Sources
from afdb.ingest.audio.staging import Outcome
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.merging import stacked
from afdb.ingest.sheets.references import stems, without_forgotten
from afdb.ingest.tables.recordings import (
    check_estimator,
    computed_columns,
    described_rows,
    plan_recordings,
    refuse_duplicates,
    with_defaults,
)
from afdb.ingest.tables.segments import NO_SEGMENTS, note_overruns, tier_changes
from afdb.ingest.tables.speakers import refuse_unlisted
from afdb.store.snapshot import Snapshot

_SPAN = ("source_start_s", "source_end_s")
_MOST_CHANNELS = 1024
_AUDIBLE_CLIPPING = 0.001


@dataclass(frozen=True)
class IngestRequest:
    """The input of an ingest, and its options. `estimator` is the hash of the weights."""

    sources: Sources
    estimator: str
    text_id: str | None
    visit: str | None
    channel: int | None
    replace: bool
    skip_bad: bool
    cut: str | None = None


class IngestPlan:
    """It is made once to find the `parts`, and again with their `outcomes` inside the commit.

    It works on one row a recording. Columns that start with `_` are its own, and are not stored.
    """

    def __init__(
        self, snapshot: Snapshot, request: IngestRequest, files: SourceFiles, outcomes: Mapping[str, Outcome]
    ) -> None:
        check_estimator(snapshot, request.estimator)
        self._snapshot, self._request, self._files = snapshot, request, files
        # `_bad_rows` has the problems of single recordings, which --skip-bad may leave out.
        self.report, self._bad_rows = Report(), Report()
        request.sources.sheets.account_for(self.report)
        self.report.notes += request.sources.notes
        self.parts: dict[str, AudioPart] = {}
        self._paths: list[str] = []
        rows = stacked([self._listed(listing) for listing in request.sources.recordings], self.report)
        if request.cut is not None:
            rows = self._cut(rows, request.cut)
        self._listed_ids = rows["recording_id"].drop_nulls()
        rows = self._identified(with_defaults(rows, text_id=request.text_id, visit=request.visit))
        rows = self._compared(self._hashed(rows))
        rows, segments = self._with_annotations(rows)
        rows = self._with_outcomes(rows, outcomes)
        rows = self.report.skip_or_refuse("recordings", rows, self._bad_rows, request.skip_bad)
        if request.skip_bad:
            self.parts = {key: self.parts[key] for key in rows["_part_key"].drop_nulls()}
        # Each new or replaced recording's id, and the key of its part.
        self.to_score: dict[str, str] = dict(
            rows.filter("_to_score")[["recording_id", "_part_key"]].iter_rows()
        )
        self.paths = self._paths_of(rows)
        self._plan_tables(rows, segments.join(rows, "recording_id", "semi", maintain_order="left"))
        self._remark_on(rows.filter("_to_score"))

    def _paths_of(self, rows: pl.DataFrame) -> list[str]:
        return [self._paths[number] for number in rows["_path_number"]]

    def _listed(self, listing: Listing) -> pl.DataFrame:
        form, found, files = listing.form, self._bad_rows, listing.form.text("file")
        form.refuse("file", files.is_null(), "is empty", found)
        channels = form.numbers("channel", found, 1, _MOST_CHANNELS)
        form.refuse("channel", channels != channels.round(), "is not a whole number", found)
        start, end = (form.numbers(column, found, 0, MAX_HOURS * 3600) for column in ("start_s", "end_s"))
        form.refuse("end_s", end <= start.fill_null(0), "is not after the start", found)
        first = len(self._paths)
        self._paths += [
            path or (self._files.locate(listing.folder, cell) if cell else "")
            for path, cell in zip(listing.paths or [None] * len(files), files, strict=True)
        ]
        return described_rows(self._snapshot, form, found).with_columns(
            pl.col("recording_id").fill_null(stems(files)),
            _path_number=pl.int_range(pl.len()) + first,
            _asked_channel=channels.cast(pl.Int32).fill_null(pl.lit(self._request.channel, pl.Int32)),
            source_start_s=start.replace(0, None),
            source_end_s=end,
        )

    def _cut(self, rows: pl.DataFrame, tier: str) -> pl.DataFrame:
        listed = [form.text("text_id") for form in self._request.sources.sheets.texts]
        text_ids = pl.concat([self._snapshot.table("texts")["text_id"], *listed]).drop_nulls().to_list()
        rows, self._paths, whole = cut_by_tier(
            rows, self._paths_of(rows), self._files, tier, text_ids, self._bad_rows
        )
        if whole:
            self.report.notes.append(f"Taken whole, for want of the tier {tier}: {some(whole)}")
        return rows.with_columns(_path_number=pl.int_range(pl.len()))

    def _identified(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Without a speaker, a known recording keeps its own, and a new one is its own speaker."""
        stored = self._snapshot.sql(
            """SELECT recording_id, speaker_id AS _stored_speaker, audio_hash AS _stored_hash,
                channel AS _stored_channel, source_start_s AS _stored_start_s, source_end_s AS _stored_end_s,
                annotation_hash AS _stored_annotations
            FROM recordings"""
        )
        rows = rows.join(stored, "recording_id", "left", maintain_order="left")
        unowned = rows.filter(pl.coalesce("speaker_id", "_stored_speaker").is_null())
        if unowned.height > 1 and not self._request.sources.sheets.speakers:
            self.report.notes.append("Each file is its own speaker; --names takes speakers from file names")
        rows = rows.with_columns(speaker_id=pl.coalesce("speaker_id", "_stored_speaker", "recording_id"))
        return without_forgotten(self._snapshot, "recordings", rows, self.report, "speaker")

    def _hashed(self, rows: pl.DataFrame) -> pl.DataFrame:
        paths = self._paths_of(rows)
        self._files.look_at(filter(None, paths))
        for place, path in zip(rows[PLACE], paths, strict=True):
            if path in self._files.faults:
                self._bad_rows.problem(place, f"{shown(path)}: {self._files.faults[path]}")
        rows = rows.with_columns(audio_hash=pl.Series(map(self._files.hashes.get, paths), dtype=pl.String))
        rows = without_forgotten(self._snapshot, "recordings", rows, self.report, "audio")
        refuse_duplicates(rows, self._bad_rows)
        refuse_unlisted(self._snapshot, rows, self._request.sources.sheets.speakers, self._bad_rows)
        return rows

    def _compared(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Mark as `_to_score` the rows whose audio the corpus lacks."""
        same_file = pl.col("audio_hash") == pl.col("_stored_hash")
        same_part = pl.col(_SPAN[0]).eq_missing(pl.col("_stored_start_s")) & pl.col(_SPAN[1]).eq_missing(
            pl.col("_stored_end_s")
        )
        differs = (
            pl.when(~same_file)
            .then(pl.lit("other audio"))
            .when(same_file & ~same_part)
            .then(pl.lit("another part of this file"))
            .when(same_file & (pl.col("_asked_channel") != pl.col("_stored_channel")))
            .then(pl.lit("another channel of this file"))
        )
        new = pl.col("audio_hash").is_not_null() & pl.col("_stored_hash").is_null()
        rows = rows.with_columns(
            _differs=differs,
            _to_score=new | differs.is_not_null(),
            _same_sound=(same_file & same_part).fill_null(False),
        )
        if not self._request.replace:
            self._bad_rows.refuse(
                rows.drop_nulls("_differs"),
                lambda row: (
                    f"the audio of {row['recording_id']!r} has changed: "
                    f"the corpus has {row['_differs']} under that id. --replace replaces it."
                ),
            )
        return rows

    def _with_annotations(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows with their `annotation_hash`, and the tiers of the files that are new or have changed.

        A file that was ingested before is not read again, so it never undoes a later `import segments`.
        """
        files = self._files
        beside = [files.annotation_files(path) for path in self._paths_of(rows)]
        files.look_at(path for paths in beside for path in paths)
        hashes = [
            "".join(files.hashes.get(path, "unread")[:32] for path in paths) or None for paths in beside
        ]
        rows = rows.with_columns(annotation_hash=pl.Series(hashes, dtype=pl.String))
        new = pl.col("_to_score") & ~pl.col("_same_sound") | pl.col("annotation_hash").ne_missing(
            pl.col("_stored_annotations")
        )
        read = [NO_SEGMENTS]
        for row in (
            rows.with_row_index("_index").filter(new).drop_nulls("annotation_hash").iter_rows(named=True)
        ):
            paths = beside[row["_index"]]
            try:
                tiers = files.annotations(paths, row["source_start_s"], row["source_end_s"])
            except AfdbError as error:
                self._bad_rows.problem(row[PLACE], str(error))
                continue
            origin = {PLACE: pl.lit(shown(paths[0])), "recording_id": pl.lit(row["recording_id"], pl.String)}
            read.append(tiers.with_columns(**origin)[NO_SEGMENTS.columns])
        return rows, pl.concat(read)

    def _with_outcomes(self, rows: pl.DataFrame, outcomes: Mapping[str, Outcome]) -> pl.DataFrame:
        """Make the to_score rows' parts, and add the columns that their outcomes give."""
        estimator, facts = self._request.estimator, []
        to_score = rows.filter("_to_score")[[PLACE, "_path_number", "audio_hash", "_asked_channel", *_SPAN]]
        for place, number, *about in to_score.iter_rows():
            part = AudioPart(self._paths[number], *about)
            self.parts.setdefault(key := part.key(estimator), part)
            if isinstance(outcome := outcomes.get(key, {}), AudioError):
                self._bad_rows.problem(place, f"{shown(part.path)}: {outcome.cause}")
                outcome = {}
            frames_hash = replace(part, channel=outcome.get("channel")).key(estimator)
            facts.append(
                {
                    **outcome,
                    "_channel_count": outcome.get("channel_count"),
                    "_path_number": number,
                    "_part_key": key,
                    "frames_hash": frames_hash,
                    "estimator": estimator,
                }
            )
        types = {name: dtype for name, dtype in computed_columns().items() if name not in rows.columns}
        found = pl.DataFrame(
            facts, {"_path_number": pl.Int64, "_part_key": pl.String, "_channel_count": pl.Int32, **types}
        )
        return rows.join(found, "_path_number", "left", maintain_order="left")

    def _plan_tables(self, rows: pl.DataFrame, segments: pl.DataFrame) -> None:
        snapshot, sources, report = self._snapshot, self._request.sources, self.report
        overwrite = self._request.replace
        rerecorded = rows.filter("_to_score", ~pl.col("_same_sound"), pl.col("_stored_hash").is_not_null())[
            "recording_id"
        ].to_list()
        note_overruns(segments, rows[["recording_id", "duration_s"]], report)
        tiers = tier_changes(snapshot, segments, report, replace=overwrite, wiped=rerecorded)
        # Files whose tiers were not taken stay new, so that --replace still finds them.
        taken = pl.when(~pl.col("recording_id").is_in(tiers.declined)).then("annotation_hash")
        rows = rows.with_columns(
            annotation_hash=pl.coalesce(taken, pl.when("_same_sound").then("_stored_annotations"))
        )
        stored = rows.drop(pl.selectors.starts_with("_") - pl.selectors.by_name(PLACE))
        recordings = plan_recordings(
            snapshot, stored, report, replace=overwrite, scored=list(self.to_score), rerecorded=rerecorded
        )
        skipped = set(self._listed_ids) - set(rows["recording_id"])
        planned = sources.sheets.plan(
            snapshot,
            report,
            replace=overwrite,
            skip_bad=self._request.skip_bad,
            recordings=recordings,
            skipped=skipped,
        )
        self.changes = (*planned, tiers)

    def _remark_on(self, to_score: pl.DataFrame) -> None:
        audio = ["audio_hash", "channel", *_SPAN]
        stored = self._snapshot.sql(
            f"SELECT {', '.join(audio)} FROM recordings ANTI JOIN to_score USING (recording_id)",
            to_score=to_score[["recording_id"]],
        )
        repeated = pl.concat([to_score[audio], stored]).is_duplicated().head(to_score.height)
        chosen = pl.when(pl.col("_asked_channel").is_null() & (pl.col("_channel_count") > 1)).then("channel")
        remarks = {
            "The same audio stands under another id too": pl.lit(repeated),
            "No speech was found in": pl.col("speech_s") == 0,
            "A held vowel or repeated syllables count as a reading until they have a `task`": (
                (pl.col("sounds_like") != "reading or free") & pl.coalesce("task", "text_id").is_null()
            ),
            "Clipped": pl.col("clipping") > _AUDIBLE_CLIPPING,
            **{
                f"Channel {number} was taken (--channel chooses another) of": chosen == number
                for number in to_score["channel"].drop_nulls().unique().sort()
            },
        }
        for remark, holds in remarks.items():
            if len(ids := to_score.filter(holds)["recording_id"]):
                self.report.notes.append(f"{remark}: {some(ids)}")
