"""The families of features that come from the estimator's output, with and without the text."""

import math
from collections.abc import Sequence

import numpy as np

from afdb.articulation.features import COLUMN, FEATURES, GROUP_COLUMNS, GROUPS
from afdb.articulation.pronunciation import Word
from afdb.measures.clips.functionals import Family, by_phone, mean_of, named, spread
from afdb.measures.clips.posteriorgram import PhoneSpans, Posteriorgram
from afdb.measures.timing import SHORTEST_PAUSE_S
from afdb.timebase import frame_at, seconds_at

MANNERS = GROUPS["manner"][1:]

_PAUSE_FRAMES = frame_at(SHORTEST_PAUSE_S)
GROUP_STARTS = [columns.start for columns in GROUP_COLUMNS.values()]
# Below this, a goodness of pronunciation says no more than "another sound". A missing phone scores it.
_WORST_GOODNESS = -8.0
_POOR_GOODNESS = -3.0


def due_words(words: Sequence[Word], forced: PhoneSpans, *, may_stop: bool) -> dict[int, int]:
    """The number of phones of each word that was due: those of the sentences that were begun.

    With `may_stop`, the text is over at the last word that was read.
    """
    begun = {words[index].sentence for index in forced.word} or {word.sentence for word in words}
    last = forced.word[-1] if may_stop and len(forced.word) else len(words)
    return {at: len(word.phones) for at, word in enumerate(words[: last + 1]) if word.sentence in begun}


def phone_families(heard: Posteriorgram, forced: PhoneSpans, due: dict[int, int]) -> dict[str, Family]:
    """`forced` has the text's phones as they were read, and `due` comes from `due_words`."""
    families = {"clarity": _clarity(heard), "timing": _timing(heard)}
    if due:
        families |= {"fit": _fit(heard, forced, due), "pace": _pace(heard, forced, due)}
        families["sounds"] = _sounds(heard, forced)
    return families


def _fit(heard: Posteriorgram, forced: PhoneSpans, due: dict[int, int]) -> Family:
    """How well the sounds fit the expected phones."""
    missing = max(sum(due.values()) - len(forced.first), 0)
    goodness = np.maximum(heard.goodness(forced), _WORST_GOODNESS)
    per_phone, peaks = forced.means(goodness), forced.peaks(goodness)
    sizes = np.bincount(forced.word, minlength=max(due) + 1)[list(due)]
    sums = np.bincount(forced.word, per_phone, minlength=max(due) + 1)[list(due)]
    per_word = np.where(sizes > 0, sums / np.maximum(sizes, 1), _WORST_GOODNESS)
    every_phone, every_peak = (np.append(each, [_WORST_GOODNESS] * missing) for each in (per_phone, peaks))
    features = {
        **spread("phone_goodness", every_phone),
        **spread("word_goodness", per_word),
        "peak_goodness": mean_of(every_peak),
        "likelihood": mean_of(np.exp(every_phone)),
        "mispronounced_share": mean_of(every_peak < 0),
        "poor_phone_share": mean_of(every_peak < _POOR_GOODNESS),
        "poor_word_share": mean_of(per_word < _POOR_GOODNESS),
        "poor_words": math.sqrt(np.sum(per_word < _POOR_GOODNESS)),
        "missing_share": missing / len(every_phone),
    }
    if not len(forced.first):
        return features
    # Forced against free decoding: the heard phones that are nowhere the expected one.
    expected = np.full(len(heard.scores), -1)
    expected[forced.frames] = np.repeat(forced.column, forced.lengths)
    decoded = heard.decoded
    matched = decoded.peaks(expected[decoded.frames] == np.repeat(decoded.column, decoded.lengths))
    targets = heard.table[forced.column]
    precision = np.add.reduceat(forced.means(heard.scores[forced.frames]) * targets, GROUP_STARTS, axis=1)
    features |= {
        "frame_goodness": mean_of(goodness),
        "matched_share": mean_of(matched),
        "inserted": math.log1p(np.sum(~matched) / len(every_phone)),
        **named("precision", list(GROUPS), precision.mean(axis=0)),
    }
    for manner in MANNERS:
        own = targets[:, COLUMN[f"manner_{manner}"]] > 0
        features[f"goodness_{manner}"] = mean_of(per_phone[own])
        features[f"precision_{manner}"] = mean_of(precision[own, 0])
    return features


def _pace(heard: Posteriorgram, forced: PhoneSpans, due: dict[int, int]) -> Family:
    """Time taken, against the length of the text."""
    phones, speech = sum(due.values()), np.flatnonzero(heard.speech)
    gaps = forced.first[1:] - forced.end[:-1]
    lengths = np.log(forced.lengths)
    vowels = heard.table[forced.column, COLUMN["manner_vowel"]] > 0
    return {
        "phones": math.log(phones),
        "phones_per_word": math.log(phones / len(due)),
        "speech_per_phone": math.log(len(speech) / phones),
        "span_per_phone": math.log((speech[-1] - speech[0] + 1) / phones),
        "heard_per_phone": math.log((len(heard.decoded.first) + 1) / phones),
        "pauses_per_word": np.sum(gaps >= _PAUSE_FRAMES) / len(due),
        "pause_per_word": math.sqrt(seconds_at(gaps.sum()) / len(due)),
        "outside_text_share": 1 - heard.speech[forced.frames].sum() / len(speech),
        "length_change": mean_of(np.abs(np.diff(lengths))),
        **spread("vowel_length", lengths[vowels]),
        **spread("consonant_length", lengths[~vowels]),
    }


def _sounds(heard: Posteriorgram, forced: PhoneSpans) -> Family:
    goodness = forced.means(np.maximum(heard.goodness(forced), _WORST_GOODNESS))
    return by_phone(
        heard, forced, ("goodness", "length"), np.column_stack([goodness, np.log(forced.lengths)])
    )


def _clarity(heard: Posteriorgram) -> Family:
    """How distinct the sounds are, whichever they are."""
    speech = heard.speech
    scores = heard.scores[speech]
    entropy = -np.einsum("ij,ij->i", heard.posteriors, heard.log_posteriors)
    tops = np.maximum.reduceat(scores, GROUP_STARTS, axis=1)
    movement = np.add.reduceat(np.abs(np.diff(scores, axis=0)).mean(axis=0), GROUP_STARTS)
    features = {
        **spread("entropy", entropy[speech]),
        **spread("peak", np.exp(heard.decoded.peaks(heard.likeliest[heard.decoded.frames]))),
        **named("sureness", list(GROUPS), tops.mean(axis=0)),
        **named("movement", list(GROUPS), movement),
        **named("mean", FEATURES, scores.mean(axis=0)),
    }
    for manner in MANNERS:
        features[f"entropy_{manner}"] = mean_of(entropy[heard.of_manner(manner)])
    vowels = heard.scores[heard.of_manner("vowel")]
    for feature in ("manner_nasal", "manner_fric", "voice_voiced"):
        features[f"vowel_{feature}"] = mean_of(vowels[:, COLUMN[feature]])
    return features


def _timing(heard: Posteriorgram) -> Family:
    """Rate and pauses without the text. Silence before and after the speech does not count."""
    speech, decoded = np.flatnonzero(heard.speech), heard.decoded
    span, gaps = speech[-1] - speech[0] + 1, np.diff(speech) - 1
    pauses = gaps[gaps >= _PAUSE_FRAMES]
    syllables = np.sum(np.diff(heard.of_manner("vowel"), prepend=False)) / 2
    return {
        "speech": math.log(seconds_at(len(speech))),
        "span": math.log(seconds_at(span)),
        "pauses": math.sqrt(len(pauses)),
        "pause_share": pauses.sum() / span,
        "longest_pause": math.sqrt(seconds_at(gaps.max())),
        "stretch": math.log(seconds_at(len(speech)) / (len(pauses) + 1)),
        "phone_rate": len(decoded.first) / seconds_at(len(speech)),
        "articulation_rate": syllables / seconds_at(span - pauses.sum()),
        "speaking_rate": syllables / seconds_at(span),
        **spread("length", np.log(decoded.lengths)),
    }
