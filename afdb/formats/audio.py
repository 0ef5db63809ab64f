"""One channel of an audio file."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afdb.formats.channels import ChannelSurvey
from afdb.formats.decoding import AudioError, Decoder, decoder

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4"}
    | {".aac", ".aif", ".aiff", ".aifc", ".sph", ".nist", ".wma", ".caf", ".au", ".amr", ".webm"}
    | {".mov", ".mkv", ".mka", ".m4v", ".avi", ".wmv", ".3gp", ".mpg", ".mts", ".nsp", ".wv", ".dss"}
)

# Files with more samples are decoded twice rather than held in memory.
_KEPT_SAMPLES = 2**24
_CHOOSE = "Name the speaker's with --channel, or in a sheet's column `channel`"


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
    """A whole channel. By default the one that `ChannelSurvey` chooses."""
    with open_channel(Path(path), channel) as opened:
        return Audio(np.concatenate([np.empty(0, np.float32), *opened.blocks]), opened.rate)


@contextmanager
def open_channel(path: Path, channel: int | None = None, content: bytes | None = None) -> Iterator[Channel]:
    """Channels are never mixed, since two microphones can cancel each other."""
    with ExitStack() as stack:
        opened = stack.enter_context(decoder(path, content))
        tracks = opened.tracks or (opened.channels,)
        if channel is None and len(tracks) > 1:
            raise AudioError(
                path, f"it has {len(tracks)} sound tracks, with {sum(tracks)} channels. {_CHOOSE}"
            )
        if channel is not None and not 1 <= channel <= sum(tracks):
            raise AudioError(path, f"there is no channel {channel}: the file has {sum(tracks)}")
        track, index = [(own, at) for own, count in enumerate(tracks) for at in range(count)][
            (channel or 1) - 1
        ]
        if track:
            opened = stack.enter_context(decoder(path, content, track))
        blocks: Iterable[np.ndarray] = opened.blocks
        survey = ChannelSurvey(opened.rate) if channel is None and opened.channels > 1 else None
        gain = 1.0
        if opened.floating or survey:
            peaks, kept = _read_ahead(path, opened, survey)
            blocks = stack.enter_context(decoder(path, content, track)).blocks if kept is None else kept
            if survey:
                index, *rivals = survey.candidates()
                if rivals:
                    numbers = " and ".join(str(own + 1) for own in sorted([index, *rivals]))
                    raise AudioError(path, f"channels {numbers} hold different sounds. {_CHOOSE}")
            if opened.floating and peaks[index] > 1:
                gain = 0.5 / 2 ** np.ceil(np.log2(float(peaks[index])))
        mono = (block[:, index] if gain == 1 else block[:, index] * np.float32(gain) for block in blocks)
        yield Channel(channel or index + 1, sum(tracks), opened.rate, opened.bits, mono)


def _read_ahead(
    path: Path, opened: Decoder, survey: ChannelSurvey | None
) -> tuple[np.ndarray, list[np.ndarray] | None]:
    """Each channel's peak; and the blocks, if they are few."""
    peaks, kept, samples = np.zeros(opened.channels), list[np.ndarray](), 0
    for block in opened.blocks:
        channels = np.ascontiguousarray(block.T)
        peaks = np.maximum(peaks, np.abs(channels).max(axis=1))
        if not np.isfinite(peaks).all():
            raise AudioError(path, "damaged: some samples are not numbers")
        if survey:
            survey.add(channels)
        samples += block.size
        kept = [*kept, block] if samples <= _KEPT_SAMPLES else []
    return peaks, kept if samples <= _KEPT_SAMPLES else None
