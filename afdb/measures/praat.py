"""Praat's measures and tracks of whole recordings."""

from functools import partial
from pathlib import Path

import polars as pl

from afdb.acoustics.praat import SHORTEST_S, PraatAnalysis, analyse
from afdb.measures.kinds import NO_AUDIO, Computed, Kind
from afdb.recordings.audio import stored_audio
from afdb.store.snapshot import Snapshot
from afdb.workers import parallel_map

# Praat holds several copies of a recording in double precision.
LONGEST_S = 1800
# Less speech than this takes no longer than starting processes.
_PARALLEL_FROM_S = 60

_PROBLEM = (
    pl.when(pl.col("audio_file").is_null())
    .then(pl.lit(NO_AUDIO))
    .when(pl.col("duration_s") < SHORTEST_S)
    .then(pl.lit(f"it lasts under {SHORTEST_S} s, too short for Praat"))
    .when(pl.col("duration_s") > LONGEST_S)
    .then(pl.lit(f"it lasts over {LONGEST_S // 60} minutes, afdb's limit for Praat"))
)


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    recordings = recordings.with_columns(problem=_PROBLEM)
    usable = recordings.filter(pl.col("problem").is_null())
    work, jobs = partial(_analyse, snapshot.root), usable["audio_file", "ceiling_hz"].rows()
    # Praat is not thread-safe.
    is_long = usable["duration_s"].sum() > _PARALLEL_FROM_S
    analyses = parallel_map(work, jobs, description="Praat", processes=True) if is_long else map(work, jobs)
    summaries, frames = [], []
    for analysis, (recording_id, ceiling, frame_count) in zip(
        analyses, usable["recording_id", "ceiling_hz", "frame_count"].rows(), strict=True
    ):
        summaries.append({"recording_id": recording_id, **analysis.summary, "formant_ceiling_hz": ceiling})
        tracks = pl.DataFrame(analysis.tracks, nan_to_null=True).cast(pl.Float32).head(frame_count)
        frames.append(tracks.with_row_index("frame").with_columns(recording_id=pl.lit(recording_id)))
    rows = {"measures": [pl.DataFrame(summaries).fill_nan(None)], "acoustic_frames": frames} if frames else {}
    return Computed(rows, dict(recordings.drop_nulls("problem")["recording_id", "problem"].rows()))


def _analyse(root: Path, job: tuple[str, float]) -> PraatAnalysis:
    audio_file, ceiling_hz = job
    return analyse(*stored_audio(root, audio_file), formant_ceiling_hz=ceiling_hz)
