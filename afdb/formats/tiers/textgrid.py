"""Reading Praat's TextGrids, in any form that Praat itself reads."""

import re
import threading
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import parselmouth
from parselmouth.praat import call

from afdb.errors import AfdbError
from afdb.formats.tiers.segments import Segment, numbered

# Praat keeps its state in globals.
PRAAT_LOCK = threading.RLock()

# Praat crashes on a TextGrid that says it has no tiers.
_TIERLESS_TEXT = re.compile(rb"[^<]*<absent>", re.IGNORECASE)
_TIERLESS_BINARY = re.compile(rb"ooBinaryFile\x08TextGrid.{16}\x00", re.DOTALL)


def read_textgrid(path: str | PathLike[str]) -> list[Segment]:
    """All intervals and points, tier by tier, unlabelled ones too. A repeated tier name gets `_2`."""
    with Path(path).open("rb") as file:
        start = file.read(4096)
    if _TIERLESS_BINARY.match(start) or _TIERLESS_TEXT.match(start.replace(b"\0", b"")):
        return []
    with PRAAT_LOCK:
        try:
            grid = parselmouth.read(str(Path(path).absolute()))
            if not isinstance(grid, parselmouth.TextGrid):
                raise AfdbError(f"{path}: not a TextGrid")
            tiers = range(1, call(grid, "Get number of tiers") + 1)
            names = numbered(call(grid, "Get tier name", tier).strip() or "tier" for tier in tiers)
            return [
                segment
                for tier, name in zip(tiers, names, strict=True)
                for segment in _segments(call(grid, "Extract one tier", tier), name)
            ]
        except (parselmouth.PraatError, ValueError) as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise AfdbError(f"{path}: Praat cannot read this TextGrid ({cause})") from error


def _segments(tier: parselmouth.TextGrid, name: str) -> Iterator[Segment]:
    # One listing costs as much as asking Praat for a few cells.
    table = call(tier, "Down to Table", "no", 17, "no", "yes")
    count = call(table, "Get number of rows")
    rows = [line.split("\t") for line in call(table, "List", "no").split("\n")[1:-1]]
    if len(rows) != count or any(len(row) != 3 for row in rows):  # A label holds a tab or a line break.
        rows = [
            [call(table, "Get value", number, "tmin"), "?", call(table, "Get value", number, "tmax")]
            for number in range(1, count + 1)
        ]
    for number, (start, label, end) in enumerate(rows, 1):
        if label == "?":  # Also how an empty cell is listed.
            label = call(table, "Get value", number, "text")
        yield Segment(name, float(start) + 0.0, float(end), label)
