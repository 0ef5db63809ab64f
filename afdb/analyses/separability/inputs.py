"""From a cohort to the classifier's input."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import polars as pl

from afdb.alignment.trajectories import aligned_frames
from afdb.analyses.options import TrackParameters
from afdb.analyses.separability.kernel import READ_BY, SpeakerKernel
from afdb.analyses.tracks import (
    PHONE_FLOOR,
    PHONES,
    Axis,
    Tracks,
    acoustic_source,
    aligned_tracks,
    estimator_source,
    neural_source,
    standardised,
    with_audio,
)
from afdb.cohort.members import Cohort
from afdb.errors import AfdbError
from afdb.patterns.search import matches
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at

FEWEST_SPEAKERS = (4, 4)
# Inputs with many channels take every so many frames, which keeps their memory near the others'.
_FRAME_STEPS = {"articulation": 3, "neural": 4}
_FEATURE_FLOOR = 1 / 256


@dataclass(frozen=True, kw_only=True)
class InputParameters(TrackParameters):
    input: Annotated[
        Literal["articulation", "trajectories", "neural", "mfcc", "voice"],
        "The features with the phone posteriors, the features alone as in the paper, a pretrained encoder, "
        "MFCCs, or MFCCs with periodicity, which suits voice disorders.",
    ] = "articulation"
    pattern: Annotated[str | None, "Use only the stretches of the text where this pattern matches."] = None


@dataclass(frozen=True)
class ClassifierInput:
    """`frames` are those of the axis that the tracks and the kernel hold."""

    cohort: Cohort
    axis: Axis
    frames: np.ndarray
    tracks: Tracks
    kernel: SpeakerKernel


def classifier_input(snapshot: Snapshot, cohort: Cohort, parameters: InputParameters) -> ClassifierInput:
    input, pattern = parameters.input, parameters.pattern
    cohort = with_audio(cohort, input).checked(FEWEST_SPEAKERS)
    axis = Axis.of(snapshot, cohort.text_id)
    # Pauses would bring in the room rather than the speaker.
    frames = np.flatnonzero(axis.speech if pattern is None else _stretches(snapshot, cohort, pattern))
    frames = frames[:: _FRAME_STEPS.get(input, 1)]

    def kept(track: np.ndarray) -> np.ndarray:
        return (standardised(track, axis) if input == "neural" else track)[frames]

    if input == "neural":
        source = neural_source(snapshot, cohort, parameters.encoder)
    elif input in ("mfcc", "voice"):
        source = acoustic_source(snapshot, cohort, spectrum=True, periodicity=input == "voice")
    else:
        source = estimator_source(snapshot, cohort, phones=input == "articulation")
    tracks = aligned_tracks(snapshot, cohort, axis, source, kept).only(parameters.features)
    while True:
        kernel = SpeakerKernel(_scaled(tracks, input), cohort.is_patient, cohort.covariates)
        if not len(kernel.frames_used):
            raise AfdbError(f"No part of the text was read by {READ_BY:.0%} of each group")
        absent = np.isnan(tracks.values[:, kernel.frames_used, 0]).all(axis=1)
        if not absent.any():
            return ClassifierInput(cohort, axis, frames, tracks, kernel)
        cohort = cohort.without(absent, "read none of the frames that are compared").checked(FEWEST_SPEAKERS)
        tracks = replace(tracks, values=tracks.values[~absent])


def _scaled(tracks: Tracks, input: str) -> np.ndarray:
    """The values as the classifier gets them. Roles play no part."""
    if input == "articulation":
        floors = np.where(np.equal(tracks.groups, PHONES), PHONE_FLOOR, _FEATURE_FLOOR)
        return np.log(tracks.values + floors.astype(np.float32))
    if input in ("trajectories", "neural"):
        return tracks.values
    # A group's channels vary alike between speakers, as do the groups.
    values = tracks.values.copy()
    for channel, group in enumerate(tracks.groups):
        if (variance := np.ma.masked_invalid(values[:, :, channel]).var(axis=0).mean()) > 0:
            values[:, :, channel] /= np.sqrt(variance * tracks.groups.count(group))
    return values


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
