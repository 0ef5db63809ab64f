"""How far each recording is from the controls at each bin, and which controls are no norm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

# With fewer, a left-out control would leave no spread to compare with.
FEWEST_READERS = 3
# Distances this small count alike, so that a sound which everybody gets right cannot weigh without limit.
_FLOOR, _SHORTFALL_FLOOR = 0.02, 0.01
# Strict, since healthy scores have a longer tail than the test assumes. At most a fifth can be outliers.
_OUTLIER_ALPHA, _MOST_OUTLIERS = 0.0005, 0.2
_RAISED_SPREADS = 3
# With few controls that test would keep a patient among them. So this many SDs from six others is enough.
_SURELY_OUTLYING, _ENOUGH_OTHERS = 6, 6


class Degraded(NamedTuple):
    """`which` recordings share a degradation, and the `values` once they and the controls have it."""

    which: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Readings:
    """`values` are (recordings, bins, channels), zero where `read` (recordings, bins) is false.

    They are vectors of about unit length, so half their squared distance is their cosine distance. With
    `shortfall` they say instead how far a bin falls short of the ideal, from 0 to 1. `lengths` are the
    bins' frames, and `classes` (bins, phone classes) says which sounds they hold. `degraded` has an entry
    for each way in which only some were recorded badly.
    """

    values: np.ndarray
    read: np.ndarray
    lengths: np.ndarray
    classes: np.ndarray
    shortfall: bool = False
    degraded: tuple[Degraded, ...] = ()

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Readings":
        """With the `change` of all values."""
        degraded = tuple(Degraded(which, change(values)) for which, values in self.degraded)
        return replace(self, values=change(self.values), degraded=degraded)

    def of(self, rows: np.ndarray) -> "Readings":
        degraded = tuple(Degraded(which[rows], values[rows]) for which, values in self.degraded)
        return replace(self, values=self.values[rows], read=self.read[rows], degraded=degraded)

    def within(self, read: np.ndarray) -> "Readings":
        return replace(self.changed(lambda values: values * read[:, :, None]), read=read)

    def alike(self, in_norm: np.ndarray) -> np.ndarray:
        """The values without what the degradations add."""
        return self.evened_out([self.values, *(values for _, values in self.degraded)], in_norm)

    def weights(self, in_norm: np.ndarray) -> np.ndarray:
        """(recordings, bins): the frames in each bin that the recording and enough controls have read."""
        return self.read * (self.read[in_norm].sum(axis=0) >= FEWEST_READERS) * self.lengths.astype(float)

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.vecdot(self.values, self.values)

    @cached_property
    def _versions(self) -> list["Readings"]:
        return [replace(self, values=values, degraded=()) for _, values in self.degraded]

    def distances(self, in_norm: np.ndarray) -> np.ndarray:
        """(recordings, bins): the log of the mean cosine distance to the controls who read the bin.

        A degraded recording meets controls who are degraded alike, and counts by how far it exceeds their
        own distances.
        """
        if not self.degraded:
            return self._distances(in_norm)
        controls = self._usual(in_norm)[1]
        # The other controls would lift everybody's distances, so they only stand in where these are too few.
        enough = self.read[controls].sum(axis=0) >= FEWEST_READERS
        versions = [
            np.where(enough, each._distances(controls), 0 if enough.all() else each._distances(in_norm))
            for each in (self, *self._versions)
        ]
        return self.evened_out(versions, in_norm)

    def _usual(self, in_norm: np.ndarray) -> tuple[int, np.ndarray]:
        """The number of the version that most of the norm has, 0 being as recorded; and who of it has it."""
        kinds = np.array([which for which, _ in self.degraded])
        kinds = np.vstack([~kinds.any(axis=0), kinds]) & in_norm
        usual = int(kinds.sum(axis=1).argmax())
        return usual, kinds[usual]

    def evened_out(self, versions: Sequence[np.ndarray], in_norm: np.ndarray) -> np.ndarray:
        """Each recording's values in its own version, less what that version adds to the usual controls'.

        `versions` are (recordings, bins, ...): as recorded, and then in each degradation.
        """
        if not self.degraded:
            return versions[0]
        usual, controls = self._usual(in_norm)
        values = versions[usual].copy()
        for (which, _), own in zip(self.degraded, versions[1:], strict=True):
            added = mean_of_readers(own[controls] - versions[usual][controls], self.read[controls])
            values[which] = own[which] - added
        return values

    def _distances(self, in_norm: np.ndarray) -> np.ndarray:
        """A control meets one control fewer, so everybody else does too: the bins leave them out in turn."""
        if self.shortfall:
            return np.log(self.values + _SHORTFALL_FLOOR).mean(axis=2)
        rows, bins = np.flatnonzero(in_norm), np.arange(len(self.lengths))
        read = self.read[rows]
        count = np.maximum(read.sum(axis=0), FEWEST_READERS)
        turn = rows[(read.cumsum(axis=0) > bins % count).argmax(axis=0)]
        controls = self.values[rows]
        total, squares = controls.sum(axis=0), self._squares[rows].sum(axis=0)
        sums = (count - 1) * self._squares + (squares - self._squares[turn, bins])
        sums -= 2 * np.vecdot(self.values, total - self.values[turn, bins])
        sums[rows] = count * self._squares[rows] + squares - 2 * np.vecdot(controls, total)
        logs = np.log(np.maximum(sums, 0) / (2 * count - 2) + _FLOOR)
        # A control who lies far out also lifts the others' distances, which narrows their spread this much.
        mean = (logs[rows] * read).sum(axis=0) / count
        logs[rows] = mean + (logs[rows] - mean) * (count - 1) / (count - 2)
        return logs

    def outlying(self, distances: np.ndarray, is_control: np.ndarray) -> np.ndarray:
        """Which recordings are controls far beyond the others, overall or in one class of sounds."""
        weights, own = self.weights(is_control)[is_control], distances[is_control]
        typical = mean_of_readers(own, weights > 0)
        parts = np.column_stack([np.ones(len(typical)), self.classes])
        with np.errstate(divide="ignore", invalid="ignore"):
            means = ((own - typical) * weights) @ parts / (weights @ parts)
        overall, *by_class = means.T
        # Healthy readers have an odd sound too, so one class counts only if it shows in the whole.
        middle, low = np.nanquantile(overall, [0.5, 0.16]) if np.isfinite(overall).any() else (0, 0)
        raised = overall > middle + _RAISED_SPREADS * (middle - low)
        found = np.zeros(len(is_control), bool)
        found[is_control] = high_outliers(overall, surely=_SURELY_OUTLYING)
        for part in by_class:
            found[is_control] |= raised & high_outliers(part, _OUTLIER_ALPHA / len(by_class))
        return found if found.sum() <= _MOST_OUTLIERS * is_control.sum() else np.zeros_like(found)


def mean_of_readers(distances: np.ndarray, read: np.ndarray) -> np.ndarray:
    """Each bin's mean over the recordings that have read it; zero if none has."""
    read = read.reshape(read.shape + (1,) * (distances.ndim - 2))
    return (distances * read).sum(axis=0) / np.maximum(read.sum(axis=0), 1)


def high_outliers(values: np.ndarray, alpha: float = _OUTLIER_ALPHA, surely: float = np.inf) -> np.ndarray:
    """Rosner's test for the largest values, in which one outlier cannot hide another. NaN is no outlier."""
    ordered = np.sort(values[np.isfinite(values)])
    for rest in range(len(ordered) - int(_MOST_OUTLIERS * len(ordered)), len(ordered)):
        spread = ordered[:rest].std(ddof=1)
        limit = -special.stdtrit(rest - 1, alpha / (rest + 1)) * np.sqrt(1 + 1 / rest)
        limit = min(limit, surely) if rest >= _ENOUGH_OTHERS else limit
        if spread > 0 and ordered[rest] - ordered[:rest].mean() > limit * spread:
            return values >= ordered[rest]
    return np.zeros(len(values), bool)
