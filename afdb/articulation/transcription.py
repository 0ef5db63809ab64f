"""How many of a text's words a listener wrote down."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

from afdb.articulation.pronunciation import Word, pronounce

# `twenty five` is `25`, and `ice cream` is `ice-cream`: one word may stand for up to this many.
_MOST_PARTS = 4
# What a listener types between words, or round a guess. In a text, some of it would mark words as not said.
_BETWEEN_WORDS = re.compile(r'[][(){}<>*_!?"…–—-]|[,;:/](?!\d)|\.(?=[^\W\d]{2})')


def sentences(text: str, language: str) -> dict[int, list[Word]]:
    """A text's words by sentence, numbered from 1 as in the word tier."""
    found: dict[int, list[Word]] = {}
    for word in pronounce(text, language):
        found.setdefault(word.sentence + 1, []).append(word)
    return found


def letters(text: str) -> str:
    """What is left of words without their case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(each for each in folded if unicodedata.category(each)[0] in "LMN")


def wordings(parts: Sequence[Sequence[Word]]) -> frozenset[str]:
    """A hash for each of some sentences and for all together. It is the same in any text that has them."""
    spellings = [letters("".join(word.text for word in words)) for words in parts]
    return frozenset(
        hashlib.sha256(each.encode()).hexdigest()[:32] for each in [*spellings, "".join(spellings)]
    )


def words_right(expected: Sequence[Word], typed: str, language: str) -> int:
    """The most expected words that the typed ones match in order, by their letters or by their sounds."""
    written = pronounce(_BETWEEN_WORDS.sub(" ", typed), language)
    wanted, given = _runs(expected, language), _runs(written, language)
    best = [[0] * (len(written) + 1) for _ in range(len(expected) + 1)]
    for row, own in enumerate(wanted, 1):
        for column, other in enumerate(given, 1):
            best[row][column] = max(
                best[row - 1][column],
                best[row][column - 1],
                *(
                    best[row - own[form]][column - other[form]] + own[form]
                    for form in own.keys() & other.keys()
                    if 1 in (own[form], other[form])
                ),
            )
    return best[-1][-1]


def _runs(words: Sequence[Word], language: str) -> list[dict[object, int]]:
    """For each word, the letters and the sounds of the runs of words that end in it, with their lengths."""
    alone = [
        [phone for each in pronounce(word.text.lower(), language) for phone in each.phones] for word in words
    ]
    runs = []
    for end, word in enumerate(words, 1):
        # Only its sentence tells how `Dr.` or `read` sounds.
        forms: dict[object, int] = {word.phones: 1}
        for first in range(max(end - _MOST_PARTS, 0), end):
            forms[letters("".join(each.text for each in words[first:end]))] = end - first
            forms[tuple(phone for phones in alone[first:end] for phone in phones)] = end - first
        runs.append({form: length for form, length in forms.items() if form})
    return runs
