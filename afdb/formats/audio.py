"""One channel of an audio file."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afdb.formats.decoding import AudioError, Decoder, decoder

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4"}
    | {".aac", ".aif", ".aiff", ".aifc", ".sph", ".nist", ".wma", ".caf", ".au", ".amr", ".webm"}
)

# Files with more samples are decoded twice rather than held in memory.
_KEPT_SAMPLES = 2**24


class Audio(NamedTuple):
    """Mono float32 samples, from -1 to 1."""

    samples: np.ndarray
    rate: int


@dataclass(frozen=True)
class Channel:
    """Channel `number` (from 1) of `count`, in float32 blocks. `bits` are enough to store it."""

    number: int
    count: int
    rate: int
    bits: int
    blocks: Iterator[np.ndarray]


def read_audio(path: str | PathLike[str], channel: int | None = None) -> Audio:
    """A whole channel. By default the first, unless it is far weaker than another."""
    with open_channel(Path(path), channel) as opened:
        return Audio(np.concatenate([np.empty(0, np.float32), *opened.blocks]), opened.rate)


@contextmanager
def open_channel(path: Path, channel: int | None = None, content: bytes | None = None) -> Iterator[Channel]:
    """Channels are never mixed, since two microphones can cancel each other."""
    with ExitStack() as stack:
        opened = stack.enter_context(decoder(path, content))
        if channel is not None and not 1 <= channel <= opened.channels:
            raise AudioError(path, f"there is no channel {channel}: the file has {opened.channels}")
        blocks: Iterable[np.ndarray] = opened.blocks
        index, gain = (channel or 1) - 1, 1.0
        if opened.floating or (channel is None and opened.channels > 1):
            peaks, movement, kept = _survey(path, opened)
            blocks = stack.enter_context(decoder(path, content)).blocks if kept is None else kept
            if channel is None:
                index = int(np.argmax(movement >= movement.max() / 2))
            if opened.floating and peaks[index] > 1:
                gain = 0.5 / 2 ** np.ceil(np.log2(float(peaks[index])))
        mono = (block[:, index] if gain == 1 else block[:, index] * np.float32(gain) for block in blocks)
        yield Channel(index + 1, opened.channels, opened.rate, opened.bits, mono)


def _survey(path: Path, opened: Decoder) -> tuple[np.ndarray, np.ndarray, list[np.ndarray] | None]:
    """Each channel's peak and how much its level moves; and the blocks, if they are few.

    The level of speech rises and falls. That of silence, hum or hiss does not, however loud.
    """
    peaks = np.zeros(opened.channels)
    levels = [np.zeros((opened.channels, 1))]
    kept: list[np.ndarray] = []
    samples, span = 0, max(opened.rate // 10, 1)
    for block in opened.blocks:
        channels = np.ascontiguousarray(block.T)
        peaks = np.maximum(peaks, np.abs(channels).max(axis=1))
        if not np.isfinite(peaks).all():
            raise AudioError(path, "damaged: some samples are not numbers")
        if opened.channels > 1 and len(block) >= span:
            whole = channels[:, : len(block) - len(block) % span]
            levels.append(whole.reshape(opened.channels, -1, span).std(axis=2))
        samples += block.size
        kept = [*kept, block] if samples <= _KEPT_SAMPLES else []
    level = np.concatenate(levels[1:] or levels, axis=1)
    movement = level.std(axis=1) + level.mean(axis=1) / 100
    return peaks, movement, kept if samples <= _KEPT_SAMPLES else None
