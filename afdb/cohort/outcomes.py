"""What a name given to `--score`, `--scale` or `--adjust` means.

Each outcome has a bare name, and a full spelling that begins with its source: `speakers.weight`,
`ratings.intelligibility`, `afdb.speaking_rate`. A run's column is `3:nasality` or `contrast:missed`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import polars as pl

from afdb.cohort.paces import reading_paces
from afdb.cohort.ratings import consensus, rating_scales
from afdb.errors import AfdbError, did_you_mean
from afdb.store.runs import Run, find_run, stored_runs
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier

Level = Literal["speaker", "visit", "recording"]
Reader = Callable[[Snapshot, pl.DataFrame], pl.DataFrame]

KEYS: dict[Level, list[str]] = {
    "speaker": ["speaker_id"],
    "visit": ["speaker_id", "visit"],
    "recording": ["recording_id"],
}
# The source of the names that the manual gives a fixed meaning.
AFDB = "afdb"

_SHEETS: dict[str, Level] = {"speakers": "speaker", "tumours": "speaker", "recordings": "recording"}
_USERS = {*_SHEETS, "ratings"}
_PACES = {
    "speaking_rate": ("Speaking rate", "relative to the text's time axis"),
    "words_per_minute": ("Speaking rate", "words a minute"),
}
_FITTED = {
    "deviation": ("Deviation", "SDs of the controls", "the distance from the controls"),
    "separability": ("Separability", "share of trials", "how well a classifier tells the speaker apart"),
}
_RUN = re.compile(r"(\w+)(?::(.+))?")


@dataclass(frozen=True)
class Outcome:
    """Something that is known of each speaker, visit or recording.

    `read(snapshot, recordings)` gives the level's `KEYS` and `value`, at least for those recordings.
    `label` and `unit` are for an axis, and `meaning` completes the sentence "The score was ...".
    """

    source: str
    name: str
    level: Level
    read: Reader
    meaning: str
    label: str
    unit: str = ""
    numeric: bool = True
    run: Run | None = None
    notes: tuple[str, ...] = ()

    @property
    def spelling(self) -> str:
        return f"{self.source}.{self.name}"

    def of(self, snapshot: Snapshot, rows: pl.DataFrame) -> pl.Series:
        """The value for each of some rows of `cohort`; null where there is none."""
        return self._joined(rows, self.read(snapshot, rows.drop_nulls("recording_id")), KEYS[self.level])

    def at_visits(self, snapshot: Snapshot, rows: pl.DataFrame) -> pl.Series:
        """Like `of`, but the mean over all the speaker's recordings at that visit, of whatever text."""
        if self.level != "recording":
            return self.of(snapshot, rows).cast(pl.Float64)
        visit = KEYS["visit"]
        recordings = snapshot.table("recordings").join(rows, visit, "semi", nulls_equal=True)
        values = recordings.select(*visit, value=self.of(snapshot, recordings).cast(pl.Float64))
        # Rounding keeps a tie a tie.
        return self._joined(rows, values.group_by(visit).agg(pl.mean("value").round(9)), visit)

    def _joined(self, rows: pl.DataFrame, values: pl.DataFrame, keys: list[str]) -> pl.Series:
        if values["value"].dtype.is_float():
            values = values.filter(pl.col("value").is_finite())
        found = rows.select(keys).join(values, keys, "left", nulls_equal=True, maintain_order="left")
        return found["value"].alias(self.name)


class Outcomes:
    """All that can be named in one state of the corpus."""

    def __init__(self, snapshot: Snapshot) -> None:
        # A run must not turn stale over a table of which it only saw the names.
        self._snapshot = snapshot.reopened()

    @cached_property
    def named(self) -> list[Outcome]:
        """All but the columns of runs."""
        return [*_columns(self._snapshot), *_scales(self._snapshot), *_fixed()]

    def number(self, name: str, option: str) -> Outcome:
        """Like `find`, for an option that needs numbers."""
        outcome = self.find(name, option)
        if not outcome.numeric:
            raise AfdbError(f"{option} {name}: that column does not hold only numbers")
        return outcome

    def find(self, name: str, option: str) -> Outcome:
        """The one thing that a name means. The user's data is never passed over: it wins, or is an error."""
        name = name.strip()
        found = [each for each in self.named if name.lower() in (each.name.lower(), each.spelling.lower())]
        if not found:
            return self._of_run(name, option)
        users = [each for each in found if each.source in _USERS]
        if len({each.source for each in users}) == 1:
            users = [each for each in users if name in (each.name, each.spelling)] or users
        meant = users + [each for each in found if each.source == AFDB] or found
        if len(meant) > 1:
            choices = "; or ".join(f"{each.spelling} for {each.meaning}" for each in meant)
            raise AfdbError(f"{option} {name} has several meanings. Write {choices}.")
        [outcome] = meant
        notes = [
            f"{option} {name} is {outcome.meaning}. For {other.meaning}, write {other.spelling}."
            for other in found
            if users and other is not outcome
        ]
        return replace(outcome, notes=tuple(notes))

    def _of_run(self, name: str, option: str) -> Outcome:
        match = _RUN.fullmatch(name.lower())
        analyses = {run.analysis for run in stored_runs(self._snapshot)}
        if match and (match[2] or match[1] in analyses or match[1].removeprefix("run_").isdigit()):
            return run_column(find_run(self._snapshot, match[1]), match[2] or "score", option)
        known = [each.name for each in self.named if each.numeric or option == "--adjust"]
        raise AfdbError(
            f"{option} {name}: no outcome, rating scale, column or run has that name."
            f"{did_you_mean(name.lower(), known)}"
        )


def run_column(run: Run, column: str, option: str) -> Outcome:
    """A number in a run's table `recordings` or `speakers`. A recording's keeps its visit."""
    table = "recordings" if "recordings" in run.tables and column in run.table("recordings") else "speakers"
    rows = run.table(table)
    numeric = [name for name, dtype in rows.schema.items() if dtype.is_numeric()]
    if column not in numeric:
        raise AfdbError(
            f"The speakers of run {run.run_id} have no number named {column}. "
            f"Write {option} {run.run_id}:COLUMN, with one of: {', '.join(numeric)}"
        )
    level: Level = "recording" if "recording_id" in rows.columns else "speaker"
    if rows.select(KEYS[level]).is_duplicated().any():
        raise AfdbError(f"Run {run.run_id} has several rows for one {level}, so it cannot serve as {option}")
    stale = f"The corpus has changed since run {run.run_id}; its stored scores were used."
    return Outcome(
        source=f"run_{run.run_id}",
        name=f"{run.run_id}:{column}",
        level=level,
        read=partial(_read_column, f"run_{run.run_id}.{table}", column, level),
        meaning=f"the {column} of run {run.run_id} ({run.analysis})",
        label=f"{column.replace('_', ' ').capitalize()} of {run.analysis}, run {run.run_id}",
        run=run,
        notes=(stale,) if run.status == "stale" else (),
    )


def _columns(snapshot: Snapshot) -> Iterator[Outcome]:
    for table, level in _SHEETS.items():
        for name, dtype in snapshot.sql(f"FROM {table} LIMIT 0").schema.items():
            if name not in ("speaker_id", "recording_id"):
                read = partial(_read_column, table, name, level)
                meaning = f"the {table}' column {name}"
                yield Outcome(table, name, level, read, meaning, name, numeric=dtype.is_numeric())


def _scales(snapshot: Snapshot) -> Iterator[Outcome]:
    for scale in rating_scales(snapshot):
        meaning = f"the raters' median on the scale {scale}"
        yield Outcome("ratings", scale, "recording", partial(_read_scale, scale), meaning, scale, "rating")


def _fixed() -> Iterator[Outcome]:
    for name, (label, unit) in _PACES.items():
        meaning = f"the pace of the reading, pauses included ({unit})"
        yield Outcome(AFDB, name, "recording", partial(_read_pace, name), meaning, label, unit)
    for name, (label, unit, meaning) in _FITTED.items():
        yield Outcome(AFDB, name, "recording", partial(_read_latest_run, name), meaning, label, unit)


def _read_column(table: str, column: str, level: Level, snapshot: Snapshot, _: pl.DataFrame) -> pl.DataFrame:
    return snapshot.sql(f"SELECT {', '.join(KEYS[level])}, {identifier(column)} AS value FROM {table}")


def _read_scale(scale: str, snapshot: Snapshot, recordings: pl.DataFrame) -> pl.DataFrame:
    return consensus(snapshot, recordings, scale).select("recording_id", value="median")


def _read_pace(pace: str, snapshot: Snapshot, recordings: pl.DataFrame) -> pl.DataFrame:
    paces = reading_paces(snapshot, recordings)
    if paces.is_empty():
        raise AfdbError(f"{pace} is measured on the alignment of a text. Run `afdb align` first.")
    return paces.select("recording_id", value=pace)


def _read_latest_run(analysis: str, snapshot: Snapshot, recordings: pl.DataFrame) -> pl.DataFrame:
    """As `--score` these are fitted anew. Elsewhere the latest run serves, if it is current."""
    runs = [run for run in stored_runs(snapshot) if run.analysis == analysis]
    if not runs or runs[-1].status != "current":
        raise AfdbError(
            f"No current run has the scores of {analysis}. `afdb run CORPUS {analysis}` makes one."
        )
    return run_column(runs[-1], "score", "--score").read(snapshot, recordings)
