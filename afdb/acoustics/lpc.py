"""Cepstra from linear prediction, which describe a voice for clustering."""

import numpy as np
from scipy import fft

from afdb.acoustics.spectrum import RATE
from afdb.acoustics.windows import windowed_blocks
from afdb.timebase import frame_count

ORDER = 12

_WIDTH, _SIZE = 400, 512
_RANGE_DB = 30


def lpc_cepstra(samples: np.ndarray) -> np.ndarray:
    """(frames, 12) for the frames of 16 kHz samples that lie within 30 dB of the loud ones."""
    frames = np.arange(frame_count(len(samples), RATE))
    emphasised = np.r_[samples[:1], samples[1:] - 0.97 * samples[:-1]]
    correlations = np.vstack(
        [
            fft.irfft(np.abs(fft.rfft(block.astype(np.float64), _SIZE)) ** 2)[:, : ORDER + 1].copy()
            for block in windowed_blocks(emphasised, frames, _WIDTH)
        ]
    )
    power = correlations[:, 0]
    correlations = correlations[power > np.quantile(power, 0.95) / 10 ** (_RANGE_DB / 10)]
    return _cepstra(_predictors(correlations / correlations[:, :1]))


def _predictors(correlations: np.ndarray) -> np.ndarray:
    """Levinson and Durbin's recursion, on all frames at once."""
    predictors, error = np.zeros((len(correlations), ORDER)), np.full(len(correlations), 1 + 1e-9)
    for order in range(ORDER):
        known = predictors[:, :order]
        reflection = (correlations[:, order + 1] - (known * correlations[:, order:0:-1]).sum(axis=1)) / error
        predictors[:, :order] = known - reflection[:, None] * known[:, ::-1]
        predictors[:, order] = reflection
        error *= 1 - reflection**2
    return predictors


def _cepstra(predictors: np.ndarray) -> np.ndarray:
    cepstra = predictors.copy()
    for index in range(1, ORDER):
        weights = np.arange(1, index + 1) / (index + 1)
        cepstra[:, index] += (cepstra[:, :index] * predictors[:, index - 1 :: -1]) @ weights
    return cepstra
