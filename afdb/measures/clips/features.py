"""The features and phones of clips: from what ingest stored, with neither Praat nor openSMILE."""

from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import resample
from afdb.articulation.phones import inventory, nearest_phone
from afdb.measures.clips.audio_families import audio_families
from afdb.measures.clips.functionals import Family
from afdb.measures.clips.phone_families import due_words, phone_families
from afdb.measures.clips.posteriorgram import PhoneSpans, Posteriorgram, map_clips
from afdb.measures.clips.spans import WHOLE, Clip, CutRecording, cut_recordings, words_of
from afdb.measures.kinds import Computed, Kind
from afdb.recordings.audio import stored_audio
from afdb.recordings.phones import phone_tier
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at, seconds_at

TEXT_FAMILIES = ("fit", "pace", "sounds", "timbre", "phonation")
AUDIO_FAMILIES = ("voice", "source", "course", "spectrum", "bands", "timbre", "phonation")
MLPP_LANGUAGES = ("cs", "hu", "ru")

_CUT_FRAMES = 10
_LONGEST_SENTENCE_WORDS = 25


class _MeasuredClip(NamedTuple):
    """`phones` has the columns of `clip_phones`."""

    recording_id: str
    sentence: int
    families: dict[str, Family]
    phones: dict[str, np.ndarray]


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    found, problems = cut_recordings(snapshot, recordings, kind)
    users = phone_tier(snapshot, recordings, only_user=True).drop_nulls("phone")
    tiers = users.partition_by("recording_id", as_dict=True)

    def measure(recording: CutRecording, clips: list[tuple[Clip, Posteriorgram]]) -> list[_MeasuredClip]:
        file = recording.audio_file
        samples = resample(*stored_audio(snapshot.root, file)) if file else None
        return list(_measured_clips(recording, clips, samples, tiers.get((recording.recording_id,))))

    measured, silent = map_clips(measure, snapshot, found, kind.name)
    return Computed(_tables(list(chain(*measured))) if measured else {}, problems | silent)


def _measured_clips(
    recording: CutRecording,
    clips: list[tuple[Clip, Posteriorgram]],
    samples: np.ndarray | None,
    tier: pl.DataFrame | None,
) -> Iterator[_MeasuredClip]:
    text = words_of(recording.text, recording.language)
    is_passage = len(text) > _LONGEST_SENTENCE_WORDS or any(word.sentence for word in text)
    for clip, heard in clips:
        positions = [at for at, word in enumerate(text) if clip.sentence in (WHOLE, word.sentence + 1)]
        words = [text[at] for at in positions]
        forced = heard.forced(words)
        # A passage may be left at any word, and a recording that ends in speech was cut.
        cut = bool(heard.speech[-_CUT_FRAMES:].any())
        due = due_words(words, forced, may_stop=clip == recording.clips[-1] and (is_passage or cut))
        families = phone_families(heard, forced, due)
        if samples is not None:
            families |= audio_families(heard, clip.cut(samples), forced)
        choices = _users_phones(tier, clip, heard), forced, heard.decoded
        phones = next(each for each in choices if len(each.first))
        columns = _phone_columns(heard, phones, clip, first_position=positions[0] + 1 if positions else 0)
        yield _MeasuredClip(recording.recording_id, clip.sentence, families, columns)


def _users_phones(tier: pl.DataFrame | None, clip: Clip, heard: Posteriorgram) -> PhoneSpans:
    rows, frames = [], clip.frames
    for start_s, end_s, phone in [] if tier is None else tier["start_s", "end_s", "phone"].rows():
        first, end, column = frame_at(start_s), frame_at(end_s), nearest_phone(phone, heard.phones)
        if clip.first <= first < end <= clip.end and column is not None:
            rows.append((*np.searchsorted(frames, (first, end)).tolist(), column, -1))
    return PhoneSpans.of(rows)


@cache
def _inventories(phones: tuple[str, ...]) -> list[list[int]]:
    return [[nearest_phone(phone, phones) or 0 for phone in inventory(each)] for each in MLPP_LANGUAGES]


def _phone_columns(
    heard: Posteriorgram, phones: PhoneSpans, clip: Clip, first_position: int
) -> dict[str, np.ndarray]:
    frames = phones.frames
    posteriors = heard.posteriors[frames] + 1e-12
    # A recogniser of one language shares all probability among that language's phones.
    shares = [posteriors[:, own] for own in _inventories(heard.phones)]
    languages = np.hstack([own / own.sum(axis=1, keepdims=True) for own in shares])
    return {
        "start_s": seconds_at(clip.frames[phones.first]),
        "end_s": seconds_at(clip.frames[phones.end - 1] + 1),
        "phone": np.array([heard.phones[column] for column in phones.column]),
        "position": np.where(phones.word < 0, 0, first_position + phones.word),
        "mispronounced": phones.peaks(heard.goodness(phones)) < 0,
        "scores": np.rint(255 * phones.means(heard.scores[frames])).astype(np.uint8),
        "posteriors": np.rint(255 * phones.means(languages)).astype(np.uint8),
    }


def _tables(measured: list[_MeasuredClip]) -> dict[str, list[pl.DataFrame]]:
    keys = pl.DataFrame([clip[:2] for clip in measured], ["recording_id", "sentence"], orient="row")

    def repeated(counts: list[int]) -> pl.DataFrame:
        return keys[np.repeat(np.arange(len(measured)), counts)]

    families = [family for clip in measured for family in clip.families.values()]
    prefixes = pl.Series([f"{name}." for clip in measured for name in clip.families])
    features = repeated([sum(map(len, clip.families.values())) for clip in measured]).with_columns(
        feature=prefixes[np.repeat(np.arange(len(families)), list(map(len, families)))]
        + pl.Series(list(chain.from_iterable(families))),
        value=np.fromiter(chain.from_iterable(map(dict.values, families)), float),
    )
    features = features.filter(pl.col("value").is_finite())
    phones = repeated([len(clip.phones["phone"]) for clip in measured]).with_columns(
        pl.Series(name, np.concatenate([clip.phones[name] for clip in measured]))
        for name in measured[0].phones
    )
    phones = phones.with_columns(
        pl.col("scores", "posteriors").arr.to_list(), pl.col("position").replace(0, None)
    )
    return {"clip_features": [features], "clip_phones": [phones]}
