"""The clips that are classified, and their stored measures as arrays."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.cohort.members import Cohort
from afdb.errors import AfdbError
from afdb.measures.kinds import FEATURES, Unit
from afdb.measures.upkeep import problems
from afdb.recordings.phones import described
from afdb.recordings.tiers import tier_sql
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at_sql

_RECORDING_COLUMNS = ("speaker_id", "recording_id", "role", "visit", "text_id", "duration_s", "estimator")


class FeatureMatrix(NamedTuple):
    """`values` is (clips, names), and NaN where a clip does not define a feature."""

    names: list[str]
    values: np.ndarray

    @classmethod
    def of(cls, columns: pl.DataFrame) -> "FeatureMatrix":
        return cls(columns.columns, columns.cast(pl.Float32).to_numpy())

    def column(self, name: str) -> np.ndarray:
        return self.named([name])[:, 0]

    def named(self, names: list[str]) -> np.ndarray:
        """Columns by name. One that no clip defines is all NaN."""
        places = {name: place for place, name in enumerate(self.names)}
        columns = np.full((len(self.values), len(names)), np.nan, dtype=np.float32)
        known = [name in places for name in names]
        columns[:, known] = self.values[:, [places[name] for name in names if name in places]]
        return columns

    def starting(self, *prefixes: str) -> "FeatureMatrix":
        names = [name for name in self.names if name.startswith(prefixes)]
        return FeatureMatrix(names, self.named(names))

    def beside(self, other: "FeatureMatrix") -> "FeatureMatrix":
        return FeatureMatrix(self.names + other.names, np.hstack([self.values, other.values]))


class Clips:
    """The clips of a cohort's recordings. Those without any join the exclusions of `cohort`.

    A row of `rows` is a clip: its number `clip`, its `sentence`, its `speaking_rate` in syllables a second,
    and of its recording the `group`, the `_RECORDING_COLUMNS` and, for training, a sample's `labels`.
    """

    def __init__(
        self, snapshot: Snapshot, cohort: Cohort, unit: Unit, labels: pl.DataFrame | None = None
    ) -> None:
        # Analyses measure these recordings first, and only by this unit.
        self.snapshot, self.unit = snapshot.stored, unit
        found = problems(snapshot, FEATURES.per(unit), cohort.members)
        reasons = cohort.members["recording_id"].replace_strict(found, default=None, return_dtype=pl.String)
        self.cohort = cohort = cohort.without(reasons.is_not_null(), reasons)
        if not len(cohort):
            why = "; ".join(cohort.exclusions["reason"].unique().sort())
            raise AfdbError(f"No recording can be scored: {why}.")
        rates = self.snapshot.sql(
            """SELECT recording_id, sentence, value::DOUBLE AS speaking_rate
            FROM clip_features WHERE unit = ? AND feature = 'timing.speaking_rate'""",
            [unit],
        )
        rows = cohort.members.select(*_RECORDING_COLUMNS, group=cohort.group).with_row_index("member")
        rows = (rows if labels is None else rows.join(labels, "recording_id")).join(rates, "recording_id")
        self.rows = rows.sort("speaker_id", "recording_id", "sentence").with_row_index("clip")
        self.speakers = (self.rows["speaker_id"].rank("dense") - 1).cast(pl.Int64).to_numpy()
        self.covariates = cohort.covariates[self.rows["member"].to_numpy()]

    def __len__(self) -> int:
        return self.rows.height

    @cached_property
    def poor(self) -> np.ndarray:
        return self.rows["poor"].to_numpy()

    @cached_property
    def texts(self) -> np.ndarray:
        """A number for each text or sentence that was read; -1 without a text."""
        numbers = pl.when(pl.col("text_id").is_not_null()).then(
            pl.struct("text_id", "sentence").rank("dense")
        )
        return self.rows.select(numbers.cast(pl.Int64).fill_null(-1)).to_series().to_numpy()

    def stored(self, table: str, columns: str, order: str = "") -> pl.DataFrame:
        """Columns of a `clip_` table, after `clip`, in the order of the clips."""
        return self.snapshot.sql(
            f"""SELECT clip, {columns} FROM {table} JOIN chosen USING (recording_id, sentence)
            WHERE unit = ? ORDER BY clip {order}""",
            [self.unit],
            chosen=self.rows.select("recording_id", "sentence", "clip"),
        )

    def vectors(self, table: str, column: str) -> np.ndarray:
        """A list column as (clips, length). A clip without a row is NaN."""
        rows = self.stored(table, column)
        found = matrix(rows[column])
        values = np.full((len(self), found.shape[1]), np.nan, dtype=found.dtype)
        values[rows["clip"].to_numpy()] = found
        return values

    def per_clip(self, rows: pl.DataFrame) -> FeatureMatrix:
        """Rows with the column `clip` as features. A clip without a row is NaN."""
        every = self.rows.select(pl.col("clip").cast(rows["clip"].dtype))
        return FeatureMatrix.of(every.join(rows, "clip", "left", maintain_order="left").drop("clip"))

    @cached_property
    def features(self) -> FeatureMatrix:
        rows = self.stored("clip_features", "feature, value")
        names = rows["feature"].unique().sort().to_list()
        values = np.full((len(self), len(names)), np.nan, dtype=np.float32)
        columns = rows["feature"].cast(pl.Enum(names)).to_physical()
        values[rows["clip"].to_numpy(), columns.to_numpy()] = rows["value"].to_numpy()
        return FeatureMatrix(names, values)

    @cached_property
    def phones(self) -> pl.DataFrame:
        """The clips' phones in order. `kind` numbers the phones, and `slot` their places in a text."""
        columns = "recording_id, start_s, end_s, phone AS label, position, mispronounced, scores, posteriors"
        rows = described(
            self.stored("clip_phones", columns, ", start_s").with_columns(alphabet=pl.lit("ipa"))
        )
        occurrence = pl.int_range(pl.len()).over("clip", "position", "label") * pl.col("position").sign()
        return rows.with_row_index("row").with_columns(
            kind=pl.col("label").rank("dense").cast(pl.Int64) - 1,
            slot=pl.struct("position", "label", occurrence.alias("occurrence")).rank("dense").cast(pl.Int64)
            - 1,
        )

    def over_tracks(self, query: str) -> pl.DataFrame:
        """A query on `tracks`: each phone's rows of `acoustic_frames`, from `first` up to `after`."""
        return self.snapshot.sql(
            f"""WITH tracks AS (FROM (
                SELECT *, unnest(range(first, after))::INTEGER AS frame FROM (
                    SELECT *, {frame_at_sql("start_s")} AS first, {frame_at_sql("end_s")} AS after FROM spans
                )
            ) JOIN acoustic_frames USING (recording_id, frame)) {query}""",
            spans=self.phones.select("row", "clip", "recording_id", "start_s", "end_s", "manner"),
        )

    def exclusions(self, by_system: dict[str, dict[str, str]]) -> pl.DataFrame:
        """The recordings that no system scored, then those that some did not, with the reason for each."""
        parts = [self.cohort.exclusions.with_columns(system=pl.lit("all"))]
        for system, reasons in by_system.items():
            rows = self.rows.unique("recording_id", maintain_order=True)
            reason = pl.col("recording_id").replace_strict(reasons, default=None, return_dtype=pl.String)
            parts.append(rows.with_columns(system=pl.lit(system), reason=reason).drop_nulls("reason"))
        return pl.concat(
            part.select("speaker_id", "recording_id", "system", "group", "reason") for part in parts
        )

    @property
    def notes(self) -> list[str]:
        """The cohort's, and one on the sentences of the model's word tier that were too short to score."""
        if self.unit != "sentence":
            return self.cohort.notes
        read = self.snapshot.sql(
            f"SELECT DISTINCT recording_id, sentence FROM ({tier_sql('words')}) WHERE sentence IS NOT NULL",
            wanted=self.rows.select("recording_id"),
        )
        count = read.join(self.rows, ["recording_id", "sentence"], "anti").height
        note = f"Left out: {count} sentences under 0.25 s long, or with under 0.1 s of speech."
        return [*self.cohort.notes, note] if count else self.cohort.notes

    def phones_of(self, clips: np.ndarray) -> np.ndarray:
        """The rows of `phones` that belong to some clips."""
        return np.flatnonzero(np.isin(self.phones["clip"].to_numpy(), clips))


def matrix(lists: pl.Series) -> np.ndarray:
    return lists.list.to_array(len(lists[0])).to_numpy()
