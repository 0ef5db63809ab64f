"""A small network that hears two voices at once, a rustle, a cleared throat or a tune, and whose voice it is.

It looks at the harmonics, which the estimators' mel bands blur. `training/listener.py` makes its weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from afdb.acoustics.spectrum import HOP, RATE, hertz_to_mel
from afdb.acoustics.stretches import running_peak
from afdb.acoustics.windows import hann

# The network gives a row for this many frames, from two spectra.
STEP_FRAMES = 4
SYLLABLE_FRAMES = 24
DILATIONS = (1, 2, 4, 8)
CONTEXT_STEPS = sum(DILATIONS)
# The cues begin with the levels of these frequencies: single bins while harmonics are clear, and then bands.
_SIZE, _WINDOW, _HOP = 1024, hann(800), STEP_FRAMES * HOP // 2
_HERTZ = np.fft.rfftfreq(_SIZE, 1 / RATE)
_FINE, _HARMONIC = slice(4, 100), slice(4, 132)
_BAND_MELS = np.linspace(hertz_to_mel(1500), hertz_to_mel(7600), 26)
_BANDS = (1 - abs(hertz_to_mel(_HERTZ)[:, None] - _BAND_MELS[1:-1]) / np.diff(_BAND_MELS)[0]).clip(0)
_BANDS = (_BANDS / _BANDS.sum(axis=0)).astype(np.float32)
LEVEL_HZ = np.r_[_HERTZ[_FINE], _HERTZ @ _BANDS]
_PITCHES = np.geomspace(60, 480, 192)
_COMBS = np.cos(2 * np.pi * _HERTZ[_HARMONIC] / _PITCHES[:, None]).astype(np.float32)
_EIGHTHS = np.eye(8, dtype=np.float32).repeat(_COMBS.shape[1] // 8, axis=0)
_BLOCK_STEPS = 256


class Heard(NamedTuple):
    """A row a step: the log odds of three kinds of sound, and a `timbre` that is alike within one voice."""

    two_voices: np.ndarray
    noise: np.ndarray
    machine: np.ndarray
    timbre: np.ndarray


def peak_levels(samples: np.ndarray, frames: int) -> np.ndarray:
    """Each frame's peak in decibels. The last frame takes in what is left of the samples."""
    starts = np.minimum(np.arange(frames) * HOP, len(samples) - 1)
    spans = np.maximum.reduceat(samples, starts) - np.minimum.reduceat(samples, starts)
    return 20 * np.log10(spans / 2 + 1e-10)


def usual_peak(levels: np.ndarray, speech: np.ndarray) -> float:
    """The peak of the typical syllable in some frames of speech, in decibels."""
    return float(np.median(running_peak(levels, SYLLABLE_FRAMES)[speech]))


def listen(samples: np.ndarray, frames: int, peak_db: float) -> Heard:
    """What is heard in the first frames of 16 kHz samples, given their `usual_peak`."""
    steps, rows = -(-frames // STEP_FRAMES), []
    for first in range(0, steps, _BLOCK_STEPS):
        end = min(first + _BLOCK_STEPS, steps)
        # Where the recording ends, its last cues go on.
        before, after = min(first, CONTEXT_STEPS), min(steps - end, CONTEXT_STEPS)
        inside = cues(samples, first - before, end + after, 10 ** (peak_db / 20))
        edges = (CONTEXT_STEPS - before, CONTEXT_STEPS - after)
        rows.append(network(_weights(), np.pad(inside, (edges, (0, 0)), "edge")))
    outputs = np.concatenate(rows)
    return Heard(outputs[:, 0], outputs[:, 1], outputs[:, 2], outputs[:, 3:])


def network(weights: Mapping[str, Any], inputs: Any) -> Any:
    """From (..., steps + 2 * `CONTEXT_STEPS`, cues) to the columns of `Heard`, in NumPy or in torch."""
    state = inputs @ weights["stem"] + weights["stem_bias"]
    for dilation in DILATIONS:
        active, steps = state.clip(min=0), state.shape[-2] - 2 * dilation
        state = state[..., dilation:-dilation, :] + weights[f"bias_{dilation}"]
        for tap in range(3):
            taken = (active @ weights[f"tap_{dilation}_{tap}"])[..., tap * dilation :, :]
            state = state + taken[..., :steps, :]
    return state.clip(min=0) @ weights["head"] + weights["head_bias"]


def cues(samples: np.ndarray, first: int, end: int, level: float) -> np.ndarray:
    """The network's input for some steps. Each row has two spectra's cues, end to end."""
    count, left = 2 * (end - first), 2 * first * _HOP - (len(_WINDOW) - _HOP) // 2
    inside = samples[max(left, 0) : left + (count - 1) * _HOP + len(_WINDOW)] / np.float32(level)
    sound = np.zeros((count - 1) * _HOP + len(_WINDOW), np.float32)
    sound[max(-left, 0) :][: len(inside)] = inside - inside.mean() if len(inside) else 0
    # NumPy is quickest on rows of full length, and with a `norm`, which keeps single precision.
    rows = np.zeros((count, _SIZE), np.float32)
    np.multiply(
        sliding_window_view(sound, len(_WINDOW))[::_HOP], _WINDOW * _SIZE, out=rows[:, : len(_WINDOW)]
    )
    spectra = np.abs(np.fft.rfft(rows, norm="forward"))
    power = np.square(spectra)
    levels = np.log(np.hstack([power[:, _FINE], power @ _BANDS]) + 1e-4) / 4
    # Crackle shows in the level of the high frequencies, every 2.5 ms.
    high = np.diff(sound)[(len(_WINDOW) - _HOP) // 2 :][: count * _HOP].reshape(count, 8, -1)
    crackle = np.log(np.einsum("ijk,ijk->ij", high, high) + 1e-5) / 2
    crackle -= crackle.mean(axis=1, keepdims=True)
    return np.hstack([levels, crackle, *_harmonics(spectra[:, _HARMONIC] + 1e-2)]).reshape(end - first, -1)


def _harmonics(spectra: np.ndarray) -> list[np.ndarray]:
    """How well each pitch fits, how well the best fits in each band, and how well another fits the rest."""
    spectra /= np.sqrt(spectra @ _smoothing())
    spectra /= spectra.sum(axis=1, keepdims=True)
    fits = spectra @ _COMBS.T
    best = fits.argmax(axis=1)
    on_comb = spectra * _COMBS[best]
    rest = (spectra - on_comb) @ _COMBS.T - fits * (1 - fits.max(axis=1, keepdims=True))
    coarse = np.maximum(np.maximum(fits[:, ::4], fits[:, 1::4]), np.maximum(fits[:, 2::4], fits[:, 3::4]))
    summary = [4 * fits.max(axis=1), 8 * rest.max(axis=1), (best / len(_PITCHES) * 4 - 2).astype(np.float32)]
    return [5 * coarse, 3 * (on_comb @ _EIGHTHS) / (spectra @ _EIGHTHS), np.column_stack(summary)]


@cache
def _smoothing() -> np.ndarray:
    hertz = _HERTZ[_HARMONIC]
    return np.exp(-(((hertz[:, None] - hertz) / 200) ** 2)).astype(np.float32)


@cache
def _weights() -> dict[str, np.ndarray]:
    stored = load_file(Path(__file__).with_suffix(".safetensors"))
    return {name: tensor.astype(np.float32) for name, tensor in stored.items()}
