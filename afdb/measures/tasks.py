"""The measures of a held vowel, of repeated syllables and of free speech. Each is a kind of its own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from afdb.acoustics import cepstrum, harmonicity, praat
from afdb.acoustics.phonation import Phonation
from afdb.acoustics.spectrum import resample
from afdb.acoustics.syllables import interval_cv
from afdb.acoustics.tasks import CLOSED_DB, Performance
from afdb.formats.audio import Audio
from afdb.measures.clips.posteriorgram import Posteriorgram
from afdb.measures.kinds import OTHER_TASK, Computed, Kind
from afdb.measures.praat import is_long, praat_problems
from afdb.measures.timing import timing
from afdb.recordings.audio import stored_audio
from afdb.recordings.phones import described
from afdb.recordings.posteriors import Posteriors, stored_posteriors
from afdb.recordings.scores import stored_scores
from afdb.recordings.set_aside import INTERVIEWER, of_kinds
from afdb.recordings.speech import SetAside, either_voice, set_aside
from afdb.recordings.tasks import MISMATCH, NOT_ITS_TASK
from afdb.store.snapshot import Snapshot
from afdb.timebase import seconds_at
from afdb.workers import parallel_map

# The voice needs this long to settle and to stop, but never more than this share of a short vowel.
_UNSTEADY_S, _UNSTEADY_SHARE = 0.5, 0.2
# A deeper dip only shows how quiet the room was.
_DEEPEST_DB = 40
_FEWEST_FREE_SYLLABLES = 5

_ADVICE = "; check its `task`"
_MARK = "mark what is not the speaker on a tier `set_aside`"
_COVERED = f"a voice is held, but another sound such as a ring seems to lie over it; {_MARK}"

# A recording's columns, or why it has none.
Result = dict[str, float] | str
Analyse = Callable[[Performance, Audio, SetAside, float], Result]


def vowel(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    return _computed(kind, _results(snapshot, recordings, kind.name, _vowel))


def syllables(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    return _computed(kind, _results(snapshot, recordings, kind.name, _syllables))


def free(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    results = _results(snapshot, recordings, kind.name, None)
    ids = [key for key, result in results.items() if not isinstance(result, str)]
    aside, interviewer = set_aside(snapshot, ids), set_aside(snapshot, ids, of_kinds(INTERVIEWER))
    scores = dict(stored_scores(snapshot, ids))
    for key, posteriors in zip(ids, stored_posteriors(snapshot, ids), strict=True):
        results[key] = _free(_decoded(key, scores[key], posteriors), aside[key], interviewer[key])
    return _computed(kind, results | either_voice(snapshot, results))


def _computed(kind: Kind, results: dict[str, Result]) -> Computed:
    rows = [{"recording_id": key, **each} for key, each in results.items() if not isinstance(each, str)]
    problems = {key: each for key, each in results.items() if isinstance(each, str)}
    tables = [pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)] if rows else []
    return Computed({kind.tables[0]: tables}, problems)


def _results(
    snapshot: Snapshot, recordings: pl.DataFrame, task: str, analyse: Analyse | None
) -> dict[str, Result]:
    """Without `analyse`, the recordings are only checked."""
    results: dict[str, Result] = dict.fromkeys(recordings["recording_id"], OTHER_TASK)
    declared = snapshot.sql(
        """SELECT recording_id, speech_task, sounds_like FROM cohort SEMI JOIN wanted USING (recording_id)
        WHERE ? IN (speech_task, lower(task))""",
        [task],
        wanted=recordings.select("recording_id"),
    )
    own = recordings.select("recording_id", "audio_file", "frame_count", "duration_s", "ceiling_hz")
    own = own.join(declared.filter(pl.col("speech_task").is_in([task, MISMATCH])), "recording_id")
    aside = set_aside(snapshot, own["recording_id"])
    problems = praat_problems(own, aside)
    jobs = [
        row | {"aside": aside[row["recording_id"]]}
        for row in own.iter_rows(named=True)
        if row["recording_id"] not in problems
    ]
    work = partial(_result, snapshot.root, task, analyse)
    # Praat is not thread-safe.
    if analyse is _vowel and is_long(own):
        found = list(parallel_map(work, jobs, description="Measuring vowels", processes=True))
    else:
        found = list(map(work, jobs))
    return (
        results | problems | {str(job["recording_id"]): each for job, each in zip(jobs, found, strict=True)}
    )


def _result(root: Path, task: str, analyse: Analyse | None, job: dict) -> Result:
    aside: SetAside = job["aside"]
    audio = stored_audio(root, job["audio_file"])
    performance = Performance(resample(*aside.silenced(audio)), aside.mask(job["frame_count"]))
    # Release 0.1.0 stored no verdict, and the user may have overruled one.
    sounds_like = job["sounds_like"] or performance.sounds_like or task
    if task not in sounds_like:
        return f"{NOT_ITS_TASK} but like {sounds_like}{_ADVICE}"
    return analyse(performance, audio, aside, job["ceiling_hz"]) if analyse else {}


def _vowel(performance: Performance, audio: Audio, aside: SetAside, ceiling_hz: float) -> Result:
    voice, held = Phonation(resample(*audio), performance.aside), performance.held_vowel
    if held is None:
        return _COVERED if voice.is_held else f"no vowel is held for half a second{_ADVICE}"
    if (phonation := voice.span_of(*held)) is None:
        return "a sound that is set aside hides where its vowel starts or ends"
    start_s, end_s = seconds_at(max(held[0], phonation[0])), seconds_at(min(held[1], phonation[1]))
    if voice.is_covered(held, phonation):
        return _COVERED
    if performance.may_be_buzzer(*held):
        return (
            f"a buzzer or an electrolarynx sounds from {start_s:.1f} to {end_s:.1f} s, "
            f"and a voice holds a vowel too; {_MARK}"
        )
    edge_s = min(_UNSTEADY_S, _UNSTEADY_SHARE * (end_s - start_s))
    edges = np.array([start_s + edge_s, end_s - edge_s])
    first, end = np.rint((edges - aside.seconds_before(edges)) * audio.rate).astype(int)
    steady = aside.cut_from(audio).samples[first:end], audio.rate
    if end - first < praat.SHORTEST_S * audio.rate:
        return "the middle of its vowel is set aside"
    return {
        "phonation_time_s": seconds_at(np.ptp(phonation)),
        "steady_start_s": edges[0],
        "steady_end_s": edges[1],
        **praat.pitch_and_intensity(*steady).summary,
        **harmonicity.hnr(*steady).summary,
        **praat.perturbation(*steady).summary,
        "cpps_db": cepstrum.cpps(*steady).summary["cpps_db"],
        **praat.formants(*steady, ceiling_hz).summary,
    }


def _syllables(performance: Performance, *_: object) -> Result:
    if not (trains := performance.whole_repetitions()):
        return f"no syllable is repeated six times{_ADVICE}"
    intervals = [np.diff(train.onsets) for train in trains]
    dips = np.concatenate([train.dips_db for train in trains])
    return {
        "syllables": sum(len(train.peaks) for train in trains),
        "syllable_rate": 1 / seconds_at(np.concatenate(intervals).mean()),
        "syllable_interval_cv": interval_cv(trains),
        "closure_depth_db": np.minimum(dips, _DEEPEST_DB).mean(),
        "closed_share": np.mean(dips >= CLOSED_DB),
    }


def _free(phones: pl.DataFrame, aside: SetAside, interviewer: SetAside) -> Result:
    """Phones that touch what is set aside are of unknown manner."""
    start_s, end_s = phones["start_s"].to_numpy(), phones["end_s"].to_numpy()
    own = pl.Series(~aside.overlaps(start_s, end_s))
    phones = phones.with_columns(
        start_s=start_s - aside.seconds_before(start_s),
        end_s=end_s - aside.seconds_before(end_s),
        manner=pl.when(own).then("manner"),
        syllabic=pl.col("syllabic") & own,
    ).filter(pl.col("end_s") - pl.col("start_s") > 1e-6)
    rows = timing(phones, "recording_id").filter(pl.col("syllables") >= _FEWEST_FREE_SYLLABLES)
    if rows.is_empty():
        return f"it has fewer than {_FEWEST_FREE_SYLLABLES} syllables{_ADVICE}"
    row = rows.drop("recording_id", "mean_vowel_s").row(0, named=True)
    return row | {
        "pauses_per_minute": 60 * row["pauses"] / row["span_s"],
        "other_voice_s": interviewer.seconds_before(np.inf),
    }


def _decoded(recording_id: str, scores: np.ndarray, posteriors: Posteriors) -> pl.DataFrame:
    """The phones that are heard, `described`."""
    heard = Posteriorgram(scores, posteriors.log, posteriors.phones).decoded
    labels = pl.Series(posteriors.phones).gather(heard.column)
    phones = described(
        pl.DataFrame(
            {"start_s": seconds_at(heard.first), "end_s": seconds_at(heard.end), "label": labels}
        ).with_columns(
            recording_id=pl.lit(recording_id), alphabet=pl.lit("ipa"), position=pl.lit(None, pl.Int32)
        )
    )
    # A diphthong, or a vowel that the estimator is unsure of, is heard as several in a row.
    goes_on = (pl.col("syllabic").shift() & (pl.col("start_s") == pl.col("end_s").shift())).fill_null(False)
    return phones.with_columns(syllabic=pl.col("syllabic") & ~goes_on)
