"""What a telephone or too high a gain did to one recording, done to another so that the two compare."""

from typing import NamedTuple

import numpy as np
import soxr


class Degradation(NamedTuple):
    """Nothing is left above `highest_hz`, and the share `clipped` of the samples is cut off."""

    highest_hz: float | None = None
    clipped: float = 0.0

    def applied(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """The samples, at the same rate. Digital silence does not count in the share."""
        if self.clipped and samples.any():
            limit = np.quantile(np.abs(samples[samples != 0]), 1 - self.clipped)
            samples = samples.clip(-limit, limit)
        if self.highest_hz and 2 * self.highest_hz < rate:
            samples = soxr.resample(
                soxr.resample(samples, rate, 2 * self.highest_hz), 2 * self.highest_hz, rate
            )
        return samples
