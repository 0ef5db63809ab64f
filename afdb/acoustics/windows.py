"""Short stretches of a signal, centred on chosen frames."""

from collections.abc import Iterator

import numpy as np

from afdb.acoustics.spectrum import HOP

_BLOCK_FRAMES = 256


def hann(width: int) -> np.ndarray:
    return np.hanning(width + 2)[1:-1].astype(np.float32)


def windowed_blocks(samples: np.ndarray, frames: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """Hann-windowed stretches of 16 kHz samples without their mean, a few at a time: (frames, width)."""
    stretches = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (width // 2, width)), width)
    window = hann(width)
    for first in range(0, len(frames), _BLOCK_FRAMES):
        block = stretches[frames[first : first + _BLOCK_FRAMES] * HOP + HOP // 2]
        block -= block.mean(axis=1, keepdims=True)
        block *= window
        yield block
