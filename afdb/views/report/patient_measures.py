"""Clarity, voice, pace and questionnaires at each of a speaker's visits, against the controls' range."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from afdb.analyses.deviation.inputs import FEWEST_CONTROLS
from afdb.analyses.deviation.norms import high_outliers
from afdb.cohort.outcomes import read_measure
from afdb.cohort.paces import reading_paces
from afdb.cohort.ratings import consensus
from afdb.erasure.mentions import lists_speakers
from afdb.recordings.tasks import READING
from afdb.statistics.intervals import ALPHA
from afdb.store import registry
from afdb.store.snapshot import Snapshot
from afdb.views.report.patient_case import Case

# Of speech at each visit. A mean over more hardly moves.
_MEASURED_S = 30
# A change is told if it exceeds both so many of the controls' standard deviations and this share.
_CHANGE_SPREADS, _CHANGE_SHARE = 2, 0.1
_TASKS = {READING: "reading", "vowel": "held vowel", "syllables": "repeated syllables", "free": "free speech"}


class Measure(NamedTuple):
    """`sources` has a `table.column` for each task, the best first. A later one serves visits that lack it.

    `low` and `high` say what a value beyond the range means; without one, that side is no fault.
    """

    section: str
    title: str
    sources: dict[str, str]
    low: str = ""
    high: str = ""
    logged: bool = False
    by_sex: bool = False
    factor: float = 1


_MEASURES = [
    Measure(
        "Clarity",
        "Clarity (0 to 100)",
        {READING: "clarity_measures.clarity", "free": "clarity_measures.clarity"},
        low="Speech is less clear",
    ),
    Measure(
        "Clarity",
        "Depth of closures (dB)",
        {"syllables": "syllable_measures.closure_depth_db"},
        low="Closures are weaker",
    ),
    Measure(
        "Voice",
        "Harmonics to noise (dB)",
        {"vowel": "vowel_measures.hnr_db", READING: "hnr_measures.hnr_db"},
        low="The voice is noisier",
    ),
    Measure(
        "Voice",
        "Cepstral peak, CPPS (dB)",
        {"vowel": "vowel_measures.cpps_db", READING: "cpps_measures.cpps_db"},
        low="The voice is more breathy or rough",
    ),
    Measure(
        "Voice",
        "Jitter (%)",
        {"vowel": "vowel_measures.jitter"},
        high="Pitch is less steady",
        logged=True,
        factor=100,
    ),
    Measure(
        "Voice",
        "Shimmer (%)",
        {"vowel": "vowel_measures.shimmer"},
        high="Loudness is less steady",
        logged=True,
        factor=100,
    ),
    Measure(
        "Voice",
        "Phonation time (s)",
        {"vowel": "vowel_measures.phonation_time_s"},
        low="A vowel is held for less long",
        logged=True,
    ),
    Measure(
        "Voice",
        "Pitch (Hz)",
        {READING: "pitch_measures.pitch_median_hz", "vowel": "vowel_measures.pitch_median_hz"},
        low="The voice is lower",
        high="The voice is higher",
        logged=True,
        by_sex=True,
    ),
    Measure(
        "Pace",
        "Syllables a second, with pauses",
        {READING: "timing_measures.speaking_rate", "free": "free_measures.speaking_rate"},
        low="Speech is slower",
        high="Speech is faster",
        logged=True,
    ),
    Measure(
        "Pace",
        "Syllables a second, without pauses",
        {READING: "timing_measures.articulation_rate", "free": "free_measures.articulation_rate"},
        low="Articulation is slower",
        logged=True,
    ),
    Measure(
        "Pace",
        "Syllables a second",
        {"syllables": "syllable_measures.syllable_rate"},
        low="Syllables are repeated more slowly",
        logged=True,
    ),
]
_ALIGNED_PACE = Measure(
    "Pace", "Speaking rate (1 is the text's usual)", {}, "Speech is slower", "Speech is faster", logged=True
)
_QUESTIONNAIRES, _LISTENERS = "Questionnaires and the visits' other numbers", "Listeners' ratings"


@dataclass(frozen=True)
class Row:
    """A value for some occasions. 95% of healthy speakers lie in `usual`, if there are enough controls."""

    measure: Measure
    values: dict[int, float]
    task: str = ""
    usual: tuple[float, float] | None = None
    spread: float = 0

    def fault(self, occasion: int) -> str:
        """What it means that this value lies beyond the controls' range; empty if it does not."""
        low, high = self.usual or (-np.inf, np.inf)
        value = self.values[occasion]
        return self.measure.low if value < low else self.measure.high if value > high else ""

    @property
    def has_changed(self) -> bool:
        first, last = self.values[min(self.values)], self.values[max(self.values)]
        return abs(last - first) > max(_CHANGE_SPREADS * self.spread, _CHANGE_SHARE * abs(first))

    def place(self, occasion: int) -> float:
        """In percent of a line on which the range runs from 30 to 70. Far values stay on the line."""
        low, high = self.usual or (0, 0)
        halves = (2 * self.values[occasion] - low - high) / max(high - low, 1e-9)
        return round(50 + 46 * float(np.arctan(halves * np.tan(np.pi * 10 / 46))) / (np.pi / 2), 1)


def speech_rows(snapshot: Snapshot, case: Case) -> list[Row]:
    """Only the tables and recordings that the page shows are measured."""
    samples = {task: case.sample(task, _MEASURED_S) for task in _TASKS}
    rows: list[Row] = []
    for measure in _MEASURES:
        done: set[int] = set()
        for task, source in measure.sources.items():
            own, controls = (each.drop_nulls("audio_file") for each in samples[task])
            if set(own["occasion"]) - done:
                table, column = source.split(".")
                both = pl.concat([own, controls], how="diagonal_relaxed")
                values = read_measure(table, column, "recording", snapshot, both)
                found = list(_row(measure, own, controls, values, _TASKS[task]))
                done.update(*(row.values for row in found))
                rows += found
    if not any(row.measure.section == "Pace" and row.task == _TASKS[READING] for row in rows):
        own, controls = (each.filter("aligned") for each in samples[READING])
        paces = reading_paces(snapshot, pl.concat([own, controls], how="diagonal") if own.height else own)
        values = paces.select("recording_id", value="speaking_rate")
        rows += _row(_ALIGNED_PACE, own, controls, values, _TASKS[READING])
    return rows


def sheet_rows(snapshot: Snapshot, case: Case) -> list[Row]:
    """The visits' own numbers, and the listeners' median on each scale."""
    rows: list[Row] = []
    controls = snapshot.sql("FROM speakers WHERE role = 'control' AND speaker_id <> ?", [case.speaker_id])
    visits = snapshot.sql("FROM visits ORDER BY days_since_treatment, visit_date, visit")
    for column in visits.drop(registry.entries()["visits"].columns):
        if column.dtype.is_numeric() and not lists_speakers(column, case.others):
            given = visits.select("speaker_id", "visit", value=column).drop_nulls()
            own = given.filter(speaker_id=case.speaker_id).join(case.visits, "visit")
            first = given.join(controls, "speaker_id", "semi", maintain_order="left").unique(
                "speaker_id", keep="first"
            )
            rows += _compared(_users(_QUESTIONNAIRES, case.private(column.name)), own, first)
    rated = consensus(snapshot, pl.concat([case.own, case.controls], how="diagonal"))
    for (scale,), values in (
        rated.sort("scale").rename({"median": "value"}).group_by("scale", maintain_order=True)
    ):
        measure = _users(_LISTENERS, case.private(str(scale)))
        for task, name in _TASKS.items():
            own, others = (each.filter(speech_task=task) for each in (case.own, case.controls))
            rows += _row(measure, own, others, values, name)
    return rows


def _users(section: str, name: str) -> Measure:
    """Which end of a user's scale is the good one is not known."""
    return Measure(section, name, {}, f"The {name} is lower", f"The {name} is higher")


def _row(
    measure: Measure, own: pl.DataFrame, controls: pl.DataFrame, values: pl.DataFrame, task: str
) -> Iterator[Row]:
    """From a `value` for each `recording_id`."""
    if measure.by_sex:
        controls = controls.filter(pl.col("sex").eq_missing(pl.lit(own["sex"].first(), pl.String)))
    values = values.select("recording_id", pl.col("value") * measure.factor).filter(
        pl.col("value").is_finite()
    )
    return _compared(measure, own.join(values, "recording_id"), controls.join(values, "recording_id"), task)


def _compared(measure: Measure, own: pl.DataFrame, controls: pl.DataFrame, task: str = "") -> Iterator[Row]:
    """No row if the speaker has no value. The range is the interval in which one more control would fall."""
    if own.is_empty():
        return
    values = dict(own.group_by("occasion").agg(pl.mean("value")).sort("occasion").rows())
    usual = controls.group_by("speaker_id").agg(pl.mean("value"))["value"].to_numpy()
    if len(usual) < FEWEST_CONTROLS:
        yield Row(measure, values, task)
        return
    scaled = np.log(usual.clip(1e-9)) if measure.logged else usual
    kept = ~high_outliers(scaled) & ~high_outliers(-scaled)
    count = kept.sum()
    reach = special.stdtrit(count - 1, 1 - ALPHA / 2) * scaled[kept].std(ddof=1) * np.sqrt(1 + 1 / count)
    ends = scaled[kept].mean() + np.array([-reach, reach])
    # A count or a questionnaire does not go below zero.
    low, high = np.exp(ends) if measure.logged else ends.clip(0 if usual.min() >= 0 else None)
    yield Row(measure, values, task, (float(low), float(high)), float(usual[kept].std(ddof=1)))
