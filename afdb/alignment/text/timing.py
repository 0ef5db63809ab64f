"""Word and phone times, from phone posteriors and the pronunciation of the text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from afdb.alignment.text.boundaries import median_boundaries
from afdb.alignment.text.viterbi import Chain, Finder, Omissions, best_path
from afdb.articulation.features import GROUP_COLUMNS
from afdb.articulation.phones import SILENCE, feature_table, nearest_phone
from afdb.articulation.pronunciation import Word
from afdb.timebase import frame_at, seconds_at

SHORTEST_PHONE_FRAMES, SHORTEST_PAUSE_FRAMES = 3, 5

# Costs are negative natural logarithms. A phone that sounds like another costs this much a frame, plus
# the cost of each feature group in which the two differ. Nothing costs more than the worst.
_OTHER_PHONE_COST, _WORST_COST = 1.5, 6.0
_GROUP_COSTS = {"manner": 2.5, "place": 1.0, "voice": 0.7, "frontback": 0.4, "round": 0.3, "static": 0.2}
# Extra speech, outside the text, costs more a frame than even very poor speech, so it never replaces a word.
_EXTRA_FRAME_COST, _EXTRA_COST, _PAUSE_COST = 3.5, 10.0, 5.0
# Between words, only seconds of it are cheap enough to be judged as that before and after the reading is.
_INTERRUPTION_COST = 150.0
# Where the recording is set aside, a pause is free and any phone costs this much a frame.
_HIDDEN_COST = 0.7
OMISSIONS = Omissions(skip=25.0, word=0.2, stop=15.0)
# Before and after the reading, speech that fits this much worse than the reader's words is extra.
_EXTRA_MARGIN = 1.0
# So is a stretch after a last skip that is briefer than this: a remark can hold a word of the text by chance.
_ISLAND_S = 0.7
# The search surely follows a skip of this many words. Further ones are found by probes of the whole text.
_REACH_WORDS, _PROBE_FRAMES, _PROBE_STEP = 300, 300, 600
# Speech is probed where it fits this much worse a frame than free phones. A find must gain this much a frame.
_LOST_COST, _FOUND_GAIN = 1.0, 0.2
_FASTEST_WORD_FRAMES = 15


class Span(NamedTuple):
    """A word or a phone. `position` counts the words of the text from 0; a phone has its word's.

    A phone `is_squeezed` if the best path gives it no more time than it must.
    """

    start_s: float
    end_s: float
    label: str
    position: int
    sentence: int
    fit: float
    is_squeezed: bool = False


@dataclass(frozen=True)
class TextAlignment:
    """The words that were read and their phones, in order, without pauses.

    `fit`, from 0 to 1, is the geometric mean over their frames of the probability of the expected phone,
    with partial credit for similar ones. It is 0 if no word was found.
    """

    words: list[Span]
    phones: list[Span]
    fit: float

    def until(self, position: int) -> "TextAlignment":
        """The same up to and with the word at this position."""
        words, phones = (
            [span for span in spans if span.position <= position] for spans in (self.words, self.phones)
        )
        return TextAlignment(words, phones, _fit(phones))


@cache
def _likeness(phones: tuple[str, ...]) -> np.ndarray:
    """How far hearing one phone supports expecting another."""
    features = feature_table(phones)
    differs = features[:, None] != features
    cost = sum(
        differs[..., GROUP_COLUMNS[group]].any(axis=-1) * price for group, price in _GROUP_COSTS.items()
    )
    likeness = np.exp(-np.minimum(cost + _OTHER_PHONE_COST, _WORST_COST)).astype(np.float32)
    np.fill_diagonal(likeness, 1)
    return likeness


@lru_cache(maxsize=4096)
def _word_columns(word: tuple[str, ...], phones: tuple[str, ...]) -> list[int]:
    """The column that each of a word's states reads."""
    columns = [nearest_phone(phone, phones) or phones.index(SILENCE) for phone in word]
    return [column for column in columns for _ in range(SHORTEST_PHONE_FRAMES)]


def _chains(words: Sequence[Word], phones: tuple[str, ...]) -> list[Chain]:
    """After the phones come two columns for extra speech: between the words, and outside them."""
    silence, inner_extra, outer_extra = phones.index(SILENCE), len(phones), len(phones) + 1
    chains = [Chain(0, 0, [silence]), Chain(0, 0, [outer_extra], _EXTRA_COST)]
    for end, word in enumerate(words, 1):
        chains += [
            Chain(end - 1, end, _word_columns(word.phones, phones)),
            Chain(end, end, [silence] * SHORTEST_PAUSE_FRAMES, _PAUSE_COST),
            Chain(end, end, [inner_extra if end < len(words) else outer_extra], _EXTRA_COST),
            Chain(end, end, [outer_extra], _INTERRUPTION_COST),
        ]
    return chains


def _fit(spans: Sequence[Span]) -> float:
    total = sum(math.log(span.fit) * (span.end_s - span.start_s) for span in spans)
    return math.exp(total / sum(span.end_s - span.start_s for span in spans))


def _words_before_extra(words: list[Span]) -> int:
    """How many words to keep when the reader stopped early: what is said next is not the rest of the text."""
    costs = -np.log([word.fit for word in words])
    excess = (costs - np.median(costs) - _EXTRA_MARGIN) * [word.end_s - word.start_s for word in words]
    excess[1:] += _ISLAND_S * (np.diff([word.position for word in words]) > 1)
    return int(np.argmin(np.append(0, np.cumsum(excess))))


def _with_extra(scores: np.ndarray, phones: tuple[str, ...], outer_cost: float) -> np.ndarray:
    pause = scores[:, phones.index(SILENCE)]
    return np.column_stack([scores, np.maximum(pause, -_EXTRA_FRAME_COST), np.maximum(pause, -outer_cost)])


def find_phones(
    scores: np.ndarray,
    phones: tuple[str, ...],
    words: dict[int, Word],
    outer_extra_cost: float,
    omissions: Omissions,
    guide: np.ndarray | None = None,
) -> list[Span]:
    """The phones on the best path through `words`, which are keyed by their position in the text."""
    scores = _with_extra(scores, phones, outer_extra_cost)
    positions, chains = list(words), _chains(list(words.values()), phones)
    path = best_path(scores, chains, omissions, guide)
    if path is None:
        return []
    chain_at, state_at = path
    starts = np.flatnonzero(
        np.diff(chain_at, prepend=-1) | np.diff(state_at // SHORTEST_PHONE_FRAMES, prepend=-1)
    )
    ends, starting = np.append(starts[1:], len(scores)), np.column_stack(path)[starts].tolist()
    columns = np.repeat([chains[chain].columns[state] for chain, state in starting], ends - starts)
    fits = np.exp(np.add.reduceat(scores[np.arange(len(scores)), columns], starts) / (ends - starts))
    times, spans = seconds_at(np.column_stack([starts, ends])).tolist(), []
    ratings = zip(
        np.minimum(fits, 1).tolist(), (ends - starts <= SHORTEST_PHONE_FRAMES).tolist(), strict=True
    )
    for (chain, state), (start_s, end_s), rating in zip(starting, times, ratings, strict=True):
        if chains[chain].target > chains[chain].source:
            position = positions[chains[chain].source]
            label, sentence = words[position].phones[state // SHORTEST_PHONE_FRAMES], words[position].sentence
            spans.append(Span(start_s, end_s, label, position, sentence, *rating))
    return spans


def _follow_reader(
    scores: np.ndarray, phones: tuple[str, ...], words: Sequence[Word], omissions: Omissions
) -> list[Span]:
    """The phones of the words that were read. Skipped pages are taken out, so that the search gets across."""
    kept = dict(enumerate(words))
    spans = find_phones(scores, phones, kept, _EXTRA_FRAME_COST, omissions)
    if len(words) <= _REACH_WORDS:
        return spans
    finder, (fits, positions) = Finder(_chains(words, phones)), _by_frame(spans, len(scores))
    speech = np.flatnonzero(scores.argmax(axis=1) != phones.index(SILENCE))
    last_sure, left = 0, 0
    for end in range(len(speech), _PROBE_FRAMES, -_PROBE_STEP)[::-1]:
        frames = speech[end - _PROBE_FRAMES : end]
        reached = _reached(finder, scores[frames], phones, fits[frames], positions[frames])
        if reached is None:
            continue
        # What could be read since the last sure place stays, on both sides of the skip.
        margin = min((end - last_sure) // _FASTEST_WORD_FRAMES, _REACH_WORDS // 2)
        if skipped := range(left + margin, reached - margin):
            fewer = {position: word for position, word in kept.items() if position not in skipped}
            again = find_phones(scores, phones, fewer, _EXTRA_FRAME_COST, omissions)
            tried = _by_frame(again, len(scores))
            if _total(*(each[speech] for each in tried)) > _total(fits[speech], positions[speech]):
                kept, spans, (fits, positions) = fewer, again, tried
        if abs(reached - positions[frames[-1]]) <= 1:
            last_sure, left = end, reached
    return spans


def _reached(
    finder: Finder, scores: np.ndarray, phones: tuple[str, ...], fits: np.ndarray, positions: np.ndarray
) -> int | None:
    """The word at which some speech ends, given a path's `_by_frame` there. None if that is in doubt."""
    # A lost path fits badly, or hops from word to word.
    if (scores.max(axis=1) - fits).mean() < _LOST_COST and np.diff(positions).max() <= 1:
        return int(positions[-1])
    reached, total = finder.best_end(_with_extra(scores, phones, _EXTRA_FRAME_COST))
    is_sure = abs(reached - positions[-1]) <= 1 or total > _total(fits, positions) + _FOUND_GAIN * len(fits)
    return reached if is_sure else None


def _total(fits: np.ndarray, positions: np.ndarray) -> float:
    return fits.sum() - OMISSIONS.skip * (np.diff(positions) > 1).sum()


def _by_frame(spans: Sequence[Span], frame_count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, its log fit as speech and the position of the last word that has begun."""
    fits, positions = np.full(frame_count, -_EXTRA_FRAME_COST), np.zeros(frame_count, int)
    for span in spans:
        frames = slice(frame_at(span.start_s), frame_at(span.end_s))
        fits[frames], positions[frames] = math.log(span.fit), span.position
    return fits, np.maximum.accumulate(positions)


def _join_words(phones: list[Span], words: Sequence[Word]) -> list[Span]:
    groups = (list(spans) for _, spans in groupby(phones, key=lambda span: span.position))
    return [
        spans[0]._replace(end_s=spans[-1].end_s, label=words[spans[0].position].text, fit=_fit(spans))
        for spans in groups
    ]


def _with_median_boundaries(spans: list[Span], scores: np.ndarray, phones: tuple[str, ...]) -> list[Span]:
    frames = frame_at(np.array([(span.start_s, span.end_s) for span in spans]))
    columns = np.array([_word_columns((span.label,), phones)[0] for span in spans])
    times = seconds_at(median_boundaries(scores, frames, columns, SHORTEST_PHONE_FRAMES)).tolist()
    return [span._replace(start_s=start, end_s=end) for (start, end), span in zip(times, spans, strict=True)]


def phone_scores(
    log_posteriors: np.ndarray, phones: tuple[str, ...], hidden: np.ndarray | None
) -> np.ndarray:
    """How far each frame supports each phone, as a logarithm, with partial credit for similar phones."""
    scores = np.log(np.exp(log_posteriors) @ _likeness(phones))
    if hidden is not None:
        scores[hidden] = -_HIDDEN_COST * (np.arange(len(phones)) != phones.index(SILENCE))
    return scores


def align_text(
    log_posteriors: np.ndarray,
    phones: Sequence[str],
    words: Sequence[Word],
    hidden: np.ndarray | None = None,
    *,
    is_finished: bool = False,
) -> TextAlignment:
    """Find the words of a text in a recording.

    `log_posteriors` and `phones` are an estimator's; `words` come from `pronounce`. The reader may pause,
    talk before, between or after the words, skip some and stop early. Unread words are left out. In the
    `hidden` frames anything may have been said, or nothing. With `is_finished`, stopping early is no cheaper
    than any other skip.
    """
    if not len(words) or not len(log_posteriors):
        return TextAlignment([], [], 0.0)
    phones = tuple(phones)
    scores = phone_scores(log_posteriors, phones, hidden)
    # The first pass decides which words were read. Extra speech is costly there, so no poor word is lost.
    first = _follow_reader(
        scores, phones, words, OMISSIONS._replace(stop=np.inf) if is_finished else OMISSIONS
    )
    read = _join_words(first, words)
    if not read:
        return TextAlignment([], [], 0.0)
    if read[-1].position < len(words) - 1:
        read = read[: max(_words_before_extra(read), 1)]
    # The second keeps them all, and judges extra speech by this reader's fit, so no word spreads over it.
    extra_cost = min(_EXTRA_MARGIN - float(np.log(np.median([word.fit for word in read]))), _EXTRA_FRAME_COST)
    kept = {word.position: words[word.position] for word in read}
    guide = np.searchsorted([word.end_s for word in read], seconds_at(np.arange(len(scores))))
    found = find_phones(scores, phones, kept, extra_cost, Omissions(), guide) or [
        s for s in first if s.position in kept
    ]
    found = _with_median_boundaries(found, scores, phones)
    return TextAlignment(_join_words(found, words), found, _fit(found))
