"""Outcomes: all that is known of a speaker, a visit or a recording, and where each is read from."""

import pkgutil
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import polars as pl

from afdb.alignment.places.matching import read_places
from afdb.alignment.trajectories import alignment_status
from afdb.cohort.paces import reading_paces
from afdb.cohort.ratings import consensus
from afdb.errors import AfdbError
from afdb.measures.kinds import OTHER_TASK, kind_of
from afdb.measures.transitions import measured_places, speaker_values
from afdb.patterns.language.parser import parse
from afdb.patterns.search import matches
from afdb.recordings.tasks import READING, TASKS
from afdb.store import registry, schema
from afdb.store.library import named_queries
from afdb.store.runs import Run, stored_runs
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier

Level = Literal["speaker", "visit", "recording"]
Reader = Callable[[Snapshot, pl.DataFrame], pl.DataFrame]

KEYS: dict[Level, list[str]] = {
    "speaker": ["speaker_id"],
    "visit": ["speaker_id", "visit"],
    "recording": ["recording_id"],
}
SHEETS: dict[str, Level] = {
    "speakers": "speaker",
    "tumours": "speaker",
    "recordings": "recording",
    "visits": "visit",
}
# The source of the names that the manual gives a fixed meaning.
AFDB = "afdb"
FITTED = {
    "deviation": ("Deviation", "SDs of the controls", "the distance from the controls"),
    "separability": ("Separability", "share of trials", "how well a classifier tells the speaker apart"),
}
TRANSITION_MEASURES = {
    "attainment": ("Attainment", "0 to 1", "the peak that the target feature reaches"),
    "rise_time_s": ("Rise time", "s", "the time from 20% to 80% of the target's peak"),
    "delay_s": ("Delay", "s", "the time from the first feature's fall to the target's rise"),
    "missed": ("Missed transitions", "share", "the share of peaks under 0.5"),
}

_PACES = {"speaking_rate": "relative to the text's time axis", "words_per_minute": "words a minute"}
# With fewer readers, a text's time axis is little else than the speaker's own reading.
_FEWEST_READERS = 3
_UNIT_SUFFIXES = {"_hz2": "Hz²", "_hz": "Hz", "_db": "dB", "_s": "s"}
_NO_SCORES = {"low", "high", "p", "ratio", "coverage", "speaking_rate", "rating", "observed", "unfamiliar"}


@dataclass(frozen=True)
class Outcome:
    """`read(snapshot, rows)` gives the level's `KEYS` and `value`, at least for those rows of `cohort`.

    `label` and `unit` are for an axis, and `meaning` completes the sentence "The score was ...". `tasks` are
    those that it exists for, the usual one first, or none if it exists for all; `task` is the one asked for.
    `needs` says what a speaker without a value lacks. What is not `listed` can be named, but is no finding:
    a file's sample rate, say. What is `in_cohort` is a column of that view; what is `aligned` needs `align`.
    """

    source: str
    column: str
    level: Level
    read: Reader
    meaning: str
    label: str
    unit: str = ""
    tasks: tuple[str, ...] = ()
    needs: str = ""
    comment: str = ""
    in_cohort: bool = False
    numeric: bool = True
    listed: bool = True
    aligned: bool = False
    run: Run | None = None
    # `Names` fills these in. `name` is the shortest spelling that means this outcome.
    name: str = ""
    task: str = READING
    notes: tuple[str, ...] = ()

    @property
    def spelling(self) -> str:
        return f"{self.source}.{self.column}"

    @property
    def is_users(self) -> bool:
        return self.source in (*SHEETS, "ratings")

    @property
    def is_measure(self) -> bool:
        return any(table.is_measure for table in registry.tables_behind(self.source))

    @property
    def is_fitted(self) -> bool:
        return self.source == AFDB and self.column in FITTED

    @property
    def has_task(self) -> bool:
        """Whether it comes from recordings, unlike a questionnaire."""
        return self.level == "recording" or bool(self.tasks)

    @property
    def description(self) -> str:
        return self.comment or self.meaning[0].upper() + self.meaning[1:]

    def of(self, snapshot: Snapshot, rows: pl.DataFrame) -> pl.Series:
        """The value for each of some rows of `cohort`; null where there is none.

        A row of another task, or without a recording, takes the mean of its visit's recordings of this task.
        """
        if self.in_cohort:
            return rows[self.column].alias(self.name)
        if self.level == "recording" and self.numeric and not rows["speech_task"].eq_missing(self.task).all():
            return self.at_visits(snapshot, rows)
        read = _recordings_at(snapshot, rows) if self._pools else rows
        return self._joined(rows, self.read(snapshot, read), KEYS[self.level])

    def within(self, snapshot: Snapshot, rows: pl.DataFrame) -> pl.Series:
        """Like `of`, but a summary of a visit pools only these recordings, which a filter has left."""
        if self._pools:
            return self._joined(rows, self.read(snapshot, rows), KEYS[self.level])
        return self.of(snapshot, rows)

    @property
    def _pools(self) -> bool:
        return self.level == "visit" and self.is_measure

    def at_visits(self, snapshot: Snapshot, rows: pl.DataFrame) -> pl.Series:
        """Like `of`, but the mean over that visit's recordings of the task, of whatever text."""
        if self.level != "recording":
            return self.of(snapshot, rows).cast(pl.Float64)
        recordings = _recordings_at(snapshot, rows).filter(speech_task=self.task)
        # A patient's days are different visits, also where they have no name.
        unnamed = pl.col("visit").is_null() & pl.col("role").ne_missing("control")
        day, keys = pl.when(unnamed).then("days_since_treatment").alias("day"), [*KEYS["visit"], "day"]
        values = recordings.select(*KEYS["visit"], day, value=self.of(snapshot, recordings).cast(pl.Float64))
        # Rounding keeps a tie a tie.
        means = values.group_by(keys).agg(pl.mean("value").round(9))
        return self._joined(rows.with_columns(day), means, keys)

    def problems(self, snapshot: Snapshot) -> list[str]:
        """Why recordings could not be measured, as far as that is stored."""
        kinds = [kind_of(table).name for table in registry.tables_behind(self.source) if table.is_measure]
        found = snapshot.sql("SELECT DISTINCT kind, problem FROM measured WHERE problem <> ?", [OTHER_TASK])
        return found.filter(pl.col("kind").is_in(kinds))["problem"].unique().sort().to_list()

    def _joined(self, rows: pl.DataFrame, values: pl.DataFrame, keys: list[str]) -> pl.Series:
        if values["value"].dtype.is_float():
            values = values.filter(pl.col("value").is_finite())
        found = rows.select(keys).join(values, keys, "left", nulls_equal=True, maintain_order="left")
        return found["value"].alias(self.name)


def named_outcomes(snapshot: Snapshot) -> list[Outcome]:
    """All outcomes but those with a colon in their name, which are of runs and of patterns."""
    return [*_fixed(), *_measures(), *_scales(snapshot), *_sheet_columns(snapshot)]


# Measures


@cache
def _measures() -> list[Outcome]:
    """Each number in a table of measures that has a row a recording, or in a view that has a row a visit."""
    outcomes: list[Outcome] = []
    for name, entry in registry.entries().items():
        measured = any(table.is_measure for table in registry.tables_behind(name))
        if measured and "PRIMARY KEY" in entry.definition:
            key = list(schema.table(name).key)
            # A view with a row a recording only repeats its tables.
            if key == KEYS["visit"] or (key == KEYS["recording"] and not entry.is_view):
                outcomes += _described_columns(entry, "visit" if key == KEYS["visit"] else "recording")
    return outcomes


def _described_columns(entry: registry.Entry, level: Level) -> Iterator[Outcome]:
    """A comment reads `Label [unit]. More words. Needs ...`; `Setting:` or `Count:` marks no outcome."""
    table = schema.table(entry.name)
    declared = re.search(r"^-- Task: (.*)$", entry.definition, re.MULTILINE)
    tasks = tuple(re.findall("|".join(TASKS), declared[1])) if declared else ()
    for column, dtype in table.types.items():
        comment = table.comments.get(column, column)
        if dtype.is_numeric() and not comment.startswith(("Setting:", "Count:")):
            plain = re.sub(r" ?\[.*?\]", "", comment).removesuffix(".")
            by_suffix = [unit for suffix, unit in _UNIT_SUFFIXES.items() if column.endswith(suffix)]
            yield Outcome(
                entry.name,
                column,
                level,
                partial(read_measure, entry.name, column, level),
                meaning=f"the measure {column} ({plain.partition('. ')[0]})",
                comment=plain,
                label=re.split(r"[\[,;:]|\.(?: |$)", comment)[0].strip(),
                unit=[*re.findall(r"\[(.*?)\]", comment), *by_suffix, ""][0],
                tasks=tasks or ((READING,) if level == "visit" else ()),
                needs="".join(re.findall(r"\bNeeds (.*?)\.?$", comment)),
            )


def read_measure(
    table: str, column: str, level: Level, snapshot: Snapshot, rows: pl.DataFrame
) -> pl.DataFrame:
    """Only this table is computed, and only for these recordings. A visit's summary pools no others."""
    if column == "clarity":
        return _comparable_clarity(snapshot, rows)
    if level == "recording":
        return _read_column(table, column, level, snapshot.about(rows["recording_id"]), rows)
    readings = rows.filter(speech_task=READING).select("recording_id", *KEYS["visit"], "speech_task")
    summary = pkgutil.resolve_name(str(registry.entries()[table].module))
    return snapshot.about(readings["recording_id"]).sql(
        f"WITH cohort AS (FROM readings) SELECT speaker_id, visit, {column} AS value FROM ({summary})",
        readings=readings,
    )


def _comparable_clarity(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """Clarity without a text is on a scale of its own, so it never stands beside a task's others."""
    return snapshot.about(rows["recording_id"]).sql(
        """SELECT recording_id, clarity AS value FROM clarity_measures JOIN asked USING (recording_id)
        QUALIFY uses_text = bool_or(uses_text) OVER (PARTITION BY speech_task)""",
        asked=rows.select("recording_id", "speech_task").unique(),
    )


# What rests on the alignment


def _fixed() -> Iterator[Outcome]:
    for name, (label, unit, meaning) in FITTED.items():
        read = partial(_read_latest_run, name)
        yield Outcome(AFDB, name, "recording", read, meaning, label, unit, (READING,))
    for name, unit in _PACES.items():
        meaning = f"the pace of the reading, pauses included ({unit})"
        read, needs = partial(_read_pace, name), f"an aligned text with {_FEWEST_READERS} readings"
        yield Outcome(
            AFDB, name, "recording", read, meaning, "Speaking rate", unit, (READING,), needs, aligned=True
        )


def _read_pace(pace: str, snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    return reading_paces(snapshot, _aligned(snapshot, rows)).select("recording_id", value=pace)


def transition_outcome(pattern: str, measure: str) -> Outcome:
    """One of `contrast`'s measures of a pattern, for each reading at every visit."""
    parsed = parse(pattern)
    if parsed.target_feature is None:
        raise AfdbError(
            f"{pattern}:{measure}: the pattern's anchor wants no feature high, so it has no target"
        )
    features = list(dict.fromkeys([parsed.target_feature, parsed.first_feature or parsed.target_feature]))
    label, unit, meaning = TRANSITION_MEASURES[measure]
    return Outcome(
        "patterns",
        f"{pattern}:{measure}",
        "recording",
        partial(_read_transitions, pattern, features, measure),
        meaning=f"{meaning}, at the places of the pattern {pattern}",
        label=f"{label} of {pattern}",
        unit=unit,
        tasks=(READING,),
        needs="an aligned reading of a place where the controls match",
        aligned=True,
    )


def named_transitions() -> list[Outcome]:
    """The attainment of each named pattern that goes from one feature to another."""
    patterns = {name: parse(name) for name in named_queries("pattern")}
    return [
        transition_outcome(name, "attainment")
        for name, pattern in patterns.items()
        if pattern.target_feature not in (None, pattern.first_feature, "manner_null")
    ]


def _read_transitions(
    pattern: str, features: list[str], measure: str, snapshot: Snapshot, rows: pl.DataFrame
) -> pl.DataFrame:
    """At the places where the controls match. In a corpus without controls, where the text's phones do."""
    tried = snapshot.stored.sql("SELECT recording_id, text_id, aligned, words FROM alignment_quality")
    controls = snapshot.sql(
        """SELECT recording_id, speaker_id, text_id FROM cohort WHERE role = 'control' AND speech_task = ?
            AND recording_id NOT IN (SELECT recording_id FROM failed)
        ORDER BY days_since_treatment, recording_id""",
        [READING],
        failed=tried.filter(~pl.col("aligned")),
    )
    first = controls.join(rows, "text_id", "semi", maintain_order="left").unique(
        ["speaker_id", "text_id"], keep="first"
    )
    others = rows.select(controls.columns).join(first, "recording_id", "anti")
    readers = _aligned(
        snapshot, pl.concat([first.with_columns(voter=True), others.with_columns(voter=False)])
    )
    with_places = tried.filter(pl.col("words") > 0) if controls.is_empty() else readers.filter("voter")
    readers = readers.join(with_places, "text_id", "semi").sort("recording_id")
    ids, from_text = readers["recording_id"].to_list(), controls.is_empty()
    snapshot = snapshot.about(ids)
    found = matches(snapshot, pattern, recording_ids=ids)
    places = read_places(snapshot, pattern, readers, found, from_text=from_text)
    if places.is_empty():
        return readers.select("recording_id", value=pl.lit(None, pl.Float64))
    places = places.with_columns(place_id=pl.struct("text_id", "place_id").rank("dense").cast(pl.Int64))
    measured = measured_places(snapshot, ids, places.drop("place_id") if from_text else places, features)
    return readers.select(
        "recording_id", value=speaker_values(measured, readers["voter"].to_numpy())[measure]
    )


def _aligned(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """The aligned readings of the texts with enough readers, or an error that names `afdb align`."""
    texts = snapshot.sql(f"SELECT text_id FROM recordings GROUP BY ALL HAVING count(*) >= {_FEWEST_READERS}")
    rows = rows.join(texts, "text_id", "semi", maintain_order="left")
    return rows.filter(alignment_status(snapshot, rows["recording_id"].to_list())["aligned"])


# The user's own data


def _scales(snapshot: Snapshot) -> Iterator[Outcome]:
    rated = snapshot.sql(
        """SELECT scale, list(DISTINCT speech_task) FROM (SELECT recording_id, scale FROM ratings)
        JOIN (SELECT recording_id, speech_task FROM cohort) USING (recording_id)
        GROUP BY scale ORDER BY scale"""
    )
    for scale, tasks in rated.rows():
        meaning, read = f"the raters' median on the scale {scale}", partial(_read_scale, scale)
        yield Outcome("ratings", scale, "recording", read, meaning, scale, "raters' median", _in_order(tasks))


def _read_scale(scale: str, snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    return consensus(snapshot, rows, scale).select("recording_id", value="median")


def _sheet_columns(snapshot: Snapshot) -> Iterator[Outcome]:
    seen = {"speaker_id", "recording_id"}
    for table, level in SHEETS.items():
        defined = registry.entries()[table].columns
        for name, dtype in snapshot.sql(f"FROM {table} LIMIT 0").schema.items():
            if name in defined and name in seen:
                continue
            seen |= {name} if name in defined else set()
            yield Outcome(
                table,
                name,
                "visit" if name == "age" and _ages_differ(snapshot) else level,
                partial(_read_column, table, name, level),
                meaning=f"the {table}' column {name}",
                label=name,
                # The view has these from whichever sheet knows them best.
                in_cohort=name in ("age", "days_since_treatment", "visit"),
                numeric=dtype.is_numeric(),
                listed=dtype.is_numeric() and name not in defined,
            )


def _ages_differ(snapshot: Snapshot) -> bool:
    return snapshot.sql("SELECT 1 FROM cohort GROUP BY speaker_id HAVING count(DISTINCT age) > 1").height > 0


def _read_column(table: str, column: str, level: Level, snapshot: Snapshot, _: pl.DataFrame) -> pl.DataFrame:
    return snapshot.sql(f"SELECT {', '.join(KEYS[level])}, {identifier(column)} AS value FROM {table}")


# Stored runs


def run_outcome(snapshot: Snapshot, run: Run, column: str) -> Outcome:
    """A number in a run's table `recordings` or `speakers`. A recording's keeps its visit and task."""
    table = "recordings" if "recordings" in run.tables and column in run.table("recordings") else "speakers"
    rows = run.table(table)
    numeric = [name for name, dtype in rows.schema.items() if dtype.is_numeric()]
    if column not in numeric:
        raise AfdbError(
            f"The speakers of run {run.run_id} have no number named {column}. "
            f"Write {run.run_id}:COLUMN, with one of: {', '.join(numeric)}"
        )
    level: Level = "recording" if "recording_id" in rows.columns else "speaker"
    if rows.select(KEYS[level]).is_duplicated().any():
        raise AfdbError(f"Run {run.run_id} has several rows for one {level}, so it cannot serve as a score")
    label, unit = column.replace("_", " ").capitalize(), ""
    if known := FITTED.get(run.analysis) if column == "score" else TRANSITION_MEASURES.get(column):
        label, unit, _ = known
    stored = snapshot.results_of(run.run_id)[table]
    stale = f"The corpus has changed since run {run.run_id}; its stored scores were used."
    return Outcome(
        registry.result_schema(run.run_id),
        f"{run.run_id}:{column}",
        level,
        lambda snapshot, rows: _read_column(stored, column, level, snapshot.stored, rows),
        meaning=f"the {column} of run {run.run_id} ({run.analysis})",
        label=f"{label} in run {run.run_id}",
        unit=unit,
        tasks=(run.parameters.get("task") or READING,),
        run=run,
        notes=(stale,) if run.status == "stale" else (),
    )


def run_scores(run: Run) -> list[str]:
    """The columns in which a run scores each recording."""
    table = next((name for name in ("recordings", "speakers") if name in run.tables), None)
    types = run.table(table).schema if table else {}
    scores = [name for name, dtype in types.items() if dtype.is_float() and name not in _NO_SCORES]
    return scores if "recording_id" in types else []


def _read_latest_run(analysis: str, snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """As `--score` these are fitted anew. Elsewhere the latest run serves, if it is current."""
    runs = [run for run in stored_runs(snapshot) if run.analysis == analysis]
    if not runs or runs[-1].status != "current":
        raise AfdbError(
            f"No current run has the scores of {analysis}. `afdb run CORPUS {analysis}` makes one."
        )
    return run_outcome(snapshot, runs[-1], "score").read(snapshot, rows)


def _recordings_at(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    return snapshot.table("cohort").join(rows, KEYS["visit"], "semi", nulls_equal=True).sort("recording_id")


def _in_order(tasks: list[str]) -> tuple[str, ...]:
    return tuple(task for task in TASKS if task in tasks)
