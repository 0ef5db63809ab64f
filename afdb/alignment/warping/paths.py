"""A warping path, and what can be read from it."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from afdb.alignment.warping.dtw import BOTH, EXTRA, LONGER, NO_PAUSE, PAUSE, SHORTER, UNREAD
from afdb.alignment.warping.tracks import Track

_USES_FRAME = np.isin(np.arange(7), (BOTH, LONGER, PAUSE, EXTRA))
_USES_REFERENCE = np.isin(np.arange(7), (BOTH, SHORTER, NO_PAUSE, UNREAD))


class Anchor(NamedTuple):
    """A frame and the reference frame that a path must join it to."""

    frame: int
    reference_frame: int


class WarpPath:
    """Steps from the start of a recording and a reference to the end of both.

    `rows` and `columns` count the frames of each that are used before every step, and after the last.
    """

    def __init__(self, steps: np.ndarray) -> None:
        self.steps = steps
        self.uses_frame = _USES_FRAME[steps]
        self.uses_reference = _USES_REFERENCE[steps]
        self.rows = np.concatenate([[0], np.cumsum(self.uses_frame)])
        self.columns = np.concatenate([[0], np.cumsum(self.uses_reference)])
        self.matching = steps <= SHORTER

    @classmethod
    def joined(cls, pieces: Iterable[np.ndarray]) -> "WarpPath":
        return cls(np.concatenate(list(pieces)).astype(np.uint8))

    @cached_property
    def frames(self) -> np.ndarray:
        """The recording's frame at each step."""
        return np.maximum(self.rows[1:] - 1, 0)

    @cached_property
    def reference_frames(self) -> np.ndarray:
        return np.maximum(self.columns[1:] - 1, 0)

    @property
    def extra(self) -> np.ndarray:
        """For each frame, whether it is no part of the text."""
        return self.steps[self.uses_frame] == EXTRA

    @property
    def read(self) -> np.ndarray:
        """For each reference frame, whether the speaker read it."""
        return self.steps[self.uses_reference] != UNREAD

    def median_frames(self) -> np.ndarray:
        """For each reference frame, the median of the frames that it is matched with; -1 where unread."""
        cells = self.matching | (self.steps == NO_PAUSE)
        counts = np.bincount(self.reference_frames[cells], minlength=self.columns[-1])
        middle = np.cumsum(counts) - 1 - counts // 2
        frames = np.append(self.frames[cells], -1)
        return frames[np.where(self.read, middle, -1)].astype(np.int32)

    def similarity(self, recording: Track, reference: Track) -> tuple[np.ndarray, np.ndarray]:
        """For each step, the similarity of its two frames, and its weight: 0 unless it matches speech."""
        frames, columns = self.frames, self.reference_frames
        similarity = np.einsum("ij,ij->i", recording.vectors[frames], reference.vectors[columns])
        weight = recording.sound[frames] * self.uses_frame + reference.sound[columns] * self.uses_reference
        return similarity, weight * self.matching * (1 - recording.hidden[frames])

    def quality(self, recording: Track, reference: Track) -> float:
        """The mean similarity of the matched speech: 1 for equal frames, 0 for unrelated ones."""
        similarity, weight = self.similarity(recording, reference)
        return float(similarity @ weight / max(weight.sum(), 1e-6))

    def tempo(self, recording: Track, reference: Track) -> float:
        """The time that the matched speech takes, over its time in the reference."""
        heard = self.matching & (recording.hidden[self.frames] < 0.5)
        spent = recording.sound[self.frames[heard & self.uses_frame]].sum()
        spent_in_reference = reference.sound[self.reference_frames[heard & self.uses_reference]].sum()
        return float((spent + 1) / (spent_in_reference + 1))
