"""What an audio file's own structure says of its sound, where decoders would trust or skip it in silence."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import SEEK_END, RawIOBase
from typing import Any, BinaryIO, NamedTuple

# Writers disagree by a header's length on what a size includes.
_SLACK_BYTES = 256
# Programs that write to a pipe state a size that is about the largest, signed or not.
_UNKNOWN_SIZES = (range(2**31 - 2**24 - 64, 2**31 + 64), range(2**32 - 2**16, 2**32), range(2**62, 2**64))
_JOINED = "it is several files, joined end to end. Split it, or save it again"
_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LIST", b"id3 ")
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class DamageError(Exception):
    """The argument says what is wrong with the file."""


class Stream(RawIOBase):
    """The bytes of a file from `start` up to `end`, as a file, with a `patch` laid over them `at` a place."""

    def __init__(self, file: BinaryIO, start: int, end: int, at: int = 0, patch: bytes = b"") -> None:
        self._file, self._start, self._length, self._at, self._patch = file, start, end - start, at, patch
        self._position = 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self._length)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        first = self._position
        data = _read(self._file, self._start + first, max(min(len(buffer), self._length - first), 0))
        buffer[0 : len(data)] = data
        for place in range(max(self._at, first), min(self._at + len(self._patch), first + len(data))):
            buffer[place - first : place - first + 1] = self._patch[place - self._at : place - self._at + 1]
        self._position += len(data)
        return len(data)


@dataclass(frozen=True)
class Contents:
    """The `streams` to decode one after another, none standing for the file as it is.

    The header promises so many `samples`, or so many `packets` of an MP3.
    """

    streams: tuple[Stream, ...] = ()
    samples: int = 0
    packets: int = 0


class Chunk(NamedTuple):
    """Its content lies from `start` up to `end`, as its header has it. The next one begins at `following`."""

    name: bytes
    start: int
    end: int
    following: int


class _Layout(NamedTuple):
    """How a format's chunks are written. `counted` bytes of a chunk's header are part of its size."""

    first: int
    header: str
    alignment: int
    sound: tuple[bytes, ...]
    counted: int = 0


NSP = b"FORMDS16"
_WAV = _Layout(12, "<4sI", 2, (b"data",))
_LAYOUTS = {
    NSP: _Layout(12, "<4sI", 2, (b"SDA_", b"SD_B", b"SDAB")),
    **dict.fromkeys([b"RIFF", b"RF64", b"BW64"], _WAV),
    b"RIFX": _Layout(12, ">4sI", 2, (b"data",)),
    b"riff": _Layout(40, "<4s12xQ", 8, (b"data",), 24),
    b"FORM": _Layout(12, ">4sI", 2, (b"SSND",)),
    b"caff": _Layout(8, ">4sQ", 1, (b"data",)),
}


def inspect(file: BinaryIO) -> Contents:
    """How to get all of a file's sound. Raises `DamageError` if some of it is gone."""
    size, head = file.seek(0, SEEK_END), _read(file, 0, 1024).ljust(32, b"\0")
    if head[8:12] == b"AVI ":
        _check_end(size, 0, int.from_bytes(head[4:8], "little"))
    elif head[4:8] == b"ftyp":
        _check_boxes(file, size)
    elif _layout(head):
        return _chunked(file, head, size)
    if head.startswith(b".snd"):
        start, length = struct.unpack_from(">II", head, 4)
        return _measured(file, size, Chunk(b"", start, start + length, start + length), 8, ">I")
    if head.startswith(b"OggS"):
        links = list(_ogg_links(file, size))
        return Contents(tuple(Stream(file, *link) for link in links) if len(links) > 1 else ())
    if head.startswith(b"fLaC"):
        # The decoder would stop at the stated length, so it is told that there is none.
        end = size - 128 * (_read(file, max(size - 128, 0), 3) == b"TAG")
        stream = Stream(file, 0, end, 21, bytes([head[21] & 0xF0, 0, 0, 0, 0]))
        return Contents((stream,), samples=int.from_bytes(head[21:26]) % 2**36)
    if head.startswith(b"NIST_1A") and (count := re.search(rb"sample_count -i (\d+)", head)):
        return Contents(samples=int(count[1]))
    return Contents(packets=_mp3_packets(file, head))


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(count)


def _layout(head: bytes) -> _Layout | None:
    return next((layout for mark, layout in _LAYOUTS.items() if head.startswith(mark)), None)


def chunks(file: BinaryIO, start: int | None = None) -> Iterator[Chunk]:
    """The chunks of a WAV, AIFF, CAF or NSP file, from the first or from a place, as far as they go."""
    layout, size = _layout(_read(file, 0, 8)) or _WAV, file.seek(0, SEEK_END)
    start, header = start or layout.first, struct.Struct(layout.header)
    while start + header.size <= size:
        name, length = header.unpack(_read(file, start, header.size))
        if not re.fullmatch(rb"[\x20-\x7e]{4}", name):
            return
        length = max(length - layout.counted, 0)
        end = start + header.size + length
        yield (chunk := Chunk(name, start + header.size, end, end + -length % layout.alignment))
        start = chunk.following


def _chunked(file: BinaryIO, head: bytes, size: int) -> Contents:
    layout = _layout(head) or _WAV
    sound = next((chunk for chunk in chunks(file) if chunk.name in layout.sound), None)
    if sound is None:
        return Contents()
    if head[12:16] == b"ds64":
        length = int.from_bytes(head[28:36], "little")
        sound = Chunk(sound.name, sound.start, sound.start + length, sound.start + length + length % 2)
        return _measured(file, size, sound, 28, "<Q")
    field = layout.header[0] + layout.header[-1]
    return _measured(file, size, sound, sound.start - struct.calcsize(field), field, layout.counted)


def _measured(file: BinaryIO, size: int, sound: Chunk, at: int, field: str, counted: int = 0) -> Contents:
    """Compare the sound's stated size, a `field` that stands `at` a place, with what the file holds."""
    _check_end(size, sound.start - counted, sound.end)
    if not _is_more_sound(file, size, sound):
        return Contents()
    # A recorder that was stopped abruptly has not brought its header up to date.
    tail = _read(file, first := max(size - 2**16, sound.end), 2**16)
    tag = re.search(rb"(?s)LIST....(INFO|adtl)|(id3|ID3) ....ID3", tail)
    end = first + tag.start() if tag else size
    if (length := end - sound.start + counted) >= 256 ** struct.calcsize(field):
        raise DamageError("it holds more sound than its format can state. Save it as RF64 or FLAC")
    return Contents((Stream(file, 0, end, at, struct.pack(field, length)),))


def _check_end(size: int, start: int, end: int) -> None:
    if end > size + _SLACK_BYTES and not any(end - start in sizes for sizes in _UNKNOWN_SIZES):
        share = max(100 * (size - start) // (end - start), 0)
        raise DamageError(f"cut short: it holds {share}% of the sound that its header states")


def _check_boxes(file: BinaryIO, size: int) -> None:
    """An MP4 or MOV file starts only once."""
    start = 0
    while start + 16 <= size:
        length, name, long_length = struct.unpack(">I4sQ", _read(file, start, 16))
        if start and name == b"ftyp":
            raise DamageError(_JOINED)
        if (length := long_length if length == 1 else length) < 8:
            return
        start += length


def _is_more_sound(file: BinaryIO, size: int, sound: Chunk) -> bool:
    """Whether the bytes after the stated sound are neither chunks, tags nor padding."""
    if size - sound.end <= _SLACK_BYTES:
        return False
    for start in {sound.end, sound.following}:  # Some writers forget to align.
        if _read(file, start, 4) == _read(file, 0, 4):
            raise DamageError(_JOINED)
        following = next(chunks(file, start), None)
        if (following and following.end <= size) or _read(file, start, 8).startswith(_TAGS):
            return False
    return any(_read(file, start, 2**20).strip(b"\0") for start in range(sound.end, size, 2**20))


def _ogg_links(file: BinaryIO, size: int) -> Iterator[tuple[int, int]]:
    """Where each of a chain's recordings starts and ends. Every page must be there, and whole."""
    first = start = 0
    expected: dict[int, int] = {}
    while len(header := _read(file, start, 27)) == 27 and header.startswith(b"OggS"):
        flags, serial, number, checksum, count = struct.unpack_from("<B8xIIIB", header, 5)
        sizes = file.read(count)
        page = header[:22] + bytes(4) + header[26:] + sizes + file.read(sum(sizes))
        if _ogg_checksum(page) != checksum or number != expected.get(serial, number if flags & 2 else -1):
            raise DamageError(f"damaged or cut short: sound is missing at byte {start:,}")
        expected[serial], start = number + 1, start + len(page)
        if flags & 4:
            del expected[serial]
            if not expected:
                yield first, start
                first = start
    if expected or b"OggS" in _read(file, start, size):
        raise DamageError(f"damaged or cut short: sound is missing at byte {start:,}")


def _ogg_checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with every bit order reversed, and nothing inverted."""
    mirrored = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_REVERSED_BITS))


def _mp3_packets(file: BinaryIO, head: bytes) -> int:
    """The number of packets that an MP3's first one states, or 0."""
    if head.startswith(b"ID3"):
        head = _read(file, 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1])), 64)
    stated = re.match(
        rb"(?s)\xff.{12,37}?(?:(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f]|VBRI.{10})(....)", head
    )
    return int.from_bytes(stated[1]) if stated else 0
