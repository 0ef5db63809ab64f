"""The work for one text or one recording. It needs no corpus, so it can run on another machine."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from afdb.alignment.reference.building import Reference, build_reference
from afdb.alignment.text.timing import TextAlignment, align_text
from afdb.alignment.warping.assessment import NO_SPEECH, Assessment, align_recording
from afdb.alignment.warping.paths import Anchor
from afdb.alignment.warping.tracks import Track
from afdb.articulation.estimator import Estimator
from afdb.articulation.pronunciation import Word
from afdb.recordings.stored import Weights, stored_audio
from afdb.timebase import seconds_at

# Long audio is read two minutes at a time, with more context than an estimator uses.
_PIECE_FRAMES, _OVERLAP_FRAMES = 12_000, 100
# Each recording of over 20 minutes takes hundreds of megabytes.
_LONG_FRAMES = 120_000
_ONE_AT_A_TIME = Lock()


class Spoken(NamedTuple):
    """A recording's stored audio and its text's words. `content` is the file, for a worker that lacks it."""

    words: Sequence[Word]
    root: Path
    audio_file: str
    content: bytes | None


@dataclass(frozen=True)
class RecordingJob:
    """`reference` is None for a text in whose recordings nobody speaks."""

    recording_id: str
    scores: np.ndarray = field(repr=False)
    reference: Track | None = field(repr=False)
    anchors: Sequence[Anchor]
    spoken: Spoken | None = field(repr=False)


class ReferenceJob(NamedTuple):
    """The scores of a text's readings, and the index of the one to start from, if the user chose it."""

    readings: Sequence[np.ndarray]
    start: int | None


class Aligned(NamedTuple):
    """A recording's path through its reference, and its words and phones if the text gives them."""

    recording_id: str
    path: Assessment
    text: TextAlignment | None = None


def reference_job(job: ReferenceJob) -> Reference:
    return build_reference(*job)


def recording_job(weights: Weights | None, job: RecordingJob) -> Aligned:
    if job.reference is None:
        return Aligned(job.recording_id, Assessment(NO_SPEECH))
    with _ONE_AT_A_TIME if len(job.scores) > _LONG_FRAMES else nullcontext():
        path = align_recording(Track.of(job.scores), job.reference, job.anchors)
        if path.reason is not None or job.spoken is None or weights is None:
            return Aligned(job.recording_id, path)
        estimator = weights.on_worker()
        log_posteriors = _log_posteriors(estimator, job.spoken, len(job.scores))
        return Aligned(job.recording_id, path, align_text(log_posteriors, estimator.phones, job.spoken.words))


def _log_posteriors(estimator: Estimator, spoken: Spoken, frames: int) -> np.ndarray:
    log_posteriors = np.empty((frames, len(estimator.phones)), dtype=np.float32)
    edges = np.linspace(0, frames, -(-frames // _PIECE_FRAMES) + 1).astype(int).tolist()
    for first, last in pairwise(edges):
        before = min(first, _OVERLAP_FRAMES)
        times = seconds_at(first - before), seconds_at(last + _OVERLAP_FRAMES)
        audio = stored_audio(spoken.root, spoken.audio_file, *times, content=spoken.content)
        log_posteriors[first:last] = estimator.outputs(*audio)[1][before : before + last - first]
    return log_posteriors
