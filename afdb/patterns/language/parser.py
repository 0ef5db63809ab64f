"""From a pattern's text to its syntax tree, by recursive descent.

pattern  = sequence {"|" sequence}
sequence = item {"-" [span "-"] item}
item     = ["@"] (step | "(" pattern ")")
step     = "<" test {"," test} ">"
test     = ("+" | "-") feature | feature comparison number | tier relation label | span
span     = [number [unit]] ".." [number] unit
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from afdb.articulation.features import FEATURES, PRESENT
from afdb.errors import AfdbError, did_you_mean
from afdb.patterns.language.syntax import (
    ADJACENT,
    ANY_DURATION,
    MS_PER_FRAME,
    SHORTEST_RUN,
    Branch,
    FeatureTest,
    Pattern,
    PatternError,
    Span,
    Step,
    TierTest,
)
from afdb.store.library import resolve

MAX_CHARACTERS = 10_000
MAX_NESTING = 16
MAX_TESTS_IN_STEP = 32
MAX_TIER_TESTS = 32
MAX_STEPS_IN_ROW = 16
# Alternatives multiply: (A|B)-(C|D) has four branches of two steps.
MAX_STEPS_IN_ALL = 128
MAX_GAP_MS = 60_000
MAX_DURATION_MS = 3_600_000

_CLOSERS = {"<": ">", "{": "}"}
_COMPARISONS = (">", ">=", "<", "<=")
_RELATIONS = ("=", "!=", "~", "!~")
_UNIT_MS = {"ms": 1, "s": 1000}

_ALIASES = {
    "manner_null": ("silence", "silent", "pause"),
    "manner_approx": ("approximant",),
    "manner_fric": ("fricative",),
    "manner_stop": ("plosive",),
    "place_alveol": ("alveolar",),
    "place_labial": ("bilabial", "labiodent", "labiodental"),
    "voice_unvoiced": ("voiceless",),
    "round_round": ("rounded",),
    "round_unround": ("unrounded",),
}

_LAST_PARTS = {feature: feature.partition("_")[2] for feature in FEATURES}
_USES = Counter(_LAST_PARTS.values())

FEATURE_NAMES = {
    **{part: feature for feature, part in _LAST_PARTS.items() if _USES[part] == 1},
    **{alias: feature for feature, aliases in _ALIASES.items() for alias in aliases},
    **{feature: feature for feature in FEATURES},
}

_TIER_ALIASES = {"word": "words", "phone": "phones"}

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


def parse(text_or_name: str) -> Pattern:
    """Parse a pattern, or the named one in `queries/`."""
    if len(text_or_name) > MAX_CHARACTERS:
        raise AfdbError(f"The pattern is longer than {MAX_CHARACTERS:,} characters")
    return _Parser(resolve(text_or_name, "pattern")).pattern()


class Token(NamedTuple):
    """`kind` is `number`, `word`, `label`, `end`, or the sign itself."""

    kind: str
    text: str
    position: int


def _tokens(text: str) -> Iterator[Token]:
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


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_tokens(text))
        self.index = 0

    def pattern(self) -> Pattern:
        branches = self.alternatives(depth=0)
        self.expect("end", "- and another step, or the end of the pattern")
        if len({branch.marked is None for branch in branches}) > 1:
            mark = next(token for token in self.tokens if token.kind == "@")
            raise self.error("Mark a step in every alternative, or put @ before their bracket.", mark)
        pattern = Pattern(self.text, tuple(dict.fromkeys(branches)))
        if excess := pattern.tier_tests[MAX_TIER_TESTS:]:
            cause = f'A pattern can have at most {MAX_TIER_TESTS} tier tests. Join some: word~"^(kat|pak)$".'
            raise PatternError(cause, self.text, excess[0].tier_position)
        return pattern

    def alternatives(self, depth: int) -> list[Branch]:
        branches = self.sequence(depth)
        while bar := self.accept("|"):
            branches += self.sequence(depth)
            self.check_size(branches, bar)
        return branches

    def sequence(self, depth: int) -> list[Branch]:
        branches = self.item(depth)
        while self.accept("-"):
            gap = self.gap() if self.peek().kind in ("number", "..") else ADJACENT
            place = self.peek()
            rests = self.item(depth)
            branches = [self.joined(first, gap, rest, place) for first in branches for rest in rests]
            self.check_size(branches, place)
        return branches

    def joined(self, first: Branch, gap: Span, rest: Branch, place: Token) -> Branch:
        if first.marked is not None and rest.marked is not None:
            raise self.error("Only one step can be marked with @.", place)
        marked = first.marked if rest.marked is None else len(first.steps) + rest.marked
        return Branch(first.steps + rest.steps, (*first.gaps, gap, *rest.gaps), marked)

    def check_size(self, branches: list[Branch], place: Token) -> None:
        lengths = [len(branch.steps) for branch in branches]
        if max(lengths) > MAX_STEPS_IN_ROW:
            raise self.error(f"A pattern can have at most {MAX_STEPS_IN_ROW} steps in a row.", place)
        if sum(lengths) > MAX_STEPS_IN_ALL:
            raise self.error(f"Written out, the alternatives have more than {MAX_STEPS_IN_ALL} steps.", place)

    def item(self, depth: int) -> list[Branch]:
        mark = self.accept("@")
        if bracket := self.accept("("):
            if depth == MAX_NESTING:
                raise self.error(f"Brackets can be nested at most {MAX_NESTING} deep.", bracket)
            branches = self.alternatives(depth + 1)
            self.expect(")", "-, | or the closing )")
        else:
            branches = [Branch((self.step(),))]
        if mark and any(branch.marked is not None for branch in branches):
            raise self.error("Only one step can be marked with @.", mark)
        return [replace(branch, marked=0) for branch in branches] if mark else branches

    def step(self) -> Step:
        opener = self.accept(*_CLOSERS) or self.expect("<", "a step, such as <+vowel>")
        tests = [self.test()]
        while comma := self.accept(","):
            if len(tests) == MAX_TESTS_IN_STEP:
                raise self.error(f"A step can have at most {MAX_TESTS_IN_STEP} tests.", comma)
            tests.append(self.test())
        self.expect(_CLOSERS[opener.kind], f"a comma or the closing {_CLOSERS[opener.kind]}")
        durations = [test for test in tests if isinstance(test, Span)]
        if len(durations) > 1:
            raise self.error("A step can have only one duration.", opener)
        if len(durations) == len(tests):
            raise self.error("A step needs a test beside its duration, as in <+stop,30..120ms>.", opener)
        return Step(
            tuple(test for test in tests if isinstance(test, FeatureTest)),
            tuple(test for test in tests if isinstance(test, TierTest)),
            durations[0] if durations else ANY_DURATION,
        )

    def test(self) -> FeatureTest | TierTest | Span:
        if self.peek().kind in ("number", ".."):
            return self.duration()
        if sign := self.accept("+", "-"):
            name = self.expect("word", "a feature, such as vowel")
            if self.at_comparison():
                raise self.error(f"A comparison takes no sign: write {name.text}>0.3.", sign)
            return FeatureTest(self.feature(name), ">=" if sign.kind == "+" else "<", PRESENT)
        name = self.accept("label") or self.expect("word", 'a test, such as +vowel, nasal>0.3 or word="kat"')
        if self.at_comparison():
            return FeatureTest(self.feature(name), self.advance().kind, self.threshold())
        if relation := self.accept(*_RELATIONS):
            if self.peek().kind == "number" and name.text.lower() in FEATURE_NAMES:
                raise self.error("Compare a feature with >, >=, < or <=.", relation)
            label = self.accept("word") or self.expect("label", 'a label in quotes, such as "kat"')
            tier = _TIER_ALIASES.get(name.text.lower(), name.text.lower())
            return TierTest(tier, relation.kind, label.text, name.position, label.position)
        self.feature(name)
        raise self.error(f"Write +{name.text}, -{name.text}, or a comparison such as {name.text}>0.3.", name)

    def at_comparison(self) -> bool:
        """`>` also closes a step, so only a number after it makes a comparison."""
        return self.peek().kind in _COMPARISONS and self.tokens[self.index + 1].kind == "number"

    def feature(self, name: Token) -> str:
        word = name.text.lower()
        if word in FEATURE_NAMES:
            return FEATURE_NAMES[word]
        if candidates := [feature for feature, last in _LAST_PARTS.items() if last == word]:
            raise self.error(f"{name.text} is ambiguous. Write one of {', '.join(candidates)}.", name)
        advice = did_you_mean(word, FEATURE_NAMES) or " `afdb query --help` lists the features."
        raise self.error(f"There is no feature {name.text!r}.{advice}", name)

    def threshold(self) -> float:
        number = self.advance()
        if Decimal(number.text) > 1:
            raise self.error("Scores lie between 0 and 1.", number)
        following = [token.kind for token in self.tokens[self.index : self.index + 3]]
        if following[:2] == [",", "number"] and following[2] not in ("..", "word"):
            raise self.error("Write decimals with a point, as in 0.3.", self.peek())
        return round(float(number.text), 9)

    def duration(self) -> Span:
        place = self.peek()
        span = self.span("A duration", MAX_DURATION_MS)
        if span.longest is not None and span.longest < SHORTEST_RUN:
            raise self.error(f"A run lasts at least {SHORTEST_RUN * MS_PER_FRAME} ms.", place)
        return span._replace(shortest=max(span.shortest, SHORTEST_RUN))

    def gap(self) -> Span:
        place = self.peek()
        span = self.span("A gap", MAX_GAP_MS)
        if span.longest is None:
            raise self.error("A gap needs an upper bound, as in 0..80ms.", place)
        self.expect("-", "- between the gap and the next step")
        return span

    def span(self, what: str, limit_ms: int) -> Span:
        place = self.peek()
        low = self.accept("number")
        low_unit = self.unit() if low and self.peek().kind == "word" else None
        self.expect("..", "a range, such as 30..120ms")
        high = self.accept("number")
        unit = low_unit if low_unit and not high else self.unit()
        low_ms = Decimal(low.text) * (low_unit or unit) if low else 0
        high_ms = Decimal(high.text) * unit if high else None
        if max(low_ms, high_ms or 0) > limit_ms:
            raise self.error(f"{what} can be at most {limit_ms // 1000:,} s.", place)
        if high_ms is not None and high_ms < low_ms:
            raise self.error("The smaller bound comes first.", place)
        shortest = math.ceil(low_ms / MS_PER_FRAME)
        longest = None if high_ms is None else math.floor(high_ms / MS_PER_FRAME)
        if longest is not None and longest < shortest:
            raise self.error(f"Times go in steps of {MS_PER_FRAME} ms, and this range holds none.", place)
        return Span(shortest, longest)

    def unit(self) -> int:
        if self.peek().text.lower() not in _UNIT_MS:
            raise self.error("Expected the unit ms or s.", self.peek())
        return _UNIT_MS[self.advance().text.lower()]

    def peek(self) -> Token:
        return self.tokens[self.index]

    def advance(self) -> Token:
        self.index += 1
        return self.tokens[self.index - 1]

    def accept(self, *kinds: str) -> Token | None:
        return self.advance() if self.peek().kind in kinds else None

    def expect(self, kind: str, wanted: str) -> Token:
        if token := self.accept(kind):
            return token
        raise self.error(f"Expected {wanted}.", self.peek())

    def error(self, cause: str, place: Token) -> PatternError:
        return PatternError(cause, self.text, place.position)
