"""The features and phones of clips: one pass of the estimator, and neither Praat nor openSMILE."""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import RATE, resample
from afdb.articulation.phones import MODEL_PHONES, inventory, nearest_phone
from afdb.measures.clips.evidence import clip_features, owed_words
from afdb.measures.clips.functionals import Features
from afdb.measures.clips.hearing import Hearing, Phones, posteriors_from_scores
from afdb.measures.clips.spans import WHOLE, Clip, Source, sources, words_of
from afdb.measures.kinds import Computed, Kind
from afdb.recordings.phones import phone_tier
from afdb.recordings.stored import corpus_estimator, stored_audio, stored_scores
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at, seconds_at
from afdb.workers import parallel_map

MLPP_LANGUAGES = ("cs", "hu", "ru")
NO_SPEECH = "it holds under 0.1 s of speech"

_LEAST_SPEECH_FRAMES = 10
_CUT_FRAMES = 10
_LONGEST_SENTENCE_WORDS = 25


class _Heard(NamedTuple):
    """`phones` has the columns of `clip_phones`."""

    recording_id: str
    sentence: int
    families: dict[str, Features]
    phones: dict[str, np.ndarray]


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    found, problems = sources(snapshot, recordings, kind)
    users = phone_tier(snapshot, recordings, only_user=True).drop_nulls("phone")
    tiers = users.partition_by("recording_id", as_dict=True)
    imported = dict(stored_scores(snapshot, [each.recording_id for each in found if each.audio_file is None]))
    estimator = corpus_estimator(snapshot) if len(imported) < len(found) else None

    def hear(source: Source) -> list[_Heard]:
        if estimator is None or source.audio_file is None:
            samples, scores, phones = None, imported[source.recording_id], MODEL_PHONES
            log_posteriors = posteriors_from_scores(scores, phones)
        else:
            samples, phones = resample(*stored_audio(snapshot.root, source.audio_file)), estimator.phones
            scores, log_posteriors = estimator.outputs(samples, RATE)
        hearings = (
            Hearing(scores[first:end], log_posteriors[first:end], phones) for _, first, end in source.clips
        )
        return list(_heard(source, hearings, samples, tiers.get((source.recording_id,))))

    heard = [clip for own in parallel_map(hear, found, description=kind.name) for clip in own]
    silent = {source.recording_id for source in found} - {clip.recording_id for clip in heard}
    return Computed(_tables(heard) if heard else {}, problems | dict.fromkeys(silent, NO_SPEECH))


def _heard(
    source: Source, hearings: Iterator[Hearing], samples: np.ndarray | None, tier: pl.DataFrame | None
) -> Iterator[_Heard]:
    text = words_of(source.text, source.language)
    is_passage = len(text) > _LONGEST_SENTENCE_WORDS or any(word.sentence for word in text)
    for clip, hearing in zip(source.clips, hearings, strict=True):
        if hearing.speech.sum() < _LEAST_SPEECH_FRAMES or not len(hearing.decoded.first):
            continue
        positions = [at for at, word in enumerate(text) if clip.sentence in (WHOLE, word.sentence + 1)]
        words = [text[at] for at in positions]
        forced = hearing.forced(words)
        # A passage may be left at any word, and a recording that ends in speech was cut.
        cut = bool(hearing.speech[-_CUT_FRAMES:].any())
        owed = owed_words(words, forced, may_stop=clip == source.clips[-1] and (is_passage or cut))
        features = clip_features(hearing, None if samples is None else clip.cut(samples), owed, forced)
        choices = _users_phones(tier, clip, hearing), forced, hearing.decoded
        phones = next(each for each in choices if len(each.first))
        columns = _phone_columns(hearing, phones, clip, first_position=positions[0] + 1 if positions else 0)
        yield _Heard(source.recording_id, clip.sentence, features, columns)


def _users_phones(tier: pl.DataFrame | None, clip: Clip, hearing: Hearing) -> Phones:
    rows = []
    for start_s, end_s, phone in [] if tier is None else tier["start_s", "end_s", "phone"].rows():
        first, end, column = frame_at(start_s), frame_at(end_s), nearest_phone(phone, hearing.phones)
        if clip.first <= first < end <= clip.end and column is not None:
            rows.append((first - clip.first, end - clip.first, column, -1))
    return Phones.of(rows)


@cache
def _inventories(phones: tuple[str, ...]) -> list[list[int]]:
    return [[nearest_phone(phone, phones) or 0 for phone in inventory(each)] for each in MLPP_LANGUAGES]


def _phone_columns(
    hearing: Hearing, phones: Phones, clip: Clip, first_position: int
) -> dict[str, np.ndarray]:
    frames = phones.frames
    posteriors = hearing.posteriors[frames] + 1e-12
    # A recogniser of one language shares all probability among that language's phones.
    shares = [posteriors[:, own] for own in _inventories(hearing.phones)]
    languages = np.hstack([own / own.sum(axis=1, keepdims=True) for own in shares])
    return {
        "start_s": seconds_at(clip.first + phones.first),
        "end_s": seconds_at(clip.first + phones.end),
        "phone": np.array([hearing.phones[column] for column in phones.column]),
        "position": np.where(phones.word < 0, 0, first_position + phones.word),
        "mispronounced": phones.peaks(hearing.goodness(phones)) < 0,
        "scores": np.rint(255 * phones.means(hearing.scores[frames])).astype(np.uint8),
        "posteriors": np.rint(255 * phones.means(languages)).astype(np.uint8),
    }


def _tables(heard: list[_Heard]) -> dict[str, list[pl.DataFrame]]:
    keys = pl.DataFrame([clip[:2] for clip in heard], ["recording_id", "sentence"], orient="row")

    def repeated(counts: list[int]) -> pl.DataFrame:
        return keys[np.repeat(np.arange(len(heard)), counts)]

    families = [family for clip in heard for family in clip.families.values()]
    prefixes = pl.Series([f"{name}." for clip in heard for name in clip.families])
    features = repeated([sum(map(len, clip.families.values())) for clip in heard]).with_columns(
        feature=prefixes[np.repeat(np.arange(len(families)), list(map(len, families)))]
        + pl.Series(list(chain.from_iterable(families))),
        value=np.fromiter(chain.from_iterable(map(dict.values, families)), float),
    )
    features = features.filter(pl.col("value").is_finite())
    phones = repeated([len(clip.phones["phone"]) for clip in heard]).with_columns(
        pl.Series(name, np.concatenate([clip.phones[name] for clip in heard])) for name in heard[0].phones
    )
    phones = phones.with_columns(
        pl.col("scores", "posteriors").arr.to_list(), pl.col("position").replace(0, None)
    )
    return {"clip_features": [features], "clip_phones": [phones]}
