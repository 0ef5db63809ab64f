"""Narrowing down the recordings, step by step. A row that is left out stays, with its `#reason`."""

import re

import polars as pl

from afdb.errors import AfdbError, did_you_mean, some
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition

CONTROL = pl.col("role").eq_missing("control")
KEPT = pl.col("#reason").is_null()


def column_named(rows: pl.DataFrame, name: str, option: str) -> str:
    """A column's own spelling."""
    known = {column.lower(): column for column in rows.columns if not column.startswith("#")}
    if name.lower() not in known:
        raise AfdbError(f"{option} {name}: no column has that name.{did_you_mean(name.lower(), known)}")
    return known[name.lower()]


def spelt_as(wanted: str, known: list[str], option: str) -> str:
    """One of the known values, whatever the letter case."""
    for value in sorted(known, key=lambda value: value != wanted):
        if value.casefold() == wanted.strip().casefold():
            return value
    raise AfdbError(f"{option} {wanted}: no selected recording has that. They have: {listed(known)}")


def at_one_visit(
    rows: pl.DataFrame, wanted: str | None, every_visit: bool
) -> tuple[pl.DataFrame, str | None]:
    """Leave out the patients' other visits. `rows` come from `filtered`."""
    visits = rows.filter(KEPT & ~CONTROL)["visit"].unique().sort(nulls_last=True)
    if wanted is not None:
        wanted = spelt_as(wanted, visits.drop_nulls().to_list(), "--visit")
        other = ~CONTROL & pl.col("visit").ne_missing(wanted)
        return leave_out(rows, other, f"not recorded at visit {wanted}", per_speaker=True), wanted
    if len(visits) > 1 and not every_visit:
        raise AfdbError(
            f"The patients were recorded at several visits: {listed(visits.fill_null('(none)').to_list())}. "
            "Visits are never pooled: choose one with --visit. `deviation --each-visit` scores them all, "
            "and `change` compares them."
        )
    unnamed = rows.filter(KEPT & ~CONTROL, pl.col("visit").is_null()).drop_nulls("days_since_treatment")
    if (
        not every_visit
        and (unnamed.group_by("speaker_id").agg(days=pl.n_unique("days_since_treatment"))["days"] > 1).any()
    ):
        raise AfdbError(
            "Some patients were recorded on several days, and visits are never pooled. Name them in the "
            'recordings sheet\'s column `visit`, or choose with --where, such as "days_since_treatment > 0".'
        )
    return rows, visits[0] if len(visits) == 1 else None


def filtered(snapshot: Snapshot, where: str | None, *, unrecorded: bool = False) -> pl.DataFrame:
    """The rows of `cohort` that pass, with `#reason`. `unrecorded` adds speakers without a recording."""
    condition = checked_condition(where)
    query = f"FROM everyone cohort WHERE {condition}"
    if re.search(r"\b(visit|days_since_treatment)\b", condition, re.IGNORECASE):
        # A control who was recorded once passes if they would at any patient's visit.
        query += f""" OR cohort.recording_id IN (SELECT recording_id FROM (
            SELECT once.* REPLACE (visits.visit AS visit, visits.days_since_treatment AS days_since_treatment)
            FROM (
                FROM everyone WHERE role = 'control'
                QUALIFY count(DISTINCT visit) OVER (PARTITION BY speaker_id, text_id) <= 1
            ) once, (SELECT DISTINCT visit, days_since_treatment FROM recordings) visits
        ) cohort WHERE {condition})"""
    rows = snapshot.sql(f"""
        WITH everyone AS (
            FROM recordings {"RIGHT" if unrecorded else "LEFT"} JOIN speakers USING (speaker_id)
            LEFT JOIN tumours USING (speaker_id)
        )
        {query} ORDER BY speaker_id, recording_id""")
    if rows.is_empty():
        raise AfdbError(f"Nobody matches --where {where}" if where else "The corpus has no recordings")
    return rows.with_columns(
        pl.when(pl.col("recording_id").is_null()).then(pl.lit("no recording")).alias("#reason")
    )


def of_one_text(
    rows: pl.DataFrame, wanted: str | None, groups: tuple[str, str], required: bool
) -> tuple[pl.DataFrame, str | None]:
    if wanted is None and not required:
        return rows, None
    readings = rows.filter(KEPT).drop_nulls("text_id")
    texts = readings["text_id"].unique().sort().to_list()
    if wanted is not None:
        text_id = spelt_as(wanted, texts, "--text")
    else:
        readers = [set(readings.filter(pl.col("#group") == group)["text_id"]) for group in groups]
        texts = sorted(readers[0] & readers[1] or readers[1]) or texts
        if len(texts) > 1:
            raise AfdbError(f"Several texts were read: {listed(texts)}. Choose one with --text.")
        if not texts:
            return leave_out(rows, pl.lit(True), "no text_id, so it cannot be aligned"), None
        [text_id] = texts
    other = pl.col("text_id").ne_missing(text_id)
    return leave_out(rows, other, f"no recording of text {text_id}", per_speaker=True), text_id


def that_aligned(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    from afdb.alignment.trajectories import alignment_status

    status = alignment_status(snapshot, rows.filter(KEPT)["recording_id"].to_list())
    status = status.select("recording_id", pl.col("aligned", "reason").name.prefix("#status_"))
    rows = rows.join(status, "recording_id", "left", maintain_order="left")
    reason = pl.concat_str(pl.lit("not aligned"), "#status_reason", separator=": ", ignore_nulls=True)
    return leave_out(rows, pl.col("#status_aligned").eq_missing(False), reason)


def preference(visit: str | None) -> list[pl.Expr]:
    """What a speaker's recordings are sorted by, nulls last, so that the one to stand for them is first."""
    return [~KEPT, pl.col("visit").ne_missing(visit), pl.col("days_since_treatment"), pl.col("recording_id")]


def one_a_speaker(rows: pl.DataFrame, visit: str | None, every_visit: bool) -> pl.DataFrame:
    """The first recording stands for its speaker; for a control, one from the patients' visit comes first."""
    occasion = pl.when(~CONTROL & pl.lit(every_visit)).then("visit")
    preferred = rows.sort(preference(visit), nulls_last=True)
    repeat = pl.int_range(pl.len()).over("speaker_id", occasion) > 0
    preferred = leave_out(preferred, repeat, "another recording stands for this speaker")
    return preferred.sort("speaker_id", "recording_id")


def leave_out(
    rows: pl.DataFrame, which: pl.Expr, reason: str | pl.Expr, per_speaker: bool = False
) -> pl.DataFrame:
    """With `per_speaker`, a recording that was not asked for is listed only if its speaker has no other."""
    if per_speaker:
        rows = rows.filter(~which | which.all().over("speaker_id"))
    text = pl.lit(reason) if isinstance(reason, str) else reason
    return rows.with_columns(pl.col("#reason").fill_null(pl.when(which).then(text)))


def listed(values: list[str]) -> str:
    return some(values, shown=12) or "none"
