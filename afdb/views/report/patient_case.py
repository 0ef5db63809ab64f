"""One speaker's recordings and visits, and the controls who are set beside them."""

import re
from dataclasses import dataclass

import polars as pl

from afdb.alignment.status import recording_states
from afdb.analyses.deviation.inputs import FEWEST_CONTROLS
from afdb.cohort.visits import visit_order
from afdb.erasure.mentions import ANY_ID, Names
from afdb.errors import AfdbError, did_you_mean
from afdb.formats.sheets.grids import as_text
from afdb.ingest.sheets.cells import dates
from afdb.ingest.sheets.headers import VISIT_COLUMNS, candidates
from afdb.recordings.tasks import READING
from afdb.store.snapshot import Snapshot
from afdb.views.cells import as_given

# More would hardly narrow a range, and a page must not slow down as the study grows.
MOST_CONTROLS = 30

# A sheet's other columns stay out: a remark there may tell of someone else.
_FACTS = {
    "role": "Role",
    "sex": "Sex",
    "age": "Age",
    "location": "Tumour location",
    "site": "Site",
    "t_stage": "T",
    "n_stage": "N",
    "m_stage": "M",
    "treatment": "Treatment",
}
_FREE_TEXT = ("location", "site", "treatment")
_RECORDINGS = """
    SELECT recording_id, speaker_id, role, sex, age, text_id, speech_task, visit, days_since_treatment,
        audio_file, frames_hash, speech_s, sample_rate, bandwidth_hz, clipping, snr_db, text, language
    FROM cohort LEFT JOIN (SELECT text_id, text, language FROM texts) USING (text_id)
    WHERE speaker_id = ? OR role = 'control' ORDER BY days_since_treatment, recording_id"""
_UNDATED = "undated"
_HIDDEN = "[another speaker]"
# In a text or a visit's name, a shorter id is rather a word or a number.
_LONG_ID = re.compile(r".{3,}", re.DOTALL)


@dataclass(frozen=True)
class Case:
    """`own` and `controls` have a row a recording. `own` and `visits` have `occasion`, an index of `labels`.

    `controls` has each one's first recording of each text and task, those most like the speaker first.
    `ordered` says whether the labels are known to be in the order of time.
    """

    speaker_id: str
    facts: dict[str, str]
    own: pl.DataFrame
    controls: pl.DataFrame
    visits: pl.DataFrame
    labels: list[str]
    ordered: bool
    others: Names

    def private(self, text: str) -> str:
        """Users' text without any other speaker's id."""
        return self.others.redacted(text, _HIDDEN, _LONG_ID)

    def sample(self, task: str, seconds: float) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The speaker's and the controls' recordings of a task: the same texts, of about so much speech.

        Texts that the controls read come first, and among them those read at the most visits.
        """
        own, controls = (rows.filter("current", speech_task=task) for rows in (self.own, self.controls))
        readers = controls.group_by("text_id").len("readers")
        texts = (
            own.group_by("text_id")
            .agg(pl.n_unique("occasion"), pl.mean("speech_s").round())
            .join(readers, "text_id", "left", nulls_equal=True)
            .with_columns(shared=pl.col("readers").fill_null(0) >= FEWEST_CONTROLS)
            .sort("shared", "occasion", "speech_s", "text_id", descending=True)
        )
        wanted = own.join(texts, "text_id", nulls_equal=True, maintain_order="right_left").filter(
            _before(seconds, "occasion")
        )
        alike = controls.join(wanted, "text_id", "semi", nulls_equal=True, maintain_order="left")
        if alike["speaker_id"].n_unique() < FEWEST_CONTROLS:
            alike = controls.filter(_before(seconds, "speaker_id"))
        nearest = pl.col("speaker_id").rle_id() < MOST_CONTROLS
        return wanted.select(own.columns), alike.filter(nearest)


def _before(seconds: float, reader: str) -> pl.Expr:
    """Each reader's recordings until they hold this much speech."""
    return (pl.col("speech_s").cum_sum() - pl.col("speech_s")).over(reader) < seconds


def case_of(snapshot: Snapshot, speaker_id: str) -> Case:
    speakers = snapshot.sql("FROM speakers LEFT JOIN tumours USING (speaker_id)")
    if speaker_id not in speakers["speaker_id"]:
        hint = did_you_mean(speaker_id, speakers["speaker_id"])
        raise AfdbError(f"{snapshot.root}: there is no speaker {speaker_id}.{hint}")
    person = speakers.filter(speaker_id=speaker_id).row(0, named=True)
    others = Names(set(speakers["speaker_id"]) - {speaker_id} or {_HIDDEN}, [speaker_id])
    facts = {
        title: others.redacted(value, _HIDDEN, ANY_ID) if name in _FREE_TEXT else value
        for name, title in _FACTS.items()
        if (value := as_given(person[name]))
    }
    states = recording_states(snapshot).select(
        "recording_id",
        "reason",
        "coverage",
        pl.col("aligned").fill_null(False) & ~pl.col("stale"),
        current=~pl.col("stale"),
        waiting=pl.col("stale") | ~pl.col("tried"),
    )
    recordings = snapshot.sql(_RECORDINGS, [speaker_id]).join(states, "recording_id", maintain_order="left")
    own = recordings.filter(speaker_id=speaker_id)
    visits = snapshot.sql("FROM visits WHERE speaker_id = ?", [speaker_id])
    when = pl.concat(
        [
            own.select("visit", "days_since_treatment", visit_date=_dates(snapshot, own)),
            visits.select("visit", "days_since_treatment", "visit_date"),
        ]
    )
    occasion, labels, ordered = _occasions(when, others)
    return Case(
        speaker_id,
        facts,
        own.with_columns(occasion=occasion.head(own.height)).sort("occasion", maintain_order=True),
        _controls(recordings, own, person),
        visits.select("visit", occasion=occasion.tail(visits.height)),
        labels,
        ordered,
        others,
    )


def _controls(recordings: pl.DataFrame, own: pl.DataFrame, person: dict) -> pl.DataFrame:
    unlike = [
        pl.col("sex").ne_missing(pl.lit(person["sex"], pl.String)),
        (pl.col("age").first().over("speaker_id") - pl.lit(person["age"], pl.Float64)).abs(),
        "speaker_id",
    ]
    failed = (pl.col("speech_task") == READING) & pl.col("reason").is_not_null()
    return (
        recordings.filter(pl.col("speaker_id") != person["speaker_id"], ~failed)
        .join(own, "frames_hash", "anti", maintain_order="left")
        .unique(["speaker_id", "speech_task", "text_id"], keep="first", maintain_order=True)
        .sort(unlike, nulls_last=True, maintain_order=True)
    )


def _dates(snapshot: Snapshot, own: pl.DataFrame) -> pl.Series:
    """The recordings' dates, if their sheet has any. The whole column tells whether the day comes first."""
    recordings = snapshot.table("recordings")
    names = {name.removeprefix("recording_"): name for name in recordings.columns}
    for name, *_ in candidates(names, "visit_date", VISIT_COLUMNS):
        days, _ = dates(as_text(recordings[names[name]]))
        return own["recording_id"].replace_strict(recordings["recording_id"], days, return_dtype=pl.Date)
    return pl.Series([None] * own.height, dtype=pl.Date)


def _occasions(when: pl.DataFrame, others: Names) -> tuple[pl.Series, list[str], bool]:
    """Each row's occasion, their labels, and whether the order is known. A day stands in for a name."""
    days = pl.col("days_since_treatment")
    when = when.with_columns(
        named=pl.col("visit").is_not_null(),
        visit=pl.coalesce(
            "visit",
            pl.when(days.is_not_null()).then(pl.col("visit").max().over(days)),
            pl.format("day {}", days.round().cast(pl.Int64)),
            pl.col("visit_date").cast(pl.String),
            pl.lit(_UNDATED),
        ),
    )
    order, known = visit_order(when)
    if not known:
        order, known = visit_order(
            when.with_columns(days_since_treatment=pl.col("visit_date").cast(pl.Int32))
        )
    named = set(when.filter("named")["visit"])
    # A name such as `before` does not tell when an undated recording was made.
    known = known and (len(order) < 2 or _UNDATED not in order)
    labels = [others.redacted(visit, _HIDDEN, _LONG_ID) if visit in named else visit for visit in order]
    return when["visit"].replace_strict(order, range(len(order)), return_dtype=pl.Int64), labels, known
