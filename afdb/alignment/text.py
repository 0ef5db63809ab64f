"""Word and phone times, from phone posteriors and the pronunciation of the text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from afdb.alignment.viterbi import Chain, Omissions, best_path
from afdb.articulation.features import GROUP_COLUMNS
from afdb.articulation.phones import SILENCE, nearest_phone, phone_features
from afdb.articulation.pronunciation import Word
from afdb.timebase import seconds_at

SHORTEST_PHONE_FRAMES, SHORTEST_PAUSE_FRAMES = 3, 5

# Costs are negative natural logarithms. A phone that sounds like another costs this much a frame, plus
# the cost of each feature group in which the two differ. Nothing costs more than the worst.
_OTHER_PHONE_COST, _WORST_COST = 1.5, 6.0
_GROUP_COSTS = {"manner": 2.5, "place": 1.0, "voice": 0.7, "frontback": 0.4, "round": 0.3, "static": 0.2}
# Talk outside the text costs more a frame than even very poor speech does, so it never replaces a word.
_TALK_FRAME_COST, _TALK_COST, _PAUSE_COST = 3.5, 10.0, 5.0
_OMISSIONS = Omissions(skip=25.0, word=0.2, stop=15.0)
# After an early stop, words that fit this much worse than the reader's others are talk.
_TALK_MARGIN = 1.0
# So are words after a last skip that are briefer than this: talk can hold a word of the text by chance.
_ISLAND_S = 0.7


class Span(NamedTuple):
    """A word or a phone. `position` counts the words of the text from 0; a phone has its word's."""

    start_s: float
    end_s: float
    label: str
    position: int
    sentence: int
    fit: float


@dataclass(frozen=True)
class TextAlignment:
    """The words that were read and their phones, in order, without pauses.

    `fit`, from 0 to 1, is the geometric mean over their frames of the probability of the expected phone,
    with partial credit for similar ones. It is 0 if no word was found.
    """

    words: list[Span]
    phones: list[Span]
    fit: float


@cache
def _likeness(phones: tuple[str, ...]) -> np.ndarray:
    """How far hearing one phone supports expecting another."""
    features = np.array([phone_features(phone, "ipa") for phone in phones])
    differs = features[:, None] != features
    cost = sum(differs[..., GROUP_COLUMNS[group]].any(axis=-1) * own for group, own in _GROUP_COSTS.items())
    likeness = np.exp(-np.minimum(cost + _OTHER_PHONE_COST, _WORST_COST)).astype(np.float32)
    np.fill_diagonal(likeness, 1)
    return likeness


def _chains(words: Sequence[Word], phones: tuple[str, ...]) -> list[Chain]:
    silence, talk = phones.index(SILENCE), len(phones)
    chains = [Chain(0, 0, [silence]), Chain(0, 0, [talk], _TALK_COST)]
    for end, word in enumerate(words, 1):
        columns = [nearest_phone(phone, phones) or silence for phone in word.phones]
        chains += [
            Chain(end - 1, end, [column for column in columns for _ in range(SHORTEST_PHONE_FRAMES)]),
            Chain(end, end, [silence] * SHORTEST_PAUSE_FRAMES, _PAUSE_COST),
            Chain(end, end, [talk], _TALK_COST),
        ]
    return chains


def _fit(spans: Sequence[Span]) -> float:
    return float(
        np.exp(np.average(np.log([s.fit for s in spans]), weights=[s.end_s - s.start_s for s in spans]))
    )


def _words_before_talk(words: list[Span]) -> int:
    """How many words to keep when the reader stopped early: what is said next is not the rest of the text."""
    costs = -np.log([word.fit for word in words])
    excess = (costs - np.median(costs) - _TALK_MARGIN) * [word.end_s - word.start_s for word in words]
    excess[1:] += _ISLAND_S * (np.diff([word.position for word in words]) > 1)
    return int(np.argmin(np.append(0, np.cumsum(excess))))


def align_text(log_posteriors: np.ndarray, phones: Sequence[str], words: Sequence[Word]) -> TextAlignment:
    """Find the words of a text in a recording.

    `log_posteriors` and `phones` are an estimator's; `words` come from `pronounce`. The reader may pause,
    talk before, between or after the words, skip some and stop early. Unread words are left out.
    """
    if not len(words) or not len(log_posteriors):
        return TextAlignment([], [], 0.0)
    phones = tuple(phones)
    scores = np.log(np.exp(log_posteriors) @ _likeness(phones))
    scores = np.column_stack([scores, np.maximum(scores[:, phones.index(SILENCE)], -_TALK_FRAME_COST)])
    chains = _chains(words, phones)
    path = best_path(scores, chains, _OMISSIONS)
    assert path is not None  # Silence alone is always a path.
    chain_at, phone_at = path[0], path[1] // SHORTEST_PHONE_FRAMES
    starts = np.flatnonzero(np.diff(chain_at, prepend=-1) | np.diff(phone_at, prepend=-1)).tolist()
    phone_spans = []
    for start, end in zip(starts, [*starts[1:], len(scores)], strict=True):
        chain, phone = chains[chain_at[start]], phone_at[start]
        if chain.target > chain.source:
            word = words[chain.source]
            fit = min(
                float(np.exp(scores[start:end, chain.columns[phone * SHORTEST_PHONE_FRAMES]].mean())), 1.0
            )
            phone_spans.append(
                Span(seconds_at(start), seconds_at(end), word.phones[phone], chain.source, word.sentence, fit)
            )
    word_spans = []
    for position, grouped in groupby(phone_spans, key=lambda span: span.position):
        own = list(grouped)
        word_spans.append(own[0]._replace(end_s=own[-1].end_s, label=words[position].text, fit=_fit(own)))
    if not word_spans:
        return TextAlignment([], [], 0.0)
    if word_spans[-1].position < len(words) - 1:
        word_spans = word_spans[: max(_words_before_talk(word_spans), 1)]
        phone_spans = [span for span in phone_spans if span.position <= word_spans[-1].position]
    return TextAlignment(word_spans, phone_spans, _fit(word_spans))
