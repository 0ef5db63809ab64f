"""How nasal a vowel sounds, from an estimator's outputs and the spectrum."""

import numpy as np
from scipy import fft

from afdb.acoustics.spectrum import RATE
from afdb.acoustics.windows import windowed_blocks

_WIDTH = 512
_HERTZ = fft.rfftfreq(_WIDTH, 1 / RATE)
_NASAL_BAND, _SPEECH_BAND = ((_HERTZ >= 80) & (top > _HERTZ) for top in (350, 5000))
# Stored scores are multiples of 1/256, and many are 0.
_SCORE_FLOOR, _POSTERIOR_FLOOR = 0.004, 1e-6


def nasal_band_db(samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The level below 350 Hz, where the nose resonates, against the whole, at frames of 16 kHz samples."""
    spectra = (
        np.square(np.abs(fft.rfft(block))) + 1e-20 for block in windowed_blocks(samples, frames, _WIDTH)
    )
    shares = [power[:, _NASAL_BAND].sum(axis=1) / power[:, _SPEECH_BAND].sum(axis=1) for power in spectra]
    return 10 * np.log10(np.concatenate([np.empty(0), *shares]))


def nasality(nasal_score: np.ndarray, nasal_posterior: np.ndarray, band_db: np.ndarray) -> float:
    """From 0 to 1, given a vowel's frames of `manner_nasal`, of all nasal phones, and of `nasal_band_db`.

    Every vowel beside a nasal consonant scores high at that edge, so the score's lower quartile is used.
    """
    throughout = np.quantile(np.log((nasal_score + _SCORE_FLOOR) / (1 + _SCORE_FLOOR - nasal_score)), 0.25)
    late = np.log(nasal_posterior[len(nasal_posterior) // 2 :] + _POSTERIOR_FLOOR).mean()
    evidence = throughout + 0.64 * late + 0.35 * band_db.mean() + 6
    return float(1 / (1 + np.exp(-evidence / 3)))
