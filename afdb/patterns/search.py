"""Listing and counting a pattern's matches in a snapshot, and reading the scores round them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.patterns.counting import has_set_aside, index_counts, index_decides
from afdb.patterns.language.parser import parse
from afdb.patterns.sql.compiler import VERDICT_FILTERS, counts_sql, match_order, matches_sql, set_aside_sql
from afdb.patterns.sql.measures import described_sql, measured_features
from afdb.patterns.sql.scope import Scope, Tell, around, scope_of, selecting, why_nothing
from afdb.progress import log
from afdb.recordings.tasks import READING
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier, literal
from afdb.timebase import FRAMES_PER_SECOND, frame_at_sql

Columns = str | Iterable[str] | None

_COUNT_COLUMNS = ("matches", "speech_s", "per_minute")
_SET_ASIDE_COLUMNS = {"recording_id": "VARCHAR", "start_s": "DOUBLE", "end_s": "DOUBLE", "lost_s": "DOUBLE"}


@dataclass(frozen=True)
class Search:
    """A pattern, and where to look for it. Notes on recordings that are left out go to `tell`.

    By default it searches the readings, unless `recording_ids` are given or the tasks are counted apart.
    Counts keep a speaker's visits apart, unless told to `pool_visits`.
    """

    pattern: str
    where: str | None = None
    task: str | None = None
    recording_ids: Iterable[str] | None = None
    verdicts: str | None = None
    tell: Tell = log.warning
    pool_visits: bool = False

    def __post_init__(self) -> None:
        if self.verdicts not in (None, *VERDICT_FILTERS):
            raise AfdbError(f"verdicts must be {' or '.join(VERDICT_FILTERS)}, not {self.verdicts!r}")

    def task_for(self, by: Sequence[str] = ()) -> str | None:
        """None stands for every task."""
        tasks_apart = self.recording_ids is not None or "speech_task" in by or "task" in by
        return self.task or (None if tasks_apart else READING)

    def scope(self, snapshot: Snapshot, by: Sequence[str] = ()) -> Scope:
        return scope_of(
            snapshot,
            parse(self.pattern),
            where=self.where,
            task=self.task_for(by),
            recording_ids=self.recording_ids,
            tell=self.tell,
        )

    def groups(self, snapshot: Snapshot, by: Columns) -> list[str]:
        """The columns that the user means, and `visit` if a group would otherwise mix a speaker's visits."""
        columns = group_columns(snapshot, by)
        if self.pool_visits:
            return columns
        condition = selecting(self.where, self.task_for(columns))
        return with_visit(snapshot, columns, condition, recurs=not self.where)

    def matches(self, snapshot: Snapshot, *, steps: bool = False) -> pl.DataFrame:
        """Rows of `match_id, recording_id, speaker_id, start_s, anchor_s, end_s`, by recording and time.

        `steps` adds each step's `feature_N`, `start_N` and `end_N`.
        """
        return snapshot.stored.sql(self._matches_sql(snapshot, steps=steps, listing=False))

    def listing_sql(self, snapshot: Snapshot, *, measures: bool = False) -> str:
        """The matches with their word, phone, role and visit."""
        found = self._matches_sql(snapshot, steps=measures, listing=True)
        return described_sql(snapshot, found, match_order(parse(self.pattern)))

    def listing(self, snapshot: Snapshot, *, measures: bool = False) -> pl.DataFrame:
        return snapshot.stored.sql(self.listing_sql(snapshot, measures=measures))

    def counts_sql(self, snapshot: Snapshot, by: Columns = None) -> str:
        columns = self.groups(snapshot, by)
        return self._counts_sql(snapshot, self.scope(snapshot, columns), columns)

    def counts(self, snapshot: Snapshot, by: Columns = None) -> pl.DataFrame:
        """`matches`, `speech_s` and `per_minute` for each speaker, or each value of columns of `cohort`."""
        columns = self.groups(snapshot, by)
        pattern, scope = parse(self.pattern), self.scope(snapshot, columns)
        if scope.indexed and not (scope.selective or self.verdicts) and index_decides(pattern):
            return index_counts(snapshot, pattern, scope, columns)
        return snapshot.stored.sql(self._counts_sql(snapshot, scope, columns))

    def why_nothing(self, snapshot: Snapshot) -> str:
        """The likely cause, for a search that found nothing."""
        return why_nothing(snapshot, parse(self.pattern), where=self.where, task=self.task_for())

    def _counts_sql(self, snapshot: Snapshot, scope: Scope, columns: list[str]) -> str:
        set_aside = _set_aside_rows(snapshot, scope)
        return counts_sql(parse(self.pattern), scope, by=columns, verdicts=self.verdicts, set_aside=set_aside)

    def _matches_sql(self, snapshot: Snapshot, *, steps: bool, listing: bool) -> str:
        pattern, scope = parse(self.pattern), self.scope(snapshot)
        measured = measured_features(snapshot, pattern) if steps else None
        return matches_sql(pattern, scope, verdicts=self.verdicts, measured=measured, listing=listing)


def matches(snapshot: Snapshot, pattern: str, recording_ids: Iterable[str]) -> pl.DataFrame:
    """The bare matches in these recordings, whatever their task."""
    return Search(pattern, recording_ids=recording_ids).matches(snapshot)


def described(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows like those of `matches`, in their order, with their word, phone, role and visit."""
    given = "SELECT given.*, cohort.role, cohort.visit FROM given LEFT JOIN cohort USING (recording_id)"
    query = described_sql(snapshot, given, "row", rows["recording_id"].unique().to_list())
    return snapshot.stored.sql(query, given=rows.with_row_index("row"))


def _set_aside_rows(snapshot: Snapshot, scope: Scope) -> str | None:
    """The rows of `set_aside_sql` as a constant, or None. Working them out would take longer than a count."""
    if not has_set_aside(snapshot):
        return None
    rows = snapshot.remembered(set_aside_sql(scope))
    decoded = f"from_json({literal(rows.write_json())}, '{json.dumps([_SET_ASIDE_COLUMNS])}')"
    return f"(SELECT unnest({decoded}, recursive := true))"


def group_columns(snapshot: Snapshot, by: Columns) -> list[str]:
    """The columns of `cohort` that the user means, in any letter case, and with commas between them."""
    if not by:
        return ["speaker_id"]
    known = {column.lower(): column for column in snapshot.remembered("FROM cohort LIMIT 0").columns}
    columns = []
    for given in [by] if isinstance(by, str) else by:
        for name in [given] if given.lower() in known else map(str.strip, given.split(",")):
            if name.lower() not in known:
                raise AfdbError(
                    f"There is no column {name!r} to group by.{did_you_mean(name.lower(), known)} "
                    f"The columns are: {', '.join(known.values())}"
                )
            if name.lower() in _COUNT_COLUMNS:
                raise AfdbError(
                    f"The counts have a column {name} of their own, so they cannot be grouped by it"
                )
            columns.append(known[name.lower()])
    return list(dict.fromkeys(columns))


def with_visit(snapshot: Snapshot, columns: list[str], condition: str, *, recurs: bool = False) -> list[str]:
    """The columns, and `visit` if they leave together two visits of a speaker that meet the condition.

    The answer is kept for a condition that `recurs`.
    """
    revisited = "SELECT speaker_id FROM {} GROUP BY {} HAVING count(DISTINCT coalesce(visit, '')) > 1 LIMIT 1"
    if {"visit", "recording_id"} & set(columns):
        return columns
    if snapshot.remembered(revisited.format("recordings", "speaker_id")).is_empty():
        return columns
    keys = ", ".join(map(identifier, ["speaker_id", *columns]))
    read = snapshot.remembered if recurs else snapshot.sql
    mixed = read(revisited.format(f"(FROM cohort WHERE {condition})", keys))
    return columns if mixed.is_empty() else [*columns, "visit"]


def curves(
    snapshot: Snapshot, anchors: pl.DataFrame, features: Sequence[str], *, before: int = 10, after: int = 10
) -> pl.DataFrame:
    """Each row of `anchors`, which has `recording_id` and `anchor_s`, once for each frame near its anchor.

    The new columns are `curve` (the row's number), `offset_s` and the features. Frames outside
    the recording are left out.
    """
    anchors = anchors.with_row_index("curve")
    scores = snapshot.sql(
        f"""SELECT curve, shift / {FRAMES_PER_SECOND} AS offset_s, {", ".join(map(identifier, features))}
        FROM {around("frames", anchors["recording_id"].unique().to_list())} JOIN (
            SELECT curve, recording_id, shift, {frame_at_sql("anchor_s")} + shift::INTEGER AS frame
            FROM anchors, range({-int(before)}, {int(after) + 1}) AS shifts(shift)
        ) USING (recording_id, frame)
        ORDER BY curve, shift""",
        anchors=anchors.select("curve", "recording_id", "anchor_s"),
    )
    return anchors.join(scores, "curve", maintain_order="right")
