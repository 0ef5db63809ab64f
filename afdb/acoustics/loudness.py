"""Loudness as ITU-R BS.1770 defines it, and speech made ready for a listener."""

import numpy as np
import soxr
from scipy.signal import sosfilt

from afdb.formats.audio import Audio

# The standard gives its filters at this rate.
RATE = 48_000
# It leaves room for the peaks of speech.
LOUDNESS_LUFS = -26

_K_WEIGHTING = [
    [1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585],
    [1, -2, 1, 1, -1.99004745483398, 0.99007225036621],
]
_STEP = RATE // 10
_BLOCK_STEPS = 4
_SILENT_DB, _MARGIN_STEPS = 40, 3
_FADE = RATE // 100


def loudness(samples: np.ndarray) -> float:
    """The gated loudness in LUFS of mono samples at `RATE`, in which pauses do not count.

    The standard's absolute gate is left out, so that a faint recording is measured as a loud one is.
    """
    blocks = np.convolve(_powers(samples), np.full(_BLOCK_STEPS, 1 / _BLOCK_STEPS), "valid")
    return float(-0.691 + 10 * np.log10(blocks[blocks >= blocks.mean() / 10].mean() + 1e-20))


def for_listening(audio: Audio) -> np.ndarray:
    """Samples at `RATE` and `LOUDNESS_LUFS`, without long silence at either end and without a click there."""
    samples = soxr.resample(audio.samples - audio.samples.mean(), audio.rate, RATE)
    powers = _powers(samples)
    first, last = np.flatnonzero(powers >= powers.max() / 10 ** (_SILENT_DB / 10))[[0, -1]]
    samples = samples[max(first - _MARGIN_STEPS, 0) * _STEP : (last + 1 + _MARGIN_STEPS) * _STEP]
    from_edge = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    samples = samples * np.minimum(from_edge / _FADE, 1)
    return (samples * 10 ** ((LOUDNESS_LUFS - loudness(samples)) / 20)).clip(-1, 1).astype(np.float32)


def _powers(samples: np.ndarray) -> np.ndarray:
    """The weighted mean square of each 100 ms."""
    weighted = sosfilt(_K_WEIGHTING, np.pad(samples, (0, -len(samples) % _STEP)))
    return np.square(weighted).reshape(-1, _STEP).mean(axis=1)
