"""How far each recording is from the controls at each bin."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

# With fewer, a left-out control would leave no spread to compare with.
FEWEST_READERS = 3
# Differences this small count for little, even where all controls agree.
_LEAST_VARIANCE = 0.03**2
_LEAST_SHORTFALL = 0.01


@dataclass(frozen=True)
class Readings:
    """`values` are (recordings, bins, channels), zero where `read` (recordings, bins) is false.

    `pooling` (channels, groups) averages each group's channels. With `shortfall`, the values already say
    how far a bin falls short of the ideal, and are not compared with the controls' mean.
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
        """(recordings, bins): the frames in each bin that the recording and enough controls have read."""
        return self.read * self._normed_lengths(is_control).astype(float)

    def _normed_lengths(self, is_control: np.ndarray) -> np.ndarray:
        """Each bin's frames, or zero where too few controls have read it."""
        return self.lengths * (self.read[is_control].sum(axis=0) >= FEWEST_READERS)

    def distances(self, is_control: np.ndarray, pooling: np.ndarray) -> np.ndarray:
        """(recordings, bins, groups): squared distance from the controls' mean, over their variance.

        A control is compared with the other controls. Anyone else is compared with each of those same
        sets and takes the mean: a larger set would put them nearer than a control, however healthy.
        """
        if self.shortfall:
            # The geometric mean lets channels of different size count alike.
            return np.exp(np.log(self.values + _LEAST_SHORTFALL) @ pooling)
        controls, weights = np.flatnonzero(is_control), self._normed_lengths(is_control)
        distances = np.zeros((*self.read.shape, pooling.shape[1]))
        values, groups = np.ascontiguousarray(self.values, float), np.ascontiguousarray(pooling.T, float)
        _distances(values, self.read, controls, weights / max(weights.sum(), 1), groups, distances)
        return distances


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _norm(values, read, controls, time_bin, mean, variances):  # type: ignore[no-untyped-def]
    """Fill in the controls' mean at a bin, and their variance without each in turn. Return the readers."""
    count, squares = 0, np.zeros(len(mean))
    mean[:] = 0
    for row in controls:
        count += read[row, time_bin]
        for channel, value in enumerate(values[row, time_bin]):
            mean[channel] += value
            squares[channel] += value * value
    mean /= count
    squares -= count * mean * mean
    for at, row in enumerate(controls):
        removed, freedom = read[row, time_bin] * count / (count - 1), count - 1 - read[row, time_bin]
        for channel, value in enumerate(values[row, time_bin]):
            variances[at, channel] = (squares[channel] - removed * (value - mean[channel]) ** 2) / freedom
    return count


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _distances(values, read, controls, weights, groups, distances):  # type: ignore[no-untyped-def]
    """`weights` are the bins' shares in the pooled variance, and zero where there is no norm."""
    channels = values.shape[2]
    mean, variances = np.empty(channels), np.empty((len(controls), channels))
    pooled, terms = np.full(variances.shape, 2 * _LEAST_VARIANCE), np.empty((len(values), channels))
    for time_bin in np.flatnonzero(weights):
        _norm(values, read, controls, time_bin, mean, variances)
        pooled += weights[time_bin] * variances
    for time_bin in np.flatnonzero(weights):
        count = _norm(values, read, controls, time_bin, mean, variances)
        # Each variance is drawn halfway to that of all bins. Leaving a control out moves the mean by their
        # offset / (count - 1), so the mean over all such sets is one quadratic in a recording's offset.
        square, linear, constant = np.zeros(channels), np.zeros(channels), np.zeros(channels)
        precisions = 2 / (variances + pooled)
        for at, row in enumerate(controls):
            for channel, value in enumerate(values[row, time_bin]):
                share = read[row, time_bin] * precisions[at, channel] / count
                shift = (value - mean[channel]) / (count - 1)
                square[channel] += share
                linear[channel] += 2 * share * shift
                constant[channel] += share * shift * shift
        for row in range(len(values)):
            for channel in range(channels):
                offset = values[row, time_bin, channel] - mean[channel]
                slope = square[channel] * offset + linear[channel]
                terms[row, channel] = slope * offset + constant[channel]
        for at, row in enumerate(controls):
            for channel, value in enumerate(values[row, time_bin]):
                offset = (value - mean[channel]) * count / (count - 1)
                terms[row, channel] = read[row, time_bin] * precisions[at, channel] * offset * offset
        distances[:, time_bin] = terms @ groups.T
