"""Writing TextGrids in Praat's long text format."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence

from afdb.formats.tiers.segments import numbered

# Start, end and label. Equal times make a point.
Mark = tuple[float, float, str]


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
