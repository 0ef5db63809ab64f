"""The measures of single phones, in several kinds. The views `phone_measures` and `tokens` join them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from afdb.acoustics.harmonicity import harmonicity
from afdb.acoustics.moments import BAND_HZ, Moments, band_edge_hz, moments
from afdb.acoustics.nasality import nasal_band_db, nasality
from afdb.acoustics.plosives import Plosive, measure_plosive
from afdb.acoustics.praat import formant_tracks
from afdb.acoustics.spectrum import resample
from afdb.articulation.features import COLUMN, FEATURES
from afdb.articulation.phones import SILENCE, feature_table, nearest_phone
from afdb.formats.audio import Audio
from afdb.measures.kinds import NO_AUDIO, Computed, Kind
from afdb.measures.praat import is_long, praat_problems
from afdb.recordings.audio import stored_audio
from afdb.recordings.phones import phone_tier, without_phones
from afdb.recordings.posteriors import Posteriors, stored_posteriors
from afdb.recordings.scores import stored_scores
from afdb.recordings.speech import SetAside, set_aside
from afdb.recordings.tiers import tier_sql
from afdb.store.snapshot import Snapshot
from afdb.timebase import FRAMES_PER_SECOND, frame_at, seconds_at
from afdb.workers import parallel_map

# Any silence before a plosive hides where its closure starts.
_LEAST_SILENCE_S = 0.005
_SONORANTS = ["vowel", "approx", "nasal"]
# A closure is silent too, so a phone is heard as silence only if there is hardly anything else.
_SILENT_SHARE, HEARD_NOTHING = 0.8, "sil"

_KEY = ["recording_id", "token"]


def labels(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    """Each phone of the tier that counts, with its word and neighbours."""
    start, end, after_pause = pl.col("start_s"), pl.col("end_s"), pl.col("after_pause")
    phones = phone_tier(snapshot, recordings).with_columns(
        token=pl.int_range(1, pl.len() + 1).over("recording_id"),
        duration_s=end - start,
        after_pause=(start - end.shift().over("recording_id") > _LEAST_SILENCE_S).fill_null(True),
        mid_frame=((start + end) / 2 * FRAMES_PER_SECOND).round(6).floor().cast(pl.Int32),
    )
    spelt = pl.coalesce("phone", "label")
    phones = phones.with_columns(
        mid_s=seconds_at(pl.col("mid_frame") + 0.5),
        previous_phone=pl.when(~after_pause).then(spelt.shift()),
        next_phone=pl.when(~after_pause.shift(-1, fill_value=True)).then(spelt.shift(-1)),
    )
    rows = snapshot.sql(
        f"""SELECT p.* EXCLUDE (alphabet, position, syllabic),
            CASE WHEN (p.start_s + p.end_s) / 2 < w.end_s THEN w.label END AS word
        FROM described p ASOF LEFT JOIN ({tier_sql("words")}) w
            ON p.recording_id = w.recording_id AND (p.start_s + p.end_s) / 2 >= w.start_s
        ORDER BY p.recording_id, token""",
        described=phones,
        wanted=recordings.select("recording_id"),
    )
    return Computed({"token_labels": [rows]}, without_phones(recordings, phones))


def plosives(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    return _from_audio(snapshot, recordings, "token_plosives", _plosives)


def fricatives(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    return _from_audio(snapshot, recordings, "token_fricatives", _fricatives)


def mid_hnr(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    """The values of `hnr_frames` at the phones' middles, which take a quarter of the frames."""
    return _from_audio(snapshot, recordings, "token_hnr", _hnr, for_praat=True)


def mid_formants(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    """Likewise, those of `formant_frames`."""
    return _from_audio(snapshot, recordings, "token_formants", _formants, for_praat=True)


def heard(snapshot: Snapshot, recordings: pl.DataFrame, _: Kind) -> Computed:
    """What the estimator makes of each phone. Imported frames give only the features' means."""
    tokens = _tokens(snapshot, recordings)
    scores = dict(stored_scores(snapshot, tokens))
    files = dict(recordings.drop_nulls("audio_file")["recording_id", "audio_file"].rows())
    audible = [key for key in tokens if key in files]
    jobs = (
        (files[key], tokens[key], scores[key], posteriors)
        for key, posteriors in zip(audible, stored_posteriors(snapshot, audible), strict=True)
    )
    work, processes = partial(_heard, snapshot.root), is_long(recordings)
    found = list(parallel_map(work, jobs, description="Listening", processes=processes, total=len(audible)))
    rows = [_feature_means(own, scores[key]) for key, own in tokens.items()]
    if found:
        rows = [pl.concat(rows).join(pl.concat(found), _KEY, "left", maintain_order="left")]
    return Computed({"token_scores": rows}, {})


def _tokens(snapshot: Snapshot, recordings: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The rows of `token_labels` for each recording that has any, in order."""
    rows = snapshot.sql(
        "FROM token_labels JOIN wanted USING (recording_id) ORDER BY recording_id, token",
        wanted=recordings.select("recording_id", "ceiling_hz"),
    )
    return {own["recording_id"][0]: own for own in rows.partition_by("recording_id")}


Measure = Callable[[Audio, pl.DataFrame], pl.DataFrame]


def _from_audio(
    snapshot: Snapshot, recordings: pl.DataFrame, table: str, measure: Measure, *, for_praat: bool = False
) -> Computed:
    tokens, aside = _tokens(snapshot, recordings), set_aside(snapshot, recordings["recording_id"])
    files = dict(recordings["recording_id", "audio_file"].rows())
    silent = {key: NO_AUDIO for key, file in files.items() if file is None}
    problems = praat_problems(recordings, aside) if for_praat else silent
    jobs = [(files[key], aside[key], own) for key, own in tokens.items() if key not in problems]
    work = partial(_measured, snapshot.root, measure)
    rows = list(parallel_map(work, jobs, description="Measuring phones", processes=is_long(recordings)))
    return Computed({table: rows}, problems)


def _measured(root: Path, measure: Measure, job: tuple[str, SetAside, pl.DataFrame]) -> pl.DataFrame:
    audio_file, aside, tokens = job
    return measure(aside.silenced(stored_audio(root, audio_file)), tokens)


def _plosives(audio: Audio, tokens: pl.DataFrame) -> pl.DataFrame:
    span, manner = pl.concat_list("start_s", "end_s"), pl.col("manner")
    stops = tokens.with_columns(
        span=span,
        sonorant=pl.when(manner.is_in(_SONORANTS) & ~pl.col("after_pause")).then(span).shift(-1),
        vowel=pl.when(manner == "vowel").then(span).backward_fill().over(pl.col("after_pause").cum_sum()),
    ).filter(manner == "stop")
    samples = resample(*audio)
    found = [
        measure_plosive(samples, span, after_pause=after_pause, sonorant=sonorant, vowel=vowel)
        for span, after_pause, sonorant, vowel in stops["span", "after_pause", "sonorant", "vowel"].rows()
    ]
    return _beside(stops, found, Plosive._fields)


def _fricatives(audio: Audio, tokens: pl.DataFrame) -> pl.DataFrame:
    own = tokens.filter(manner="fric")
    if band_edge_hz(*audio) < BAND_HZ[1]:
        own = own.clear()
    return _beside(own, [moments(*audio, *span) for span in own["start_s", "end_s"].rows()], Moments._fields)


def _hnr(audio: Audio, tokens: pl.DataFrame) -> pl.DataFrame:
    times = tokens["mid_s"].to_numpy()
    return _beside(tokens, harmonicity(*audio, times).at(times), ("hnr_db",))


def _formants(audio: Audio, tokens: pl.DataFrame) -> pl.DataFrame:
    times = tokens["mid_s"].to_numpy()
    _, tracks = formant_tracks(*audio, tokens["ceiling_hz"][0], times)
    return _beside(tokens, np.transpose([track.at(times) for track in tracks.values()]), tuple(tracks))


def _beside(tokens: pl.DataFrame, values: list | np.ndarray, names: tuple[str, ...]) -> pl.DataFrame:
    """The tokens' keys with a row of numbers for each. NaN becomes null."""
    columns = np.reshape(values, (-1, len(names))).T
    return tokens[_KEY].hstack(pl.DataFrame(dict(zip(names, columns, strict=True)), nan_to_null=True))


def _frames(tokens: pl.DataFrame, frame_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each token's first frame and the one after its last. A very short one gets its middle frame."""
    first, end = (frame_at(tokens[name].to_numpy()) for name in ("start_s", "end_s"))
    middle, is_short = tokens["mid_frame"].to_numpy(), end <= first
    first, end = np.where(is_short, [middle, middle + 1], [first, end]).clip(0, frame_count)
    return first, end


def _means(tracks: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(tokens, tracks). NaN for a token that lies outside the recording."""
    totals = np.pad(tracks.cumsum(axis=0, dtype=np.float64), ((1, 0), (0, 0)))
    return (totals[end] - totals[first]) / np.where(end > first, end - first, np.nan)[:, None]


def _feature_means(tokens: pl.DataFrame, scores: np.ndarray) -> pl.DataFrame:
    return _beside(tokens, _means(scores, *_frames(tokens, len(scores))), FEATURES)


def _heard(root: Path, job: tuple[str, pl.DataFrame, np.ndarray, Posteriors]) -> pl.DataFrame:
    audio_file, tokens, scores, posteriors = job
    phones, chances = posteriors.phones, np.exp(posteriors.log)
    first, end = _frames(tokens, len(scores))
    shares = _means(chances, first, end)
    silence = shares[:, phones.index(SILENCE)]
    silence[silence < _SILENT_SHARE] = 0
    # The estimator lacks some phones, such as ʌ. Hearing the nearest that it has is hearing them right.
    names = [
        phone if phone and nearest_phone(phone, phones) == best else phones[best] or HEARD_NOTHING
        for phone, best in zip(tokens["phone"], shares.argmax(axis=1), strict=True)
    ]
    nasal = chances @ feature_table(phones)[:, COLUMN["manner_nasal"]]
    is_vowel = (tokens["manner"] == "vowel").fill_null(False).to_numpy() & (end > first)
    frames = np.concatenate([np.empty(0, int), *map(np.arange, first[is_vowel], end[is_vowel])])
    band_db = np.zeros(len(scores))
    band_db[frames] = nasal_band_db(resample(*stored_audio(root, audio_file)), frames)
    values = [
        nasality(scores[a:b, COLUMN["manner_nasal"]], nasal[a:b], band_db[a:b]) if vowel else np.nan
        for vowel, a, b in zip(is_vowel, first, end, strict=True)
    ]
    inside = pl.Series(end > first)
    return _beside(tokens, values, ("nasality",)).with_columns(heard=pl.when(inside).then(pl.Series(names)))
