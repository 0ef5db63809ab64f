"""From a cohort to the classifier's input."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from afdb.alignment.trajectories import aligned_frames
from afdb.analyses.separability.kernel import READ_BY, SpeakerKernel
from afdb.analyses.tracks import Axis, Tracks, acoustic_tracks, feature_tracks, with_audio
from afdb.cohort.members import Cohort
from afdb.errors import AfdbError
from afdb.patterns.search import matches
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at

FEWEST_SPEAKERS = (4, 4)


@dataclass(frozen=True)
class ClassifierInput:
    """`frames` are those of the axis that the tracks and the kernel hold."""

    cohort: Cohort
    axis: Axis
    frames: np.ndarray
    tracks: Tracks
    kernel: SpeakerKernel


def classifier_input(
    snapshot: Snapshot, cohort: Cohort, input: str, features: tuple[str, ...], pattern: str | None
) -> ClassifierInput:
    cohort = with_audio(cohort, input).checked(FEWEST_SPEAKERS)
    axis = Axis.of(snapshot, cohort.text_id)
    # Pauses would bring in the room rather than the speaker.
    frames = np.flatnonzero(axis.speech if pattern is None else _stretches(snapshot, cohort, pattern))
    if input == "trajectories":
        tracks = feature_tracks(snapshot, cohort)
    else:
        tracks = acoustic_tracks(snapshot, cohort, spectrum=True, periodicity=input == "voice")
    tracks.trim_breaks(axis.speech)
    tracks = Tracks(tracks.values.take(frames, axis=1), tracks.channels, tracks.groups).only(features)
    while True:
        values = tracks.values if input == "trajectories" else tracks.balanced()
        kernel = SpeakerKernel(values, cohort.is_patient, cohort.covariates)
        if not len(kernel.frames_used):
            raise AfdbError(f"No part of the text was read by {READ_BY:.0%} of each group")
        absent = np.isnan(values[:, kernel.frames_used, 0]).all(axis=1)
        if not absent.any():
            return ClassifierInput(cohort, axis, frames, tracks, kernel)
        cohort = cohort.without(absent, "read none of the frames that are compared").checked(FEWEST_SPEAKERS)
        tracks = Tracks(tracks.values[~absent], tracks.channels, tracks.groups)


def _stretches(snapshot: Snapshot, cohort: Cohort, pattern: str) -> np.ndarray:
    """The frames at which half as many readers match as the smaller group has, whoever they are."""
    ids = cohort.recording_ids
    found = matches(snapshot, pattern, recording_ids=ids)
    frames = aligned_frames(snapshot, cohort.text_id, ids)
    votes = np.zeros(frames.shape[1], int)
    for recording_id, path in zip(ids, frames, strict=True):
        spans = found.filter(pl.col("recording_id") == recording_id)
        begun, ended = (np.sort(frame_at(spans[edge].to_numpy())) for edge in ("start_s", "end_s"))
        votes += begun.searchsorted(path, "right") > ended.searchsorted(path, "right")
    needed = max(2, min(cohort.is_patient.sum(), cohort.is_control.sum()) // 2)
    if not (votes >= needed).any():
        raise AfdbError(f"The pattern {pattern} has no match at any one place in {needed} or more recordings")
    return votes >= needed
