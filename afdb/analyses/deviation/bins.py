"""The bins of time in which recordings are compared: about 50 ms within one phone of one word."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from afdb.analyses.tracks import Axis
from afdb.articulation.features import GROUP_COLUMNS

# A mean over this many frames forgives the alignment's jitter, yet keeps the phones apart.
_BIN_FRAMES = 5
# Vowels this near to a nasal are nasalised in healthy speech too.
_NASAL_REACH_FRAMES = 8

_CLASSES = {
    "plosive": "manner_stop",
    "fricative": "manner_fric",
    "nasal": "manner_nasal",
    "approximant": "manner_approx",
    "vowel": "manner_vowel",
    "labial": "place_labial",
    "alveolar": "place_alveol",
    "velar": "place_velar",
}


@dataclass(frozen=True)
class TimeBins:
    """A bin covers `frames[starts[i] : starts[i + 1]]` of the axis."""

    axis: Axis
    frames: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, axis: Axis, usable: np.ndarray) -> Self:
        frames = np.flatnonzero(usable)
        kinds = np.column_stack(
            [
                frames - np.arange(len(frames)),
                axis.position[frames],
                axis.features[frames, GROUP_COLUMNS["manner"]],
                axis.features[frames, GROUP_COLUMNS["place"]],
            ]
        )
        edges = np.r_[0, np.flatnonzero(np.diff(kinds, axis=0).any(axis=1)) + 1, len(frames)]
        starts = [
            np.linspace(first, end, max(1, round((end - first) / _BIN_FRAMES)), endpoint=False).astype(int)
            for first, end in pairwise(edges)
        ]
        return cls(axis, frames, np.concatenate(starts))

    @property
    def lengths(self) -> np.ndarray:
        """In frames."""
        return np.diff(self.starts, append=len(self.frames))

    def means(self, track: np.ndarray) -> np.ndarray:
        """(frames, channels) as (bins, channels); NaN if any frame is unread."""
        return np.add.reduceat(track[self.frames], self.starts) / self.lengths[:, None]

    def where(self, frames: np.ndarray) -> np.ndarray:
        """The bins that lie wholly within some frames of the axis."""
        return np.logical_and.reduceat(frames[self.frames], self.starts)

    def words(self) -> dict[int, np.ndarray]:
        positions = self.axis.position[self.frames[self.starts]]
        return {int(position): positions == position for position in np.unique(positions) if position >= 0}

    def phone_classes(self) -> dict[str, np.ndarray]:
        classes = {name: self.where(self.axis.has(feature)) for name, feature in _CLASSES.items()}
        return {name: bins for name, bins in classes.items() if bins.any()}

    def oral_vowels(self) -> np.ndarray:
        nasal = np.pad(self.axis.has("manner_nasal"), _NASAL_REACH_FRAMES)
        near = np.lib.stride_tricks.sliding_window_view(nasal, 2 * _NASAL_REACH_FRAMES + 1).any(axis=1)
        return self.where(self.axis.has("manner_vowel") & ~near)
