"""Articulatory-feature scores in the form in which DTW compares them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from afdb.articulation.features import COLUMN, PRESENT

# Vectors much shorter than usual say little, and are not blown up to full length.
_SHORTEST = 0.7


@dataclass(frozen=True)
class Track:
    """`vectors` are the scores' square roots, less their mean over the speech, at length 1.

    Taking the mean off removes what a voice or a microphone adds to every frame, and makes the similarity
    of unrelated frames 0. `sound` runs from 0 in a clear pause to 1 in clear speech. `hidden` is 1 where the
    recording is set aside: anything may have been said there, or nothing.
    """

    vectors: np.ndarray
    sound: np.ndarray
    hidden: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, set_aside: np.ndarray | None = None) -> "Track":
        hidden = np.zeros(len(scores), np.float32) if set_aside is None else set_aside.astype(np.float32)
        sound = np.clip(0.5 + 2 * (PRESENT - scores[:, COLUMN["manner_null"]]), 0, 1).astype(np.float32)
        sound *= 1 - hidden
        roots = np.sqrt(scores, dtype=np.float32)
        roots -= sound @ roots / max(float(sound.sum()), 1e-6)
        roots[hidden > 0] = 0
        return cls(_unit(roots, sound), sound, hidden)

    def __len__(self) -> int:
        return len(self.sound)

    def __getitem__(self, frames: slice | np.ndarray) -> "Track":
        return Track(self.vectors[frames], self.sound[frames], self.hidden[frames])

    @property
    def speech(self) -> np.ndarray:
        return self.sound > 0.5

    @cached_property
    def _balance(self) -> np.ndarray:
        spoken = self.vectors * np.sqrt(self.sound)[:, None]
        variances, directions = np.linalg.eigh(spoken.T @ spoken / max(float(self.sound.sum()), 1))
        # Directions that hardly vary are noise, so the mean variance is added to each.
        return directions / np.sqrt(variances + 1 / len(variances))

    def balanced(self, reference: "Track") -> "Track":
        """The vectors with the directions in which the reference varies weighted more evenly.

        Five of the six feature groups repeat whether a sound is a vowel, which drowns finer differences.
        """
        return Track(_unit(self.vectors @ reference._balance, self.sound), self.sound, self.hidden)

    def pooled(self, size: float) -> tuple["Track", np.ndarray]:
        """The means of about `size` frames each, and the edges of those pools."""
        count = int(np.clip(round(len(self) / size), 1, len(self)))
        edges = np.arange(count + 1) * len(self) // count
        sizes = np.diff(edges).astype(np.float32)
        sound, hidden = (np.add.reduceat(each, edges[:-1]) / sizes for each in (self.sound, self.hidden))
        vectors = np.add.reduceat(self.vectors, edges[:-1]) / sizes[:, None]
        return Track(_unit(vectors, sound), sound, hidden), edges


def _unit(vectors: np.ndarray, sound: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    usual = float(sound @ lengths) / max(float(sound.sum()), 1e-6)
    return vectors / np.maximum(lengths, _SHORTEST * usual + 1e-6)[:, None]


def moving_mean(values: np.ndarray, reach: int) -> np.ndarray:
    """The mean over `reach` values on each side, or as many as there are."""
    sums = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    index = np.arange(len(values))
    first, last = np.maximum(index - reach, 0), np.minimum(index + reach + 1, len(values))
    return (sums[last] - sums[first]) / (last - first)
