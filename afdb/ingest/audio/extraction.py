"""From one audio file to its scores, quality figures and stored audio, a block at a time."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TypedDict, cast

import numpy as np
import soxr

from afdb.acoustics.intrusions import Intrusions, find_intrusions, with_breaths
from afdb.acoustics.quality import QualityMeter
from afdb.acoustics.spectrum import RATE
from afdb.acoustics.stretches import runs_of
from afdb.acoustics.tasks import Performance
from afdb.acoustics.voices import find_voices
from afdb.articulation.estimator import Estimator
from afdb.articulation.features import COLUMN, PRESENT
from afdb.formats.audio import Channel, open_channel
from afdb.formats.decoding import AudioError
from afdb.formats.flac import flac_writer, holds_rate, quantised
from afdb.recordings.frame_index import LEVELS
from afdb.recordings.posteriors import packed
from afdb.recordings.scores import speech_facts
from afdb.recordings.set_aside import MACHINE, NOISE, OVERLAP, TONE
from afdb.timebase import frame_count, seconds_at

MIN_SECONDS = 0.2

# Raise it when the same audio and weights come to give other scores.
_METHOD = 2

# Programs disagree a little on a file's length.
_SLACK_SECONDS = 0.1

# The estimator needs a whole recording, 230 MB an hour. Beyond 90 minutes, one at a time.
_LONG_BYTES = 90 * 60 * RATE * 4
_ONE_LONG = threading.Lock()


@dataclass(frozen=True)
class AudioPart:
    """A channel of a file, or a part of it. `content` is the file, for a worker on another machine."""

    path: str
    audio_hash: str
    channel: int | None = None
    start_s: float | None = None
    end_s: float | None = None
    content: bytes | None = field(default=None, repr=False)

    def key(self, estimator: str) -> str:
        """The same for parts that give the same scores."""
        facts = (self.audio_hash, self.channel, self.start_s, self.end_s, estimator, _METHOD)
        return hashlib.sha256(repr(facts).encode()).hexdigest()


class AudioFacts(TypedDict, total=False):
    """Columns of `recordings`, the number of channels, the estimator's phones, the rows of `intrusions`."""

    channel: int
    channel_count: int
    sample_rate: int
    duration_s: float
    clipping: float
    snr_db: float | None
    bandwidth_hz: float | None
    frame_count: int
    speech_s: float
    speech_share: float
    sounds_like: str | None
    audio_file: str
    phones: Sequence[str]
    intrusions: list[tuple[float, float, str]]


@dataclass(frozen=True)
class Extraction:
    """`codes` has a row of bytes a frame: the scores in 256ths, then the `packed` posteriors."""

    facts: AudioFacts
    codes: np.ndarray


def extract(part: AudioPart, estimator: Estimator | None, flac: Path | BytesIO | None) -> Extraction:
    """Without an estimator, the audio is only checked and measured.

    The scores are of the samples as they are stored, so `reestimate` gives the same again.
    """
    path = Path(part.path)
    with ExitStack() as stack:
        channel = stack.enter_context(open_channel(path, part.channel, part.content))
        if not holds_rate(channel.rate):
            raise AudioError(path, f"FLAC cannot store a sample rate of {channel.rate:,} Hz. Resample it")
        meter, resampled = QualityMeter(channel.rate, channel.bits), _Resampled(channel.rate, stack)
        with nullcontext() if flac is None else flac_writer(flac, channel.rate, channel.bits) as write:
            for block in _blocks_within(channel, part):
                block = quantised(block, channel.bits)
                meter.add(block)
                if write:
                    write(block)
                resampled.add(block)
            duration_s = meter.samples / channel.rate
            _check(path, part, channel, meter, duration_s)
        facts = AudioFacts(
            channel=channel.number,
            channel_count=channel.count,
            sample_rate=channel.rate,
            duration_s=duration_s,
        )
        samples = resampled.finish()
        voices = find_voices(samples, frame_count(len(samples), RATE))
        facts.update(cast(AudioFacts, meter.figures(samples, voices)))
        if estimator is None:
            return Extraction(facts, np.empty(0, np.uint8))
        frames = frame_count(meter.samples, channel.rate)
        scores, posteriors = (output[:frames] for output in estimator.outputs(samples, RATE, voices))
        facts["phones"] = estimator.phones
        facts.update(cast(AudioFacts, speech_facts(scores, duration_s)))
        speech = scores[:, COLUMN["manner_null"]] < PRESENT
        found = find_intrusions(samples, speech)
        facts["sounds_like"] = Performance(samples, found.noise | found.tone).sounds_like
        facts["intrusions"] = _rows(found, speech, facts["sounds_like"])
        scores *= LEVELS
        codes = np.minimum(scores, LEVELS - 1, out=scores).astype(np.uint8)
        return Extraction(facts, np.hstack([codes, packed(posteriors)]))


def _rows(found: Intrusions, speech: np.ndarray, sounds_like: str | None) -> list[tuple[float, float, str]]:
    """The stretches of each kind. Those that a speaker waits for take the quiet round them."""
    taken, rows = np.any(found, axis=0), []
    for kind, mask in zip((NOISE, TONE, MACHINE, OVERLAP), found, strict=True):
        if kind != MACHINE or "vowel" not in (sounds_like or ""):
            wider = mask if kind == OVERLAP else mask | (with_breaths(mask, speech) & ~taken)
            taken |= wider
            rows += [(start_s, end_s, kind) for start_s, end_s in seconds_at(runs_of(wider)).tolist()]
    return rows


class _Resampled:
    """Gathers the samples at the estimator's rate. `stack` ends when they are no longer needed."""

    def __init__(self, rate: int, stack: ExitStack) -> None:
        self._resampler = None if rate == RATE else soxr.ResampleStream(rate, RATE, 1)
        self._stack = stack
        # A bytearray grows in place, where joining arrays would double the memory.
        self._samples = bytearray()

    def add(self, block: np.ndarray, last: bool = False) -> None:
        before = len(self._samples)
        self._samples += (self._resampler.resample_chunk(block, last) if self._resampler else block).data
        if before <= _LONG_BYTES < len(self._samples):
            self._stack.enter_context(_ONE_LONG)

    def finish(self) -> np.ndarray:
        self.add(np.empty(0, np.float32), last=True)
        self._samples += bytes(4)  # Resampling rounds the length, which could lose the last frame.
        return np.frombuffer(self._samples, np.float32)


def _blocks_within(channel: Channel, part: AudioPart) -> Iterator[np.ndarray]:
    first = round((part.start_s or 0) * channel.rate)
    end = 2**62 if part.end_s is None else round(part.end_s * channel.rate)
    done = 0
    for block in channel.blocks:
        if len(inside := block[max(first - done, 0) : end - done]):
            yield inside
        if (done := done + len(block)) >= end:
            return


def _check(path: Path, part: AudioPart, channel: Channel, meter: QualityMeter, duration_s: float) -> None:
    start_s = part.start_s or 0
    if (start_s and not duration_s) or (part.end_s or 0) > start_s + duration_s + _SLACK_SECONDS:
        raise AudioError(path, "start_s or end_s is out of range: it lies beyond the end of the file")
    if duration_s < MIN_SECONDS:
        raise AudioError(path, f"too short: {duration_s:.3f} s, where the least is {MIN_SECONDS} s")
    if meter.silent:
        raise AudioError(
            path, f"channel {part.channel} is silent" if part.channel and channel.count > 1 else "silent"
        )
