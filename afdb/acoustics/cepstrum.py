"""The smoothed cepstral peak prominence (CPPS), with the Praat settings of clinical studies."""

import numpy as np
from scipy import fft, ndimage

from afdb.acoustics.interpolation import resampled
from afdb.acoustics.pauses import are_speech
from afdb.acoustics.praat import Analysis, Track

_RATE, _WIDTH, _SIZE = 10_000, 1000, 1024
# Praat steps by 2 ms and averages five frames. Two frames in every 10 ms give the same far sooner.
_HOP, _AVERAGED = 50, 2
_BLOCK_FRAMES = 256
_ONE_MILLISECOND = np.array([0.5, *[1] * 9, 0.5])
_PITCH_BINS = slice(_RATE // 330 + 1, _RATE // 60 + 1)
_TREND_BINS = np.arange(1, _SIZE // 2 + 1)
_EMPHASIS = np.float32(np.exp(-2 * np.pi * 50 / _RATE))
_GAUSSIAN = np.exp(-48 * ((np.arange(_WIDTH) - (_WIDTH - 1) / 2) / (_WIDTH + 1)) ** 2) - np.exp(-12)


def cpps(samples: np.ndarray, rate: int) -> Analysis:
    """The mean height in dB of the cepstrum's peak above its trend: without the pauses, and with them."""
    # A resampler that fades out below 5 kHz would raise the value by a decibel.
    samples = resampled(samples, rate, _RATE).astype(np.float32)
    samples = np.pad(samples, (0, max(_WIDTH + _HOP - len(samples), 0)))
    emphasised = np.r_[samples[:1], samples[1:] - _EMPHASIS * samples[:-1]]
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, _WIDTH)[::_HOP]
    frames = frames[: len(frames) // _AVERAGED * _AVERAGED]
    blocks = np.split(frames, range(_BLOCK_FRAMES, len(frames), _BLOCK_FRAMES))
    heights = np.concatenate([_prominences(block) for block in blocks])
    track = Track((_WIDTH + _HOP) / 2 / _RATE, _HOP * _AVERAGED / _RATE, heights)
    speech = are_speech(samples, _RATE, track.times)
    whole = track.mean() if speech.any() else np.nan
    return Analysis({"cpps_db": track.mean(speech), "cpps_with_pauses_db": whole}, {})


def _prominences(frames: np.ndarray) -> np.ndarray:
    windowed = (frames - frames.mean(axis=1, keepdims=True)) * _GAUSSIAN.astype(np.float32)
    spectra = np.log(np.square(np.abs(fft.rfft(windowed, _SIZE))) + 1e-30)
    cepstra = np.square(fft.irfft(spectra)[:, : _SIZE // 2 + 1])
    cepstra = cepstra.reshape(-1, _AVERAGED, cepstra.shape[1]).mean(axis=1)
    cepstra = ndimage.convolve1d(cepstra, _ONE_MILLISECOND, axis=1)
    level = 10 * np.log10(cepstra + 1e-30)
    # Theil's line, from pairs of points that lie half the range apart.
    trend, half = level[:, _TREND_BINS], len(_TREND_BINS) // 2
    slope = np.median(trend[:, -half:] - trend[:, :half], axis=1) / (len(_TREND_BINS) - half)
    intercept = np.median(trend - slope[:, None] * _TREND_BINS, axis=1)
    peak = _PITCH_BINS.start + level[:, _PITCH_BINS].argmax(axis=1)
    return level[np.arange(len(level)), peak] - (intercept + slope * peak)
