"""Places on a text's axis at which the controls match a pattern."""

from typing import NamedTuple

import numpy as np

# Matches whose anchors are this many reference frames from a place are at that place.
TOLERANCE = 4
# A place counts if this share of the voters who read it match there.
MAJORITY = 0.5


class Places(NamedTuple):
    """`spans` has each place's start, anchor and end in reference frames; `share`, its votes."""

    spans: np.ndarray
    share: np.ndarray

    @property
    def used(self) -> np.ndarray:
        return self.share >= MAJORITY - 1e-9


class Ballot:
    """The voters' matches, gathered at the reference frames where most of them lie.

    `matches` has each recording's (matches, 3) spans in reference frames, `read` is (recordings, reference
    frames), and `speakers` names each recording's speaker. A speaker has one vote, however many recordings.
    """

    def __init__(self, matches: list[np.ndarray], read: np.ndarray, speakers: np.ndarray) -> None:
        self._speakers = speakers
        self.centres = _centres(np.concatenate([spans[:, 1] for spans in matches]), read.shape[1])
        self._spans = np.full((len(matches), len(self.centres), 3), np.nan)
        for row, spans in enumerate(matches):
            index = nearest(spans[:, 1], self.centres)
            self._spans[row, index >= 0] = spans[index[index >= 0]]
        _, speaker_of, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        self._voted = np.isfinite(self._spans[:, :, 1])
        self._weights = (read[:, self.centres] | self._voted) / counts[speaker_of, None]
        self._totals = self._tally(np.ones(len(speakers), dtype=bool))

    def places(self, without: str) -> Places:
        """The candidate places, leaving one speaker's votes out."""
        read, votes, sums = (
            total - left_out
            for total, left_out in zip(self._totals, self._tally(self._speakers == without), strict=True)
        )
        spans = np.where(
            votes[:, None] > 1e-9, sums / np.maximum(votes, 1e-9)[:, None], self.centres[:, None]
        )
        return Places(np.floor(spans + 0.5 + 1e-6).astype(np.int64), votes / np.maximum(read, 1e-3))

    def _tally(self, voters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights = self._weights[voters]
        sums = np.nansum(self._spans[voters] * weights[:, :, None], axis=0)
        return weights.sum(axis=0), (weights * self._voted[voters]).sum(axis=0), sums


def nearest(anchors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each centre, the index of the nearest of the rising anchors within the tolerance, or -1."""
    if not len(anchors):
        return np.full(len(centres), -1)
    after = np.minimum(np.searchsorted(anchors, centres), len(anchors) - 1)
    before = np.maximum(after - 1, 0)
    index = np.where(abs(anchors[before] - centres) <= abs(anchors[after] - centres), before, after)
    return np.where(abs(anchors[index] - centres) <= TOLERANCE, index, -1)


def _centres(anchors: np.ndarray, length: int) -> np.ndarray:
    """The peaks of the anchors' density, far enough apart for no match to belong to two."""
    kernel = TOLERANCE + 1 - abs(np.arange(-TOLERANCE, TOLERANCE + 1))
    counts = np.bincount(anchors, minlength=length)
    density = np.convolve(counts, kernel)[TOLERANCE : TOLERANCE + length]
    free = np.convolve(counts, np.ones(3))[1 : length + 1] > 0
    centres = []
    for frame in np.argsort(-density, kind="stable")[: np.count_nonzero(density)]:
        if free[frame]:
            centres.append(frame)
            free[max(frame - 2 * TOLERANCE, 0) : frame + 2 * TOLERANCE + 1] = False
    return np.sort(np.array(centres, dtype=np.int64))
