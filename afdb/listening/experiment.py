"""What the researcher asks for, checked against itself and against what raters have answered before."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from afdb.errors import AfdbError
from afdb.progress import log
from afdb.store.forgotten import id_key
from afdb.store.snapshot import Snapshot

_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")
_RANGE = re.compile(r"(-?\d{1,4})\s*(?:-|–|\.\.|to)\s*(-?\d{1,4})")
_MOST_POINTS = 21
_USUAL_ENDS = ("very low", "very high")
_USUAL_REPEAT = 0.1


@dataclass(frozen=True)
class Scale:
    """`labels` name the two ends or, on a Likert scale, every point."""

    name: str
    kind: Literal["likert", "vas", "transcription"]
    low: int
    high: int
    labels: tuple[str, ...] = ()

    @classmethod
    def parse(cls, kind: Literal["likert", "vas"], text: str) -> Self:
        """From `NAME:LOW-HIGH:LABEL:LABEL`, where all but the name may be left out."""
        name, *labels = (part.strip() for part in text.split(":"))
        low, high = (1, 5) if kind == "likert" else (0, 100)
        if labels and (ends := _RANGE.fullmatch(labels[0])):
            low, high, labels = int(ends[1]), int(ends[2]), labels[1:]
        elif _RANGE.search(name) or any(part.isdecimal() for part in (name, *labels[:1])):
            raise AfdbError(f"--{kind} {text}: write the name, a colon and the range, as in effort:1-7")
        if low >= high or (kind == "likert" and high - low >= _MOST_POINTS):
            raise AfdbError(
                f"--{kind} {text}: the lower end comes first, as in 1-7. A Likert scale has at most "
                f"{_MOST_POINTS} points."
            )
        if len(labels) not in (0, 2, high - low + 1 if kind == "likert" else 2):
            raise AfdbError(
                f"--{kind} {text}: label both ends{' or every point' * (kind == 'likert')}, "
                f'as in "intelligibility:{low}-{high}:not at all:fully"'
            )
        return cls(_checked_name(name, f"--{kind}"), kind, low, high, tuple(labels) or _USUAL_ENDS)

    def __str__(self) -> str:
        return ":".join([self.name, f"{self.low}-{self.high}", *self.labels])

    def allows(self, answer: object) -> bool:
        if isinstance(answer, bool) or not isinstance(answer, int | float):
            return False
        return self.low <= answer <= self.high and (self.kind == "vas" or answer == int(answer))


WORDS_RIGHT = Scale("words_right", "transcription", 0, 1)


@dataclass(frozen=True)
class Experiment:
    """`sentences` is None for whole recordings, and empty for every sentence."""

    rater: str
    scales: tuple[Scale, ...]
    where: str | None
    task: str | None
    sentences: tuple[int, ...] | None
    repeat: float
    instructions: str | None
    seed: int

    @property
    def transcribes(self) -> bool:
        return WORDS_RIGHT in self.scales


def checked_experiment(
    rater: str,
    *,
    likert: Sequence[str],
    vas: Sequence[str],
    transcribe: bool,
    where: str | None,
    task: str | None,
    sentences: str | int | Sequence[int] | None,
    repeat: float | None,
    instructions: str | None,
    seed: int,
) -> Experiment:
    """From the options of `afdb listen`."""
    scales = [*(Scale.parse("likert", each) for each in likert), *(Scale.parse("vas", each) for each in vas)]
    if bool(scales) == transcribe:
        raise AfdbError("Give scales with --likert and --vas, or else --transcribe.")
    if len({id_key(scale.name) for scale in (*scales, WORDS_RIGHT)}) <= len(scales):
        raise AfdbError(f"Each scale needs a name of its own, other than {WORDS_RIGHT.name}.")
    if repeat is None:
        repeat = 0 if transcribe else _USUAL_REPEAT
    if transcribe and repeat:
        raise AfdbError("--repeat does not go with --transcribe: nobody transcribes the same words twice.")
    if not 0 <= repeat <= 1:
        raise AfdbError(f"--repeat {repeat:g}: give a share from 0 to 1, such as 0.2")
    rater, asked = _checked_name(rater, "--rater"), tuple(scales) or (WORDS_RIGHT,)
    return Experiment(rater, asked, where, task, _sentence_numbers(sentences), repeat, instructions, seed)


def refuse_other_meanings(snapshot: Snapshot, experiment: Experiment) -> None:
    """Ratings are pooled by the names of their scale and rater, so a name must keep its meaning."""
    known = snapshot.sql("SELECT rater, scale FROM ratings UNION SELECT rater, scale FROM trials")
    _refuse_respelling("--rater", experiment.rater, known["rater"])
    is_by_sentence = experiment.sentences is not None
    for scale in experiment.scales:
        _refuse_respelling("The scale", scale.name, known["scale"])
        earlier = "SELECT DISTINCT kind, low, high, labels, sentence > 0 FROM trials WHERE scale = ?"
        for kind, low, high, labels, by_sentence in snapshot.sql(earlier, [scale.name]).rows():
            # With the labels the other way round, so are the answers.
            was = f"{scale.name}:{low}-{high}:{labels}"
            same = (kind, was.lower(), by_sentence) == (scale.kind, str(scale).lower(), is_by_sentence)
            if not (same or experiment.transcribes):
                raise AfdbError(
                    f'{scale.name} has been rated with --{kind} "{was}", '
                    f"{'with' if by_sentence else 'without'} --sentences. Keep to that, or give the new "
                    "scale another name."
                )


def check_imported_ratings(snapshot: Snapshot, scale: Scale) -> None:
    lowest, highest = snapshot.sql(
        """SELECT min(value), max(value) FROM ratings ANTI JOIN trials USING (recording_id, rater, scale)
        WHERE scale = ?""",
        [scale.name],
    ).row(0)
    if lowest is None:
        return
    found = f"The imported ratings of {scale.name} run from {lowest:g} to {highest:g}"
    # Points from 1 to 7 lie inside a line from 0 to 100, but only at its very start.
    is_squeezed = scale.kind == "vas" and highest <= scale.low + (scale.high - scale.low) / 5
    if lowest < scale.low or highest > scale.high or is_squeezed:
        raise AfdbError(
            f"{found}, and this scale from {scale.low} to {scale.high}. Give it the same ends, as in "
            f"{scale.name}:{lowest:g}-{highest:g}, or another name."
        )
    log.warning("%s. The new ones, from %d to %d, are pooled with them.", found, scale.low, scale.high)


def _refuse_respelling(what: str, name: str, known: Iterable[str]) -> None:
    alike = {each for each in set(known) if id_key(each) == id_key(name)}
    if alike and name not in alike:
        raise AfdbError(f"{what} {name}: the corpus spells it {min(alike)}. Use that, or a different name.")


def _checked_name(name: str, option: str) -> str:
    if not _NAME.fullmatch(name := str(name).strip()):
        raise AfdbError(f"{option} {name!r}: a name has up to 64 letters, digits, spaces, dots and hyphens")
    return name


def _sentence_numbers(given: str | int | Sequence[int] | None) -> tuple[int, ...] | None:
    if given is None:
        return None
    text = str(given) if isinstance(given, str | int) else ",".join(map(str, given))
    if text.strip().lower() == "all":
        return ()
    if not re.fullmatch(r"\s*[1-9]\d{0,5}([,; ]+[1-9]\d{0,5})*\s*", text):
        raise AfdbError(f"--sentences {text}: give all, or the sentences' places in the text, such as 1,3")
    return tuple(map(int, re.findall(r"\d+", text)))
