"""Whether a text's words were read at all: by one reader, and by all its readers together.

A poor reading fits its text badly, and a wrong text fits any reading badly. So a fit is held against that
of the same sounds in another order, and a reader against the other readers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from afdb.alignment.text.timing import (
    OMISSIONS,
    Span,
    TextAlignment,
    align_text,
    find_phones,
    phone_scores,
)
from afdb.articulation.phones import SILENCE
from afdb.articulation.pronunciation import Word
from afdb.timebase import frame_at

# No wrong text has a fit of this much, plus this over the root of its phones, so no decoys need be tried.
_AMPLE_FIT, _AMPLE_SPREAD, _FEWEST_PHONES = 0.14, 0.65, 16
_SHUFFLES, _EXTRA_FRAME_COST = 2, 2.5
# Speech outside the words counts against them, up to this many frames: any more may be talk.
_UNEXPLAINED_FRAMES = 80
_JUDGED_FRAMES, _JUDGED_WORDS = 6000, 300

# Nineteen in twenty wrong texts stay under a margin of this much, plus this over the root of their phones.
_LUCK, _LUCK_SPREAD = 0.03, 1.0
_CONVINCING = 0.15
# With fewer readers, a short text may fit no better than by luck, if it has enough `Evidence.support`.
ENOUGH_READERS = 3
_LONG_PHONES, _LEAST_EXPLAINED, _LEAST_SUPPORT = 80, 0.25, 0.68
_SAID_WEIGHT, _EXPLAINED_WEIGHT = 0.7, 0.3
_FITTING_SHARE = 0.25
# Speech is clear if the estimator has this share of its usual sureness in the text.
_SURENESS_SHARE = 0.88
# Talk is sought from where words fit worse than this, and cost this much more than the reader's better ones.
_TALK_FIT, _TALK_EXCESS = 0.17, 0.7
_LEAST_UNREAD_WORDS, _LEAST_TALK_FRAMES = 5, 200


class Evidence(NamedTuple):
    """One reader's. `margin` runs from about 0 for unrelated words to 1 for words that certainly were read.

    `sureness` is the estimator's in the speech, whatever was said. `explained` is the words' share of it, and
    `said` is the share of the text's phones that were found with time to be said.
    """

    margin: float
    sureness: float
    explained: float = 1.0
    said: float = 1.0

    @property
    def support(self) -> float:
        """A poor reader takes time for each sound. A wrong text has its sounds squeezed in or left out."""
        return self.margin + _SAID_WEIGHT * self.said + _EXPLAINED_WEIGHT * self.explained


def weigh_text(
    log_posteriors: np.ndarray,
    phones: tuple[str, ...],
    words: Sequence[Word],
    found: TextAlignment,
    hidden: np.ndarray,
) -> Evidence:
    """The evidence that the `words`, which `align_text` has `found`, were read."""
    speech = (log_posteriors.argmax(axis=1) != phones.index(SILENCE)) & ~hidden
    sureness = float(np.exp(log_posteriors[speech].max(axis=1)).sum() / max(speech.sum(), 1))
    if len(found.phones) >= _FEWEST_PHONES and found.fit >= _AMPLE_FIT + _AMPLE_SPREAD / np.sqrt(
        len(found.phones)
    ):
        return Evidence(1.0, sureness)
    judged = slice(start := frame_at(found.words[0].start_s) if found.words else 0, start + _JUDGED_FRAMES)
    judged = judged if len(speech) > _JUDGED_FRAMES else slice(None)
    scores, speech = phone_scores(log_posteriors[judged], phones, hidden[judged]), speech[judged]
    # A reader may begin far into a long text.
    first = max(found.words[0].position - _JUDGED_WORDS // 3, 0) if found.words else 0
    nearby = words[first : first + _JUDGED_WORDS]
    spans, decoys = _best_spans(scores, phones, nearby), _decoys(nearby)
    path, in_words = _path_scores(scores, phones, spans)
    by_luck = np.mean(
        [_path_scores(scores, phones, _best_spans(scores, phones, each))[0].sum() for each in decoys]
    )
    gain, shortfall = path.sum() - by_luck, (scores.max(axis=1) - path)[in_words].sum()
    shortfall += _EXTRA_FRAME_COST * min((speech & ~in_words).sum(), _UNEXPLAINED_FRAMES)
    margin = gain / max(abs(gain) + shortfall, 1e-6)
    explained = float((in_words & speech).sum() / max(speech.sum(), 1))
    held = sum(not phone.is_squeezed for phone in found.phones)
    return Evidence(
        float(margin), sureness, explained, held / max(sum(len(word.phones) for word in words), 1)
    )


def words_before_talk(
    log_posteriors: np.ndarray,
    phones: tuple[str, ...],
    words: Sequence[Word],
    found: TextAlignment,
    hidden: np.ndarray,
) -> TextAlignment | None:
    """The words up to where the reader stopped early and talk began; None if that did not happen.

    Talk is as clear as the reading, but holds none of the remaining words. Speech that gives way is unclear.
    """
    if not found.words:
        return None
    costs = -np.log([word.fit for word in found.words])
    limit = max(-np.log(_TALK_FIT), np.quantile(costs, 0.25) + _TALK_EXCESS)
    excess = (costs - limit) * [word.end_s - word.start_s for word in found.words]
    read = found.until(found.words[int(np.cumsum(excess).argmin())].position)
    rest, end = words[read.words[-1].position + 1 :], frame_at(read.words[-1].end_s)
    sure = np.exp(log_posteriors.max(axis=1))
    speech = (log_posteriors.argmax(axis=1) != phones.index(SILENCE)) & ~hidden
    if len(rest) < _LEAST_UNREAD_WORDS or min(speech[:end].sum(), speech[end:].sum()) < _LEAST_TALK_FRAMES:
        return None
    after = weigh_text(log_posteriors[end:], phones, rest, TextAlignment([], [], 0.0), hidden[end:])
    is_clear = after.sureness >= _SURENESS_SHARE * sure[:end][speech[:end]].mean()
    # A poor reading of the last words can fit as little as a lucky wrong text, and must not be lost.
    # That is less likely where those words leave most of the speech unexplained.
    luck = _by_luck(sum(len(word.phones) for word in rest))
    is_unrelated = after.margin < luck * max(0.5, 1 - after.explained)
    return read if is_clear and is_unrelated else None


def read_to_the_end(
    log_posteriors: np.ndarray,
    phones: tuple[str, ...],
    words: Sequence[Word],
    read: TextAlignment,
    hidden: np.ndarray,
) -> TextAlignment | None:
    """The whole reading, if all words after those that seem to have been `read` are there too; else None.

    Before talk, stopping early costs little, so one drawn-out word can swallow an unclear last sentence.
    """
    whole = align_text(log_posteriors, phones, words, hidden, is_finished=True)
    last = read.words[-1].position
    rest = [word.fit for word in whole.words if word.position > last]
    is_there = len(rest) == len(words) - 1 - last and np.median(rest) > max(_TALK_FIT, read.fit / 2)
    return whole if is_there else None


def _by_luck(phone_count: int) -> float:
    return _LUCK + _LUCK_SPREAD / np.sqrt(max(phone_count, _FEWEST_PHONES))


def _best_spans(scores: np.ndarray, phones: tuple[str, ...], words: Sequence[Word]) -> list[Span]:
    return find_phones(scores, phones, dict(enumerate(words)), _EXTRA_FRAME_COST, OMISSIONS)


def _path_scores(
    scores: np.ndarray, phones: tuple[str, ...], spans: list[Span]
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's score on the path of some phones, and whether it lies in one."""
    path = np.maximum(scores[:, phones.index(SILENCE)], -_EXTRA_FRAME_COST)
    in_words = np.zeros(len(scores), dtype=bool)
    for span in spans:
        frames = slice(frame_at(span.start_s), frame_at(span.end_s))
        path[frames], in_words[frames] = np.log(span.fit), True
    return path, in_words


def _decoys(words: Sequence[Word]) -> list[list[Word]]:
    """The words said backwards: from the last to the first, and in random orders."""
    backwards, random = [word._replace(phones=word.phones[::-1]) for word in words], np.random.default_rng(0)
    shuffled = ([backwards[at] for at in random.permutation(len(words))] for _ in range(_SHUFFLES))
    return [backwards[::-1], *shuffled]


@dataclass(frozen=True)
class Verdict:
    """What the evidence of all `readers` says of a text of `phone_count` phones."""

    phone_count: int
    readers: Sequence[Evidence]

    @property
    def _by_luck(self) -> float:
        return _by_luck(self.phone_count)

    def convinces(self, reader: Evidence) -> bool:
        """Whether this reader certainly read the text."""
        return reader.margin > self._by_luck + _CONVINCING

    @cached_property
    def is_wrong(self) -> bool:
        """Whether the words are not what these recordings say."""
        fitting = [self._fits(reader) for reader in self.readers]
        return bool(fitting) and sum(fitting) < _FITTING_SHARE * len(fitting)

    def _fits(self, reader: Evidence) -> bool:
        beats_luck, explains = reader.margin > self._by_luck, reader.explained >= _LEAST_EXPLAINED
        if len(self.readers) >= ENOUGH_READERS or self.phone_count >= _LONG_PHONES:
            return self.convinces(reader) or (beats_luck and explains)
        return beats_luck or (reader.support > _LEAST_SUPPORT and explains)

    def reads_another(self, reader: Evidence) -> bool:
        """Whether one reader of a short text says other words, about as clearly as the others say these.

        Unclear speech fits no words, which is no evidence against it. Warping judges the longer texts.
        """
        if self.phone_count >= _LONG_PHONES or reader.margin > self._by_luck - _LUCK:
            return False
        return reader.sureness >= self._least_sureness

    @cached_property
    def _least_sureness(self) -> float:
        sure = [reader.sureness for reader in self.readers if self.convinces(reader)]
        return (
            _SURENESS_SHARE * float(np.median(sure)) if 2 * len(sure) >= max(len(self.readers), 1) else np.inf
        )
