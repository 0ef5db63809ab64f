"""How far each recording is from the controls at each place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# With fewer, a left-out control would leave no spread to compare with.
FEWEST_READERS = 3
# Differences this small count for little, even where all controls agree.
_LEAST_VARIANCE = 0.03**2
_LEAST_SHORTFALL = 0.01


@dataclass(frozen=True)
class Readings:
    """`values` are (recordings, places, channels), zero where `read` (recordings, places) is false.

    `pooling` (channels, groups) averages each group's channels. With `shortfall`, the values already say
    how far a place falls short of the ideal, and are not compared with the controls' mean.
    """

    values: np.ndarray
    read: np.ndarray
    lengths: np.ndarray
    pooling: np.ndarray
    shortfall: bool

    @cached_property
    def overall(self) -> np.ndarray:
        """Pooling into one group, to which all groups add equally."""
        return self.pooling.mean(axis=1, keepdims=True)

    def of(self, rows: np.ndarray) -> "Readings":
        return Readings(self.values[rows], self.read[rows], self.lengths, self.pooling, self.shortfall)

    def weights(self, is_control: np.ndarray) -> np.ndarray:
        """(recordings, places): the frames in each place that the recording and enough controls have read."""
        normed = self.read[is_control].sum(axis=0) >= FEWEST_READERS
        return self.read * (self.lengths * normed).astype(float)

    def distances(self, is_control: np.ndarray, pooling: np.ndarray) -> np.ndarray:
        """(recordings, places, groups): squared distance from the controls' mean, over their variance.

        A control is compared with the other controls. Anyone else is compared with each of those same
        sets and takes the mean: a larger set would put them nearer than a control, however healthy.
        """
        if self.shortfall:
            # The geometric mean lets channels of different size count alike.
            return np.exp(np.log(self.values + _LEAST_SHORTFALL) @ pooling)
        read = self.read[is_control][:, :, None].astype(float)
        normed = read.sum(axis=0) >= FEWEST_READERS
        count = np.maximum(read.sum(axis=0), FEWEST_READERS)
        offsets = self.values - self.values[is_control].sum(axis=0) / count
        own = offsets[is_control] * (read * normed)
        squares = own * own
        # Without each control in turn: the variance at each place, drawn halfway to that of all places.
        variance = (squares.sum(axis=0) - squares * (count / (count - 1))) / (count - 1 - read)
        pooled = self.lengths * normed[:, 0]
        variance += (pooled / max(pooled.sum(), 1) @ variance)[:, None] + 2 * _LEAST_VARIANCE
        precision = 2 * read / variance
        squares *= precision
        # Leaving a control out moves the mean by their offset / (count - 1), so the mean over all
        # such sets is one quadratic in a recording's offset.
        linear = 2 * np.einsum("spc,spc->pc", precision, own) / (count * (count - 1))
        constant = squares.sum(axis=0) / (count * (count - 1) ** 2)
        offsets *= offsets * (precision.sum(axis=0) / count) + linear
        distances = offsets @ pooling + constant @ pooling
        distances[is_control] = squares @ pooling * (count / (count - 1)) ** 2
        return distances
