"""A clip's features, in families, of which some need the text or the audio."""

import math
from collections.abc import Sequence

import numpy as np

from afdb.articulation.features import COLUMN, FEATURES, GROUP_COLUMNS, GROUPS
from afdb.articulation.pronunciation import Word
from afdb.measures.clips.functionals import Features, by_phone, mean_of, named, spread
from afdb.measures.clips.hearing import Hearing, Phones
from afdb.measures.clips.sound_evidence import sound_families
from afdb.measures.timing import SHORTEST_PAUSE_S
from afdb.timebase import frame_at, seconds_at

TEXT_FAMILIES = ("fit", "pace", "sounds", "timbre", "phonation")
AUDIO_FAMILIES = ("voice", "source", "course", "spectrum", "bands", "timbre", "phonation")
MANNERS = GROUPS["manner"][1:]

_PAUSE_FRAMES = frame_at(SHORTEST_PAUSE_S)
GROUP_STARTS = [columns.start for columns in GROUP_COLUMNS.values()]
# Below this, a goodness of pronunciation says no more than "another sound". A missing phone scores it.
_WORST_GOODNESS = -8.0
_POOR_GOODNESS = -3.0


def owed_words(words: Sequence[Word], forced: Phones, *, may_stop: bool) -> dict[int, int]:
    """The number of phones of each word that was due: those of the sentences that were begun.

    With `may_stop`, the text is over at the last word that was read.
    """
    begun = {words[index].sentence for index in forced.word} or {word.sentence for word in words}
    last = forced.word[-1] if may_stop and len(forced.word) else len(words)
    return {at: len(word.phones) for at, word in enumerate(words[: last + 1]) if word.sentence in begun}


def clip_features(
    hearing: Hearing, samples: np.ndarray | None, owed: dict[int, int], forced: Phones
) -> dict[str, Features]:
    """Each family's features."""
    families = {"clarity": _clarity(hearing), "timing": _timing(hearing)}
    if owed:
        families |= {"fit": _fit(hearing, forced, owed), "pace": _pace(hearing, forced, owed)}
        families["sounds"] = _sounds(hearing, forced)
    if samples is not None:
        families |= sound_families(hearing, samples, forced)
    return families


def _fit(hearing: Hearing, forced: Phones, owed: dict[int, int]) -> Features:
    """How well the sounds fit the expected phones."""
    missing = max(sum(owed.values()) - len(forced.first), 0)
    goodness = np.maximum(hearing.goodness(forced), _WORST_GOODNESS)
    per_phone, peaks = forced.means(goodness), forced.peaks(goodness)
    sizes = np.bincount(forced.word, minlength=max(owed) + 1)[list(owed)]
    sums = np.bincount(forced.word, per_phone, minlength=max(owed) + 1)[list(owed)]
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
    expected = np.full(len(hearing.scores), -1)
    expected[forced.frames] = np.repeat(forced.column, forced.lengths)
    heard = hearing.decoded
    matched = heard.peaks(expected[heard.frames] == np.repeat(heard.column, heard.lengths))
    targets = hearing.table[forced.column]
    precision = np.add.reduceat(forced.means(hearing.scores[forced.frames]) * targets, GROUP_STARTS, axis=1)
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


def _pace(hearing: Hearing, forced: Phones, owed: dict[int, int]) -> Features:
    """Time taken, against the length of the text."""
    phones, speech = sum(owed.values()), np.flatnonzero(hearing.speech)
    gaps = forced.first[1:] - forced.end[:-1]
    lengths = np.log(forced.lengths)
    vowels = hearing.table[forced.column, COLUMN["manner_vowel"]] > 0
    return {
        "phones": math.log(phones),
        "phones_per_word": math.log(phones / len(owed)),
        "speech_per_phone": math.log(len(speech) / phones),
        "span_per_phone": math.log((speech[-1] - speech[0] + 1) / phones),
        "heard_per_phone": math.log((len(hearing.decoded.first) + 1) / phones),
        "pauses_per_word": np.sum(gaps >= _PAUSE_FRAMES) / len(owed),
        "pause_per_word": math.sqrt(seconds_at(gaps.sum()) / len(owed)),
        "outside_text_share": 1 - hearing.speech[forced.frames].sum() / len(speech),
        "length_change": mean_of(np.abs(np.diff(lengths))),
        **spread("vowel_length", lengths[vowels]),
        **spread("consonant_length", lengths[~vowels]),
    }


def _sounds(hearing: Hearing, forced: Phones) -> Features:
    goodness = forced.means(np.maximum(hearing.goodness(forced), _WORST_GOODNESS))
    return by_phone(
        hearing, forced, ("goodness", "length"), np.column_stack([goodness, np.log(forced.lengths)])
    )


def _clarity(hearing: Hearing) -> Features:
    """How distinct the sounds are, whichever they are."""
    speech = hearing.speech
    scores = hearing.scores[speech]
    entropy = -np.einsum("ij,ij->i", hearing.posteriors, hearing.log_posteriors)
    tops = np.maximum.reduceat(scores, GROUP_STARTS, axis=1)
    movement = np.add.reduceat(np.abs(np.diff(scores, axis=0)).mean(axis=0), GROUP_STARTS)
    features = {
        **spread("entropy", entropy[speech]),
        **spread("peak", np.exp(hearing.decoded.peaks(hearing.likeliest[hearing.decoded.frames]))),
        **named("sureness", list(GROUPS), tops.mean(axis=0)),
        **named("movement", list(GROUPS), movement),
        **named("mean", FEATURES, scores.mean(axis=0)),
    }
    for manner in MANNERS:
        features[f"entropy_{manner}"] = mean_of(entropy[hearing.of_manner(manner)])
    vowels = hearing.scores[hearing.of_manner("vowel")]
    for feature in ("manner_nasal", "manner_fric", "voice_voiced"):
        features[f"vowel_{feature}"] = mean_of(vowels[:, COLUMN[feature]])
    return features


def _timing(hearing: Hearing) -> Features:
    """Rate and pauses without the text. Silence before and after the speech does not count."""
    speech, heard = np.flatnonzero(hearing.speech), hearing.decoded
    span, gaps = speech[-1] - speech[0] + 1, np.diff(speech) - 1
    pauses = gaps[gaps >= _PAUSE_FRAMES]
    syllables = np.sum(np.diff(hearing.of_manner("vowel"), prepend=False)) / 2
    return {
        "speech": math.log(seconds_at(len(speech))),
        "span": math.log(seconds_at(span)),
        "pauses": math.sqrt(len(pauses)),
        "pause_share": pauses.sum() / span,
        "longest_pause": math.sqrt(seconds_at(gaps.max())),
        "stretch": math.log(seconds_at(len(speech)) / (len(pauses) + 1)),
        "phone_rate": len(heard.first) / seconds_at(len(speech)),
        "articulation_rate": syllables / seconds_at(span - pauses.sum()),
        "speaking_rate": syllables / seconds_at(span),
        **spread("length", np.log(heard.lengths)),
    }
