"""Decoding an audio file block by block. All of its sound comes at its right time, or an error."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from afdb.errors import AfdbError
from afdb.formats.containers import NSP, Contents, DamageError, chunks, inspect

MAX_HOURS = 6
MAX_RATE = 384_000

_BLOCK_SAMPLES = 2**20
_DEEP = {"PCM_24", "PCM_32", "ALAC_20", "ALAC_24", "ALAC_32"}
_FLOATING = {"FLOAT", "DOUBLE"}
# FFmpeg also knows playlists, which would make it open other files and addresses.
_CONTAINERS = "aac,aiff,amr,asf,avi,caf,dss,flac,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,w64,wav,wv"
# These state their length. For others FFmpeg guesses it from the size.
_TIMED = {"asf", "flac", "matroska", "mov", "wv"}
# Codecs pad their ends, and recorders' clocks jitter.
_SHORTFALL_S, _GAP_S = 0.25, 0.045


class AudioError(AfdbError):
    """An audio file cannot be used."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.args[0]}: {self.cause}"


@dataclass(frozen=True)
class Decoder:
    """`blocks` are float32, (samples, channels). `floating` samples may lie far beyond full scale.

    A video may have several sound tracks: `tracks` then has the number of channels of each.
    """

    rate: int
    channels: int
    bits: int
    floating: bool
    blocks: Iterator[np.ndarray]
    tracks: tuple[int, ...] = ()


@contextmanager
def decoder(path: Path, content: bytes | None = None, track: int = 0) -> Iterator[Decoder]:
    """Open a file, or its `content` if that came from another machine."""
    if not (path.stat().st_size if content is None else len(content)):
        raise AudioError(path, "the file is empty")
    with ExitStack() as stack:
        file: BinaryIO = stack.enter_context(path.open("rb")) if content is None else BytesIO(content)
        try:
            contents = inspect(file)
        except DamageError as error:
            raise AudioError(path, str(error)) from error
        # By its name, libsndfile reads a file without Python. soundfile cannot encode all names.
        name = None if content is not None else path if os.name == "nt" else os.fsencode(path)
        links = (
            _open(path, stream, name if stream is file else None, contents, track, stack)
            for stream in contents.streams or [file]
        )
        first = next(links)
        if not 0 < first.rate <= MAX_RATE:
            raise AudioError(path, f"a sample rate of {first.rate:,} Hz; the limit is {MAX_RATE:,}")
        yield replace(first, blocks=_whole(path, first, links, contents.samples))


def _open(path: Path, file: Any, name: Any, contents: Contents, track: int, stack: ExitStack) -> Decoder:
    file.seek(0)
    start = file.read(len(NSP))
    file.seek(0)
    if start == NSP:
        return _kay_nsp(path, file)
    # libsndfile guesses an MP3's length, and stops there.
    is_mpeg = start.startswith(b"ID3") or start[:2] >= b"\xff\xe0"
    if not is_mpeg and (opened := _with_libsndfile(path, name or file, stack)):
        return opened
    file.seek(0)
    return _with_ffmpeg(path, file, contents.packets, track, stack)


def _whole(path: Path, first: Decoder, others: Iterator[Decoder], promised: int) -> Iterator[np.ndarray]:
    samples = 0
    for link in chain([first], others):
        if (link.rate, link.channels) != (first.rate, first.channels):
            raise AudioError(path, "it is a chain of recordings that differ in sample rate or channels")
        for block in link.blocks:
            samples += len(block)
            _check_length(path, samples / first.rate)
            yield block
    if samples < promised:
        raise _cut_short(path, samples / first.rate, promised / first.rate)


def _cut_short(path: Path, found_s: float, stated_s: float) -> AudioError:
    return AudioError(path, f"damaged or cut short: it holds {found_s:.2f} s, and states {stated_s:.2f} s")


def _check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AudioError(path, f"longer than the limit of {MAX_HOURS} hours. Split it into parts")


class _Sequential(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each read, which is slow and fails if the length is unknown."""
        return False


def _kay_nsp(path: Path, file: BinaryIO) -> Decoder:
    """The format of KayPENTAX's CSL: 16-bit channels in a chunk each, or A and B interleaved in one."""
    rate, channels = 0, list[np.ndarray]()
    for chunk in chunks(file):
        file.seek(chunk.start)
        if chunk.name in (b"HEDR", b"HDR8"):
            rate = int.from_bytes(file.read(24)[20:], "little")
        elif chunk.name.startswith(b"SD"):
            data, width = file.read(chunk.end - chunk.start), 2 if chunk.name == b"SDAB" else 1
            channels += list(
                np.frombuffer(data, "<i2", len(data) // (2 * width) * width).reshape(-1, width).T
            )
    if len({len(channel) for channel in channels}) != 1 or not len(channels[0]):
        raise AudioError(path, "damaged or cut short: it has no channels of one length")
    samples = np.column_stack(channels)
    starts = range(0, len(samples), _BLOCK_SAMPLES)
    blocks = (samples[start : start + _BLOCK_SAMPLES] / np.float32(2**15) for start in starts)
    return Decoder(rate, len(channels), 16, False, blocks)


def _with_libsndfile(path: Path, source: Any, stack: ExitStack) -> Decoder | None:
    try:
        sound = stack.enter_context(_Sequential(source, "r"))
    except (soundfile.SoundFileError, TypeError):  # The latter for a name that ends in .raw
        return None
    if not sound.frames or sound.subtype.startswith("MPEG"):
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


def _with_ffmpeg(path: Path, file: BinaryIO, packets: int, track: int, stack: ExitStack) -> Decoder:
    import av

    try:
        options = {"format_whitelist": _CONTAINERS}
        container = stack.enter_context(
            av.open(file, "r", container_options=options, metadata_errors="ignore")
        )
        # A phone adds a track of spatial sound, which nothing here decodes.
        tracks = [stream for stream in container.streams.audio if stream.codec_context]
        if container.streams.video and not container.streams.audio:
            raise AudioError(path, "the video has no sound")
        frames = _frames(path, container, tracks[track], packets)
        first = next(frames, None)
    except (av.FFmpegError, IndexError, OSError) as error:
        raise AudioError(path, "cannot be decoded: not audio, or damaged") from error
    if first is None:
        raise AudioError(path, "the file is empty: it has a header but no samples")
    floating = tracks[track].codec_context.name.startswith("pcm_f")
    bits = 24 if floating or first.format.name.startswith("s32") else 16
    blocks = chain(_lead_in(path, container, first), _ffmpeg_blocks(path, first, frames))
    channels = tuple(stream.layout.nb_channels for stream in tracks) if len(tracks) > 1 else ()
    return Decoder(first.sample_rate, first.layout.nb_channels, bits, floating, blocks, channels)


def _lead_in(path: Path, container: Any, first: Any) -> Iterator[np.ndarray]:
    """Silence until a video's sound begins, so that times are those that a player and ELAN show."""
    pictures = [
        float(own.start_time * own.time_base) for own in container.streams.video if own.start_time is not None
    ]
    seconds = (first.time or 0) - min(pictures, default=np.inf)
    if seconds > _GAP_S and not container.format.name.startswith(("mp3", "flac")):
        _check_length(path, seconds)
        silence = np.zeros((first.sample_rate, first.layout.nb_channels), np.float32)
        for left in range(round(seconds * first.sample_rate), 0, -len(silence)):
            yield silence[:left]


def _frames(path: Path, container: Any, track: Any, packets: int) -> Iterator[Any]:
    """Junk after the last sound is harmless. A gap before it would shift all later times."""
    import av

    track.codec_context.options = {"err_detect": "crccheck+explode"}
    junk, due, decoded, reached = None, None, 0, 0.0
    for packet in container.demux():
        if packet.pts is not None:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        try:
            frames = packet.decode() if packet.stream is track else []
        except av.InvalidDataError as error:
            junk = error
            continue
        if junk and frames and packet.size:
            raise junk
        decoded += packet.stream is track and packet.size > 0
        for frame in frames:
            if due is not None and frame.time is not None and frame.time - due > _GAP_S:
                raise AudioError(
                    path, f"damaged: {frame.time - due:.2f} s of sound are missing at {due:.2f} s"
                )
            due = None if frame.time is None else frame.time + frame.samples / frame.sample_rate
            reached = max(reached, due or 0)
            yield frame
    stated = (container.duration or 0) / av.time_base
    if decoded < packets - 1:
        raise _cut_short(path, reached, reached * packets / max(decoded, 1))
    if container.format.name.split(",")[0] in _TIMED and reached < stated - _SHORTFALL_S:
        raise _cut_short(path, reached, stated)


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
