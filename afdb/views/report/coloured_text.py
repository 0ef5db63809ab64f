"""The text as it was shown to the reader, with each word's deviation."""

import unicodedata
from bisect import bisect_right
from typing import NamedTuple

import polars as pl

from afdb.articulation.pronunciation import pronounce

# A word gets a darker shade from each of these scores up. Most healthy words stay under the first.
SHADE_LIMITS = (2, 3, 5)


class Piece(NamedTuple):
    """A word, after the spaces and punctuation `before` it. `z` is None if it was not scored."""

    before: str
    word: str
    z: float | None = None
    flagged: bool = False

    @property
    def shade(self) -> int | None:
        return None if self.z is None else bisect_right(SHADE_LIMITS, self.z)


def coloured_text(words: pl.DataFrame, text: str | None, language: str | None) -> list[Piece]:
    """`words` are one recording's rows of `deviation.words`.

    Without a words tier they are stretches of time, which are then listed in place of the text.
    """
    scored = {row[0]: row[1:] for row in words.select("position", "word", "z", "flagged").iter_rows()}
    written = (
        dict(enumerate((word.text for word in pronounce(text, language)), 1)) if text and language else {}
    )
    if not text or any(written.get(position) != word for position, (word, *_) in scored.items()):
        return [
            Piece(" · " if index else "", *scored[position]) for index, position in enumerate(sorted(scored))
        ]
    pieces, rest = [], unicodedata.normalize("NFC", text)
    for position, word in written.items():
        before, _, rest = rest.partition(word) if word in rest else (" ", "", rest)
        pieces.append(Piece(before, *scored.get(position, (word,))))
    return [*pieces, Piece(rest, "")]
