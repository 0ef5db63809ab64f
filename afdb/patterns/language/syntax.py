"""A parsed pattern. `str()` of any part gives one spelling for all the ways to write it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from afdb.articulation.features import PRESENT
from afdb.errors import AfdbError
from afdb.timebase import FRAMES_PER_SECOND

MS_PER_FRAME = 1000 // FRAMES_PER_SECOND
SHORTEST_RUN = 2
# The tiers that `align` makes.
TEXT_TIERS = ("words", "phones")

_SIGNS = {(">=", PRESENT): "+", ("<", PRESENT): "-"}
_SHOWN_AROUND_ERROR = 60


class PatternError(AfdbError):
    """A fault at one place in a pattern. The message points at it with a caret."""

    def __init__(self, cause: str, text: str, position: int) -> None:
        first = max(position - _SHOWN_AROUND_ERROR, 0)
        shown = "".join(c if c.isprintable() else " " for c in text[first : position + _SHOWN_AROUND_ERROR])
        super().__init__(
            f"In the pattern, at character {position + 1}: {cause}\n  {shown}\n  {' ' * (position - first)}^"
        )
        self.position = position


class Span(NamedTuple):
    """Bounds on a number of frames, both included."""

    shortest: int
    longest: int | None

    def __str__(self) -> str:
        longest = "" if self.longest is None else self.longest * MS_PER_FRAME
        return f"{self.shortest * MS_PER_FRAME}..{longest}ms"


ANY_DURATION = Span(SHORTEST_RUN, None)
# A plain `-` leaves one frame free.
ADJACENT = Span(0, 1)


@dataclass(frozen=True)
class FeatureTest:
    feature: str
    operator: str
    threshold: float

    @property
    def sign(self) -> str | None:
        """`+` or `-` if the test is one that the index holds."""
        return _SIGNS.get((self.operator, self.threshold))

    def __str__(self) -> str:
        if self.sign:
            return self.sign + self.feature
        return self.feature + self.operator + f"{self.threshold:.9f}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class TierTest:
    tier: str
    operator: str
    label: str
    tier_position: int = field(default=0, compare=False)
    label_position: int = field(default=0, compare=False)

    def __str__(self) -> str:
        tier = self.tier if self.tier.isascii() and self.tier.isalpha() else _quoted(self.tier)
        return tier + self.operator + _quoted(self.label)


@dataclass(frozen=True)
class Step:
    """Tests that hold together on a frame, in the order written."""

    features: tuple[FeatureTest, ...]
    tiers: tuple[TierTest, ...] = ()
    duration: Span = ANY_DURATION

    @property
    def present(self) -> list[str]:
        """The features that the step wants high."""
        return [test.feature for test in self.features if test.operator.startswith(">")]

    def __str__(self) -> str:
        tests = sorted({str(test) for test in (*self.features, *self.tiers)})
        return f"<{','.join(tests + [str(self.duration)] * (self.duration != ANY_DURATION))}>"


@dataclass(frozen=True)
class Branch:
    """Steps in a row, with one choice made at each alternative. `gaps[i]` follows `steps[i]`."""

    steps: tuple[Step, ...]
    gaps: tuple[Span, ...] = ()
    marked: int | None = None

    @property
    def anchor(self) -> int:
        """The index of the step whose start is the match's anchor."""
        return self._usual_anchor if self.marked is None else self.marked

    @property
    def _usual_anchor(self) -> int:
        return min(1, len(self.steps) - 1)

    def feature(self, index: int) -> str | None:
        """The feature that a step is about, if it wants any high.

        That is the first one which the neighbouring step does not share. In the anchor step,
        any other feature goes before `vowel`: `<+vowel,+nasal>` is about nasality.
        """
        shared = self.steps[abs(index - 1)].present if len(self.steps) > 1 else []
        return min(
            self.steps[index].present,
            key=lambda feature: (feature in shared, index == self.anchor and feature == "manner_vowel"),
            default=None,
        )

    def spelling(self, *, mark: bool) -> str:
        joints = ["", *("-" if gap == ADJACENT else f"-{gap}-" for gap in self.gaps)]
        return "".join(
            f"{joint}{'@' * (mark and index == self.anchor)}{step}"
            for index, (joint, step) in enumerate(zip(joints, self.steps, strict=True))
        )


@dataclass(frozen=True)
class Pattern:
    """`text` is as written, and `branches` are the ways to match it, in that order."""

    text: str = field(compare=False)
    branches: tuple[Branch, ...]

    @property
    def target_feature(self) -> str | None:
        """The feature that the anchor step is about, such as `manner_stop`."""
        return self.branches[0].feature(self.branches[0].anchor)

    @property
    def first_feature(self) -> str | None:
        """The feature that the first step is about, such as `manner_vowel`."""
        return self.branches[0].feature(0)

    @property
    def tier_tests(self) -> list[TierTest]:
        """Each different one, in the order written."""
        return list(
            dict.fromkeys(test for branch in self.branches for step in branch.steps for test in step.tiers)
        )

    @property
    def tests_text(self) -> bool:
        """Whether it tests a tier that `align` makes."""
        return any(test.tier in TEXT_TIERS for test in self.tier_tests)

    def __str__(self) -> str:
        # Each `match_id` rests on this spelling, so a change here would orphan stored verdicts.
        mark = any(branch.anchor != branch._usual_anchor for branch in self.branches)
        return "|".join(sorted({branch.spelling(mark=mark) for branch in self.branches}))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
