"""Pitch, voice quality and formants of whole recordings. Each is a kind of its own."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from afdb.acoustics import cepstrum, harmonicity, praat
from afdb.measures import ceiling
from afdb.measures.kinds import NO_AUDIO, Computed, Kind
from afdb.recordings.audio import stored_audio
from afdb.recordings.speech import SetAside, either_voice, set_aside
from afdb.store.snapshot import Snapshot
from afdb.workers import parallel_map

# Praat holds several copies of a recording in double precision.
LONGEST_S = 1800
_PARALLEL_FROM_S = 60

Analyse = Callable[..., praat.Analysis]
# An audio file, its frame count, what is set aside in it, and the analysis's settings.
_Job = tuple[str, int, SetAside, tuple[float, ...]]


def pitch(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    return _computed(snapshot, recordings, "pitch", praat.pitch_and_intensity)


def hnr(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    return _computed(snapshot, recordings, "hnr", harmonicity.hnr)


def perturbation(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    return _computed(snapshot, recordings, "perturbation", praat.perturbation)


def formants(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    return _computed(snapshot, recordings, "formant", praat.formants, "ceiling_hz")


def cpps(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    return _computed(snapshot, recordings, "cpps", cepstrum.cpps)


def _computed(
    snapshot: Snapshot, recordings: pl.DataFrame, name: str, analyse: Analyse, *settings: str
) -> Computed:
    """The rows of `NAME_measures` and `NAME_frames`. The columns in `settings` go to `analyse`."""
    aside = set_aside(snapshot, recordings["recording_id"])
    problems = praat_problems(recordings, aside) | either_voice(snapshot, recordings["recording_id"])
    jobs: dict[str, _Job] = {
        key: (audio_file, frame_count, aside[key], tuple(values))
        for key, audio_file, frame_count, *values in recordings[
            "recording_id", "audio_file", "frame_count", *settings
        ].rows()
        if key not in problems
    }
    work = partial(_analysed, snapshot.root, analyse)
    # Praat is not thread-safe.
    if is_long(recordings):
        analyses = parallel_map(work, list(jobs.values()), description=f"Measuring {name}", processes=True)
    else:
        analyses = (work(job) for job in jobs.values())
    summaries, frames = [], []
    for key, (summary, tracks) in zip(jobs, analyses, strict=True):
        summaries.append({"recording_id": key, **summary})
        rows = pl.DataFrame(tracks, nan_to_null=True).cast(pl.Float32)
        frames.append(rows.with_row_index("frame").with_columns(recording_id=pl.lit(key)))
    if not summaries:
        return Computed({}, problems)
    whole = pl.DataFrame(summaries).fill_nan(None)
    return Computed({f"{name}_measures": [whole], f"{name}_frames": frames}, problems)


def is_long(recordings: pl.DataFrame) -> bool:
    """Whether measuring them takes longer than starting processes."""
    return recordings["duration_s"].sum() > _PARALLEL_FROM_S


def praat_problems(recordings: pl.DataFrame, aside: Mapping[str, SetAside]) -> dict[str, str]:
    """For each recording that Praat cannot analyse, the reason."""
    problems = {}
    for key, file, duration_s, ceiling_hz in recordings[
        "recording_id", "audio_file", "duration_s", "ceiling_hz"
    ].rows():
        if file is None:
            problems[key] = NO_AUDIO
        elif duration_s - aside[key].seconds_before(duration_s) < praat.SHORTEST_S:
            problems[key] = f"it lasts under {praat.SHORTEST_S} s, too short for Praat"
        elif duration_s > LONGEST_S:
            problems[key] = f"it lasts over {LONGEST_S // 60} minutes, afdb's limit for Praat"
        elif ceiling_hz is not None and not ceiling.LOWEST_HZ <= ceiling_hz <= ceiling.HIGHEST_HZ:
            problems[key] = f"its {ceiling.COLUMN} {ceiling.ADVICE}"
    return problems


def _analysed(root: Path, analyse: Analyse, job: _Job) -> praat.Analysis:
    """What is set aside is cut out before the analysis, and is NaN in the tracks."""
    audio_file, frame_count, aside, settings = job
    summary, cut = analyse(*aside.cut_from(stored_audio(root, audio_file)), *settings)
    kept = np.flatnonzero(~aside.mask(frame_count))
    tracks = {name: np.full(frame_count, np.nan) for name in cut}
    for name, values in cut.items():
        tracks[name][kept[: len(values)]] = values[: len(kept)]
    return praat.Analysis(summary, tracks)
