"""`import frames`: another estimator's scores, compared with the corpus."""

from dataclasses import dataclass

import polars as pl

from afdb.ingest.report import Report
from afdb.ingest.sheets.references import without_forgotten
from afdb.ingest.tables.frame_files import FrameFiles
from afdb.ingest.tables.recordings import (
    IMPORTED,
    RecordingChanges,
    check_estimator,
    described_rows,
    plan_recordings,
    with_defaults,
)
from afdb.ingest.tables.speakers import SpeakerChanges, plan_speakers, refuse_unlisted
from afdb.recordings.scores import append_scores
from afdb.store.commit import Commit
from afdb.store.snapshot import Snapshot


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
