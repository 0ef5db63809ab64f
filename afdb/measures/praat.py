"""Praat's measures and tracks of whole recordings."""

from pathlib import Path

import joblib
import polars as pl

from afdb.acoustics.praat import SHORTEST_S, PraatAnalysis, analyse
from afdb.measures.kinds import NO_AUDIO, Computed, Kind
from afdb.progress import track
from afdb.recordings.stored import stored_audio
from afdb.store.snapshot import Snapshot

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
    # Praat is not thread-safe, so it runs in processes. Unlike Python's own, joblib's work from any script;
    # without `max_nbytes` they write nothing to the temp folder.
    processes = -1 if usable["duration_s"].sum() > _PARALLEL_FROM_S else 1
    analyses = joblib.Parallel(processes, return_as="generator", max_nbytes=None)(
        joblib.delayed(_analyse)(snapshot.root, *row) for row in usable["audio_file", "ceiling_hz"].rows()
    )
    summaries, frames = [], []
    for analysis, (recording_id, ceiling, frame_count) in zip(
        track(analyses, "Praat", usable.height), usable["recording_id", "ceiling_hz", "frame_count"].rows(),
        strict=True,
    ):  # fmt: skip
        summaries.append({"recording_id": recording_id, **analysis.summary, "formant_ceiling_hz": ceiling})
        tracks = pl.DataFrame(analysis.tracks, nan_to_null=True).cast(pl.Float32).head(frame_count)
        frames.append(tracks.with_row_index("frame").with_columns(recording_id=pl.lit(recording_id)))
    rows = {"measures": [pl.DataFrame(summaries).fill_nan(None)], "acoustic_frames": frames} if frames else {}
    return Computed(rows, dict(recordings.drop_nulls("problem")["recording_id", "problem"].rows()))


def _analyse(root: Path, audio_file: str, ceiling_hz: float) -> PraatAnalysis:
    return analyse(*stored_audio(root, audio_file), formant_ceiling_hz=ceiling_hz)
