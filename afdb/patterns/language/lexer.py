"""Cutting a pattern into words, numbers, quoted labels and signs."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from afdb.patterns.language.syntax import PatternError

_TOKEN = re.compile(
    r"""(?P<number>[0-9]+(?:\.[0-9]+)?|\.[0-9]+)
    | (?P<word>[^\W\d][\w\u0300-\u036f]*)
    | (?P<label>"(?:[^"]|"")*"|'(?:[^']|'')*'|[“„][^“”]*[“”]|‘[^’]*’)
    | (?P<sign>\.\.|[<>!]=|!~|[-+<>{}()|@,=~‐‑‒–—−≤≥])
    | (?P<space>\s+)
    | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
# As word processors and journals print them.
_PLAIN_SIGNS = {**dict.fromkeys("‐‑‒–—−", "-"), "≤": "<=", "≥": ">="}
_STRAYS = {
    **dict.fromkeys("\"'“„‘", "This quote is never closed."),
    "[": "Write a step in angle brackets, as in <+vowel>, and a regular expression in quotes.",
}


class Token(NamedTuple):
    """`kind` is `number`, `word`, `label`, `end`, or the sign itself."""

    kind: str
    text: str
    position: int


def tokens(text: str) -> Iterator[Token]:
    if unreadable := re.search("[\0\ud800-\udfff]", text):
        raise PatternError("This is not a character of text.", text, unreadable.start())
    for found in _TOKEN.finditer(text):
        kind, word = str(found.lastgroup), unicodedata.normalize("NFC", found[0])
        if kind == "other":
            raise PatternError(_STRAYS.get(word, f"{word!r} has no meaning here."), text, found.start())
        if kind == "sign":
            kind = _PLAIN_SIGNS.get(word, word)
        elif kind == "label":
            word = word[1:-1].replace(word[0] * 2, word[0])
        if kind != "space":
            yield Token(kind, word, found.start())
    yield Token("end", "", len(text.rstrip()))
