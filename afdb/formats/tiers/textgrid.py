"""Praat's TextGrids: reading the text, chronological and binary forms, and writing the long text form.

Praat's own reader is not used: it drops the interval after one of zero length, and a second point at a time.
"""

import heapq
import io
import json
import math
import re
import struct
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path

from afdb.errors import AfdbError
from afdb.formats.tiers.segments import Segment, numbered

# Praat keeps its state in globals.
PRAAT_LOCK = threading.RLock()

# Start, end and label. Equal times make a point.
Mark = tuple[float, float, str]
_Tier = tuple[str, list[Mark]]

_BINARY = b"ooBinaryFile"
_CHRONOLOGICAL = "Praat chronological TextGrid text file"
# Whatever does not start like a value is a comment, such as `xmin =`, `[1]` and the rest of a line after `!`.
_VALUE = re.compile(
    r"""(?:[\s=]++ | ![^\n]*+ | \[[^\]\n]*+\] | (?![-+]?\.?\d)[^\s="<]++)*+
    (?: "(?P<text>(?:[^"]++|"")*+)"(?![^\s!])
      | (?P<number>[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?)[a-z]*(?![^\s!])
      | (?P<flag><\w+>) | (?P<broken>\S+) | (?P<end>\Z))""",
    re.VERBOSE,
)


def read_textgrid(path: str | PathLike[str]) -> list[Segment]:
    """All intervals and points, tier by tier, unlabelled ones too. A repeated tier name gets `_2`."""
    data = Path(path).read_bytes()
    try:
        tiers = _read(_BinaryValues(data) if data.startswith(_BINARY) else _TextValues(_decoded(data)))
    except (ValueError, struct.error) as error:
        raise AfdbError(f"{path}: cannot be read as a TextGrid ({error})") from error
    names = numbered(from_trigraphs(name).strip() or "tier" for name, _ in tiers)
    return [
        Segment(name, *mark)
        for name, (_, marks) in zip(names, tiers, strict=True)
        for mark in _as_praat_shows(marks)
    ]


@cache
def from_trigraphs(label: str) -> str:
    r"""The label as Praat shows it: `\sh` is ʃ."""
    if not re.search(r"\\..", label):
        return label
    from parselmouth import TextGrid
    from parselmouth.praat import call

    with PRAAT_LOCK:
        grid = TextGrid(0, 1, ["label"], [])
        call(grid, "Set interval text", 1, 1, label)
        call(grid, "Convert to Unicode")
        return call(grid, "Get label of interval", 1, 1)


def _as_praat_shows(marks: list[Mark]) -> list[Mark]:
    # A tier with a backslash that starts no trigraph is in X-SAMPA, where `r\Et` holds no Greek letter.
    shown = [(start, end, from_trigraphs(label)) for start, end, label in marks]
    return marks if any("\\" in label for *_, label in shown) else shown


def _decoded(data: bytes) -> str:
    try:
        # Like JSON, a TextGrid starts in ASCII, which tells UTF-8 from UTF-16.
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return data.decode("cp1252")  # Praat's own rule on Windows.


class _TextValues:
    """The numbers, quoted texts and flags of a text file, in turn."""

    def __init__(self, text: str) -> None:
        self._text = re.sub(r"\r\n?", "\n", text).rstrip("\0\x1a")
        self._values = _VALUE.finditer(self._text)
        self._next = self._last = next(self._values)

    def _take(self, kind: str) -> str:
        self._last = self._next
        if self._last.lastgroup != kind:
            found = self._last[self._last.lastgroup or 0][:40]
            raise self.error(f"expected a {kind}, but " + (f"found {found!r}" if found else "the file ends"))
        self._next = next(self._values)
        return self._last[kind]

    def error(self, cause: str) -> ValueError:
        line = self._text.count("\n", 0, self._last.end()) + 1
        return ValueError(f"line {line}: {cause}")

    def time(self) -> float:
        return float(self._take("number").replace(",", ".")) + 0.0

    def count(self) -> int:
        return int(max(0, min(self.time(), 2**31)))

    def text(self) -> str:
        return self._take("text").replace('""', '"')

    class_name = file_type = text

    def exists(self) -> bool:
        return self._take("flag").lower() != "<absent>"

    def comes(self, kind: str) -> bool:
        return self._next.lastgroup == kind


class _BinaryValues:
    """The same values, from a binary file."""

    def __init__(self, data: bytes) -> None:
        self._file = io.BytesIO(data)

    def _take(self, layout: str) -> tuple:
        return struct.unpack(layout, self._file.read(struct.calcsize(layout)))

    def error(self, cause: str) -> ValueError:
        return ValueError(f"byte {self._file.tell()}: {cause}")

    def time(self) -> float:
        return self._take(">d")[0] + 0.0

    def count(self) -> int:
        return self._take(">i")[0]

    def text(self) -> str:
        if (length := self._take(">H")[0]) != 0xFFFF:
            return self._take(f"{length}s")[0].decode("latin-1")
        units = bytearray()
        for _ in range(self._take(">H")[0]):
            units += self._take("2s")[0]
            if 0xD8 <= units[-2] <= 0xDB:  # The first half of a character.
                units += self._take("2s")[0]
        return units.decode("utf-16-be")

    def class_name(self) -> str:
        return self._file.read(self._take("B")[0]).decode("latin-1")

    def file_type(self) -> str:
        return self._file.read(len(_BINARY)).decode()

    def exists(self) -> bool:
        return self._take("?")[0]

    def comes(self, kind: str) -> bool:
        """Only Praat writes this form, so nothing comes after what the counts announce."""
        return False


_Values = _TextValues | _BinaryValues


def _read(values: _Values) -> list[_Tier]:
    """Each tier's name and marks. A file that was edited by hand may hold more than its counts say."""
    if values.file_type() == _CHRONOLOGICAL:
        return _read_chronological(values)
    if (held := values.class_name()) != "TextGrid":
        raise values.error(f"it holds a {held[:40]}")
    values.time(), values.time()
    tiers: list[_Tier] = []
    announced = values.count() if values.exists() else 0
    while len(tiers) < announced or values.comes("text"):
        name, blank = _read_heading(values)
        count, marks = values.count(), list[Mark | None]()
        while len(marks) < count or values.comes("number"):
            marks.append(_read_mark(values, bool(blank)))
        tiers.append((name, list(filter(None, marks)) or blank))
    if values.comes("broken"):
        values.time()
    return tiers


def _read_chronological(values: _Values) -> list[_Tier]:
    values.time(), values.time()
    headings = [_read_heading(values) for _ in range(values.count())]
    tiers: list[_Tier] = [(name, []) for name, _ in headings]
    while not values.comes("end"):
        if not 0 <= (tier := values.count() - 1) < len(tiers):
            raise values.error(f"there is no tier {tier + 1}")
        if mark := _read_mark(values, bool(headings[tier][1])):
            tiers[tier][1].append(mark)
    return tiers


def _read_heading(values: _Values) -> _Tier:
    """The tier as it is before anything is marked: one unlabelled interval, or no points."""
    if (kind := values.class_name()) not in ("IntervalTier", "TextTier", "PointTier"):
        raise values.error(f"expected the start of a tier, but found {kind[:40]!r}")
    name, start, end = values.text(), values.time(), values.time()
    return name, [(start, end, "")] if kind == "IntervalTier" else []


def _read_mark(values: _Values, is_interval: bool) -> Mark | None:
    """None for an interval with neither length nor label, which would pass for a point."""
    start = values.time()
    end = values.time() if is_interval else start
    if not -math.inf < start <= end < math.inf:
        raise values.error(f"an interval runs from {start:g} to {end:g} s")
    label = values.text()
    return None if is_interval and start == end and not label.strip() else (start, end, label)


def textgrid_text(tiers: Mapping[str, Iterable[Mark]], duration_s: float) -> str:
    """Praat allows no overlap in a tier, and no points among intervals: those go to `NAME_2` and on."""
    lanes = [(name, lane) for name, marks in tiers.items() for lane in _lanes(marks)]
    start = min([0.0, *(lane[0][0] for _, lane in lanes if lane)])
    end = max([duration_s, *(lane[-1][1] for _, lane in lanes if lane)])
    lines = [
        'File type = "ooTextFile"\nObject class = "TextGrid"\n',
        f"xmin = {start!r}\nxmax = {end!r}\ntiers? <exists>\nsize = {len(lanes)}\nitem []:",
    ]
    names = numbered(name for name, _ in lanes)
    for number, (name, (_, lane)) in enumerate(zip(names, lanes, strict=True), 1):
        is_points = bool(lane) and lane[0][0] == lane[0][1]
        lines += [
            f"    item [{number}]:",
            f'        class = "{"TextTier" if is_points else "IntervalTier"}"',
            f"        name = {_quoted(name)}\n        xmin = {start!r}\n        xmax = {end!r}",
            *(_points(lane) if is_points else _intervals(list(_filled(lane, start, end)))),
        ]
    return "\n".join(lines) + "\n"


def _lanes(marks: Iterable[Mark]) -> list[list[Mark]]:
    """Intervals, then points, each in the first lane that is free. No marks make one empty lane."""
    ordered = sorted(marks)
    intervals = _packed([mark for mark in ordered if mark[0] < mark[1]])
    return [*intervals, *_packed([mark for mark in ordered if mark[0] == mark[1]])] or [[]]


def _packed(marks: Sequence[Mark]) -> list[list[Mark]]:
    lanes: list[list[Mark]] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for mark in marks:
        start, end, _ = mark
        # Intervals may touch, but two points may not.
        while busy and (busy[0][0] < start or busy[0][0] == start < end):
            heapq.heappush(free, heapq.heappop(busy)[1])
        index = heapq.heappop(free) if free else len(lanes)
        if index == len(lanes):
            lanes.append([])
        lanes[index].append(mark)
        heapq.heappush(busy, (end, index))
    return lanes


def _filled(marks: Iterable[Mark], start: float, end: float) -> Iterator[Mark]:
    """An interval tier has no holes."""
    for mark in marks:
        if mark[0] > start:
            yield start, mark[0], ""
        yield mark
        start = mark[1]
    if start < end:
        yield start, end, ""


def _intervals(marks: Sequence[Mark]) -> Iterator[str]:
    yield f"        intervals: size = {len(marks)}"
    for number, (start, end, label) in enumerate(marks, 1):
        yield (
            f"        intervals [{number}]:\n            xmin = {start!r}\n            xmax = {end!r}\n"
            f"            text = {_quoted(label)}"
        )


def _points(marks: Sequence[Mark]) -> Iterator[str]:
    yield f"        points: size = {len(marks)}"
    for number, (time, _, label) in enumerate(marks, 1):
        yield f"        points [{number}]:\n            number = {time!r}"
        yield f"            mark = {_quoted(label)}"


def _quoted(text: str) -> str:
    # Praat would end the file at a NUL.
    return '"' + text.replace('"', '""').replace("\0", " ") + '"'
