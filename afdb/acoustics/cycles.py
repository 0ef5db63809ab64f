"""How alike neighbouring glottal cycles are. Three cycles are too brief for intonation to pass as noise."""

import numpy as np
from scipy import fft, signal

from afdb.acoustics.spectrum import HOP, RATE
from afdb.kernels import kernel

TRACKS = ("cycle_jitter", "cycle_shimmer", "harmonicity_low", "harmonicity_middle", "harmonicity_high")

_BANDS_HZ = ((70, 1000), (1000, 2000), (2000, 4000))
_FILTERS = np.array([signal.firwin(513, band, pass_zero=False, fs=RATE) for band in _BANDS_HZ], np.float32)
# Room for a cycle and its neighbour at the lowest pitch.
_MARGIN = RATE // 25
_FILTER_REACH = _FILTERS.shape[1] // 2
_FFT_SAMPLES = 4096
_RESPONSES = fft.rfft(_FILTERS, _FFT_SAMPLES)[:, None]
_BLOCK_FRAMES = 4096
_TINY = 1e-20


@kernel(fastmath=True)
def _likeness(wave, first, length, lag):  # type: ignore[no-untyped-def]
    """A cycle's correlation with the stretch `lag` samples on, and that stretch's share of its energy."""
    cycle, other = wave[first : first + length], wave[first + lag : first + lag + length]
    product = own = others = np.float32(0)
    for at in range(length):
        product += cycle[at] * other[at]
        own += cycle[at] * cycle[at]
        others += other[at] * other[at]
    return product / np.sqrt((own + _TINY) * (others + _TINY)), (others + _TINY) / (own + _TINY)


@kernel()
def _match(wave, first, length, lag, slack):  # type: ignore[no-untyped-def]
    """The lag within `slack` of `lag` that correlates best, between samples, and the correlation there."""
    best, peak = lag, -2.0
    for each in range(lag - slack, lag + slack + 1):
        correlation, _ = _likeness(wave, first, length, each)
        if correlation > peak:
            best, peak = each, correlation
    before, _ = _likeness(wave, first, length, best - 1)
    after, _ = _likeness(wave, first, length, best + 1)
    offset = min(max((before - after) / min(2 * (before - 2 * peak + after), -_TINY), -0.5), 0.5)
    return best + offset, min(peak - (before - after) * offset / 4, 1.0)


@kernel()
def _compare(bands, centres, periods, tracks):  # type: ignore[no-untyped-def]
    for row, period in enumerate(periods):
        first, drift, growth = centres[row] - period // 2, 0.0, 1.0
        correlations = np.zeros(len(bands))
        for side in (-period, period):
            lag, correlation = _match(bands[0], first, period, side, period // 8)
            drift += lag
            growth *= _likeness(bands[0], first, period, round(lag))[1]
            correlations[0] += correlation / 2
            for band in range(1, len(bands)):
                correlations[band] += _match(bands[band], first, period, round(lag), 2)[1] / 2
        # The small constants are about the least that a recording can show.
        tracks[row, 0] = np.log(abs(drift) / period + 0.001)
        tracks[row, 1] = np.log(abs(np.log(growth)) + 0.01)
        tracks[row, 2] = -np.log(1.0005 - correlations[0])
        tracks[row, 3:] = -np.log(1.005 - correlations[1:])


def _filtered(samples: np.ndarray) -> np.ndarray:
    """The three bands, less the filters' reach at the start. SciPy's `oaconvolve` is slower."""
    step = _FFT_SAMPLES - 2 * _FILTER_REACH
    pieces = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (0, step)), _FFT_SAMPLES)[::step]
    return fft.irfft(fft.rfft(pieces) * _RESPONSES)[..., -step:].reshape(len(_FILTERS), -1)


def cycle_tracks(samples: np.ndarray, frames: np.ndarray, pitch: np.ndarray) -> dict[str, np.ndarray]:
    """`TRACKS` at some rising frames of 16 kHz samples, given the `pitch` of `voice_tracks` there.

    The cycle at a frame is matched with the one before it and the one after. Jitter is the relative
    difference of the two periods, and shimmer the change in level beyond a steady rise or fall. Both are
    natural logarithms. The harmonicities are -log(1 - r) of the cycles' correlation below 1 kHz, from 1 to
    2 kHz and from 2 to 4 kHz. Gain changes none of them.
    """
    tracks = np.empty((len(frames), len(TRACKS)))
    periods = np.rint(RATE / 100 / 2 ** (pitch / 12)).astype(np.int64)
    reach = _MARGIN + _FILTER_REACH
    padded = np.pad(samples, (reach, reach + HOP))
    for first in range(0, len(frames), _BLOCK_FRAMES):
        own = slice(first, first + _BLOCK_FRAMES)
        centres = frames[own] * HOP + HOP // 2
        bands = _filtered(padded[centres[0] : centres[-1] + 2 * reach])
        _compare(bands, centres - centres[0] + _MARGIN, periods[own], tracks[own])
    return dict(zip(TRACKS, tracks.T, strict=True))
