"""Decoding an audio file block by block. Its header's length is never believed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from afdb.errors import AfdbError

MAX_HOURS = 6
MAX_RATE = 384_000

_BLOCK_SAMPLES = 2**20
_DEEP = {"PCM_24", "PCM_32", "ALAC_20", "ALAC_24", "ALAC_32"}
_FLOATING = {"FLOAT", "DOUBLE"}
# FFmpeg also knows playlists, which would make it open other files and addresses.
_CONTAINERS = "aac,aiff,amr,asf,caf,dss,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"


class AudioError(AfdbError):
    """An audio file cannot be used."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


@dataclass(frozen=True)
class Decoder:
    """`blocks` are float32, (samples, channels). `floating` samples may lie far beyond full scale."""

    rate: int
    channels: int
    bits: int
    floating: bool
    blocks: Iterator[np.ndarray]


@contextmanager
def decoder(path: Path, content: bytes | None = None) -> Iterator[Decoder]:
    """Open a file, or its `content` if that came from another machine."""
    if not (path.stat().st_size if content is None else len(content)):
        raise AudioError(path, "the file is empty")
    with ExitStack() as stack:
        file: BinaryIO = stack.enter_context(path.open("rb")) if content is None else BytesIO(content)
        # libsndfile guesses an MP3's length, and stops there.
        opened = (
            None
            if path.suffix.lower() == ".mp3" or _is_mpeg(file)
            else _with_libsndfile(path, content, stack)
        )
        opened = opened or _with_ffmpeg(path, file, stack)
        if not 0 < opened.rate <= MAX_RATE:
            raise AudioError(path, f"a sample rate of {opened.rate:,} Hz; the limit is {MAX_RATE:,}")
        blocks = _limited(path, opened.blocks, opened.rate)
        yield Decoder(opened.rate, opened.channels, opened.bits, opened.floating, blocks)


def _is_mpeg(file: BinaryIO) -> bool:
    start = file.read(3)
    file.seek(0)
    return start == b"ID3" or start[:2] >= b"\xff\xe0"


def _limited(path: Path, blocks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    samples = 0
    for block in blocks:
        samples += len(block)
        _check_length(path, samples / rate)
        yield block


def _check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AudioError(path, f"longer than the limit of {MAX_HOURS} hours. Split it into parts")


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each read, which is slow and fails if the length is unknown."""
        return False


def _with_libsndfile(path: Path, content: bytes | None, stack: ExitStack) -> Decoder | None:
    name = path if os.name == "nt" else os.fsencode(path)  # soundfile cannot encode names that are not UTF-8.
    try:
        sound = stack.enter_context(_Sequential(name if content is None else BytesIO(content)))
    except (soundfile.SoundFileError, TypeError):  # The latter for a name that ends in .raw
        return None
    if not sound.frames:
        return None
    if sound.format != "OGG" and sound.frames < 2**62:  # Larger numbers mean "unknown".
        _check_length(path, sound.frames / sound.samplerate)
    size = min(_BLOCK_SAMPLES // sound.channels, sound.frames)

    def blocks() -> Iterator[np.ndarray]:
        try:
            while len(block := sound.read(size, "float32", always_2d=True)):
                yield block
        except soundfile.LibsndfileError as error:
            cause = error.error_string.removeprefix("Error : ").rstrip(".")
            raise AudioError(path, f"damaged or cut short ({cause})") from error

    floating = sound.subtype in _FLOATING
    bits = 24 if floating or sound.subtype in _DEEP else 16
    return Decoder(sound.samplerate, sound.channels, bits, floating, blocks())


def _with_ffmpeg(path: Path, file: BinaryIO, stack: ExitStack) -> Decoder:
    import av

    try:
        options = {"format_whitelist": _CONTAINERS}
        container = stack.enter_context(
            av.open(file, "r", container_options=options, metadata_errors="ignore")
        )
        frames = _frames(container)
        first = next(frames, None)
    except (av.FFmpegError, IndexError, OSError) as error:
        raise AudioError(path, "cannot be decoded: not audio, or damaged") from error
    if first is None:
        raise AudioError(path, "the file is empty: it has a header but no samples")
    bits = 24 if first.format.name.startswith("s32") else 16
    blocks = _ffmpeg_blocks(path, first, frames)
    return Decoder(first.sample_rate, first.layout.nb_channels, bits, False, blocks)


def _frames(container: Any) -> Iterator[Any]:
    """Junk after the last sound is harmless. A gap before it would shift all later times."""
    import av

    junk = None
    for packet in container.demux(audio=0):
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            junk = error
            continue
        if junk and frames and packet.size:
            raise junk
        yield from frames


def _ffmpeg_blocks(path: Path, first: Any, frames: Iterator[Any]) -> Iterator[np.ndarray]:
    import av

    size = _BLOCK_SAMPLES // 8
    converter = av.AudioResampler("flt", first.layout, first.sample_rate, frame_size=size)
    try:
        for frame in chain([first], frames, [None]):
            if frame is not None:
                frame.pts = None
            for block in converter.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1)
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(path, f"damaged or cut short ({getattr(error, 'strerror', error)})") from error
