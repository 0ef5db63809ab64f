"""Who takes part in an analysis: one recording a speaker, with every exclusion and its reason."""

import re
from dataclasses import dataclass
from typing import Annotated

import polars as pl

from afdb.analyses.cohort import UNLABELLED, Cohort, with_ratings, with_speaking_rate
from afdb.analyses.interface import Common
from afdb.errors import AfdbError, did_you_mean
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition

ROLES = ("patient", "control")

_CONTROL = pl.col("role").eq_missing("control")
_KEPT = pl.col("#reason").is_null()


@dataclass(frozen=True, kw_only=True)
class ReadingParameters(Common):
    text: Annotated[str | None, "The text_id to analyse, if several texts were read."] = None
    adjust: Annotated[tuple[str, ...], "Covariates to adjust for, such as age,sex,speaking_rate."] = ()
    scale: Annotated[str | None, "A rating scale to correlate the speakers' scores with."] = None


@dataclass(frozen=True, kw_only=True)
class VisitParameters(ReadingParameters):
    visit: Annotated[str | None, "The patients' visit, if there are several. Controls serve every visit."] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class CohortParameters(VisitParameters):
    by: Annotated[str, "The column that holds the two groups."] = "role"
    groups: Annotated[
        tuple[str, ...], "Two values of --by. The first stands for the patients, the second for the controls."
    ] = ()


def select_cohort(
    snapshot: Snapshot,
    parameters: ReadingParameters,
    *,
    aligned: bool = True,
    minimum: tuple[int, int] = (3, 3),
    every_visit: bool = False,
    unlabelled: bool = False,
    adjust_controls: bool = True,
) -> Cohort:
    """The two groups, or an error if they have fewer speakers than `minimum`.

    Without `aligned`, recordings need no alignment and may be of any text. With `every_visit`, a patient
    has a recording for each visit. With `unlabelled`, speakers without a role form a third group.
    Without `adjust_controls`, only the patients need the covariates.
    """
    rows = filtered(snapshot, parameters.where, unrecorded=True)
    rows, groups = _grouped(rows, parameters, unlabelled)
    rows, text_id = _of_one_text(rows, parameters.text, groups, required=aligned)
    rows, visit = at_one_visit(rows, getattr(parameters, "visit", None), every_visit)
    if aligned and text_id is not None:
        rows = _aligned(snapshot, rows)
    rows = _one_a_speaker(rows, visit, every_visit)
    return _completed(snapshot, rows, parameters, groups, text_id, visit, adjust_controls).checked(minimum)


def select_scored(
    snapshot: Snapshot, parameters: ReadingParameters, name: str, scores: pl.DataFrame, every_visit: bool
) -> Cohort:
    """The speakers other than controls, with `#score`: one row each, or one for each visit.

    `scores` has `#score` and either `recording_id` or `speaker_id`; a speaker's score needs no recording.
    The recordings of one visit are averaged.
    """
    key = scores.columns[0]
    rows = (
        filtered(snapshot, parameters.where, unrecorded=True)
        .filter(~_CONTROL)
        .with_columns(pl.lit(ROLES[0]).alias("#group"))
    )
    if key == "speaker_id":
        rows = rows.with_columns(pl.lit(None, pl.String).alias("#reason"))
    rows = rows.join(scores.cast({"#score": pl.Float64}).filter(pl.col("#score").is_finite()), key, "left")
    unscored = pl.col("#score").is_null()
    rows, text_id = _of_one_text(rows, parameters.text, ROLES, required=False)
    rows, visit = leave_out(rows, unscored, f"no {name}", per_speaker=not every_visit), None
    wanted = getattr(parameters, "visit", None)
    if key == "recording_id" or wanted is not None:
        rows, visit = at_one_visit(rows, wanted, every_visit)
    unit = ["speaker_id", "visit"] if every_visit else ["speaker_id"]
    rows = rows.sort("speaker_id", ~_KEPT, "recording_id")
    rows = rows.with_columns(pl.col("#score").filter(_KEPT).mean().over(unit)).unique(
        unit, keep="first", maintain_order=True
    )
    return _completed(snapshot, rows, parameters, ROLES, text_id, visit)


def _completed(
    snapshot: Snapshot,
    rows: pl.DataFrame,
    parameters: ReadingParameters,
    groups: tuple[str, str],
    text_id: str | None,
    visit: str | None,
    adjust_controls: bool = True,
) -> Cohort:
    rows = with_speaking_rate(snapshot, rows)
    covariates = tuple(dict.fromkeys(column_named(rows, name, "--adjust") for name in parameters.adjust))
    for name in covariates:
        rows = leave_out(
            rows, pl.col(name).is_null() & (~_CONTROL | adjust_controls), f"no {name} to adjust for"
        )
    rows = with_ratings(snapshot, rows, parameters.scale)
    return Cohort.of(rows, groups, text_id, visit, covariates, parameters.scale)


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
    raise AfdbError(f"{option} {wanted}: no selected recording has that. They have: {_listed(known)}")


def at_one_visit(
    rows: pl.DataFrame, wanted: str | None, every_visit: bool
) -> tuple[pl.DataFrame, str | None]:
    """Leave out the patients' other visits. `rows` has `role`, `visit` and `#reason`."""
    visits = rows.filter(_KEPT & ~_CONTROL)["visit"].unique().sort(nulls_last=True)
    if wanted is not None:
        wanted = spelt_as(wanted, visits.drop_nulls().to_list(), "--visit")
        other = ~_CONTROL & pl.col("visit").ne_missing(wanted)
        return leave_out(rows, other, f"not recorded at visit {wanted}", per_speaker=True), wanted
    if len(visits) > 1 and not every_visit:
        raise AfdbError(
            f"The patients were recorded at several visits: {_listed(visits.fill_null('(none)').to_list())}. "
            "Visits are never pooled: choose one with --visit. `deviation --each-visit` scores them all, "
            "and `change` compares them."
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


def _grouped(
    rows: pl.DataFrame, parameters: ReadingParameters, unlabelled: bool
) -> tuple[pl.DataFrame, tuple[str, str]]:
    by = column_named(rows, getattr(parameters, "by", "role"), "--by")
    values = rows[by].cast(pl.String)
    if rows[by].dtype.is_float():
        values = values.str.strip_suffix(".0")
    levels = values.drop_nulls().unique().sort().to_list()
    if wanted := getattr(parameters, "groups", ()):
        groups = [spelt_as(each, levels, "--groups") for each in wanted]
    else:
        groups = list(ROLES) if by == "role" else levels[::-1] if rows[by].dtype == pl.Boolean else levels
    if len(groups) != 2 or groups[0] == groups[1]:
        raise AfdbError(f"Name two groups with --groups. The values of {by} are: {_listed(levels)}")
    rows = rows.with_columns(values.alias("#group"))
    if unlabelled:
        rows = rows.with_columns(pl.col("#group").fill_null(UNLABELLED))
    rows = leave_out(rows, pl.col("#group").is_null(), f"no {by}")
    rows = rows.filter(pl.col("#group").is_in([*groups, UNLABELLED]).fill_null(True))
    if rows.filter(_KEPT).select((pl.col("#group").n_unique().over("speaker_id") > 1).any()).item():
        raise AfdbError(f"--by {by} puts a speaker in both groups. The analysis `change` compares visits.")
    return rows, (groups[0], groups[1])


def _of_one_text(
    rows: pl.DataFrame, wanted: str | None, groups: tuple[str, str], required: bool
) -> tuple[pl.DataFrame, str | None]:
    if wanted is None and not required:
        return rows, None
    readings = rows.filter(_KEPT).drop_nulls("text_id")
    texts = readings["text_id"].unique().sort().to_list()
    if wanted is not None:
        text_id = spelt_as(wanted, texts, "--text")
    else:
        readers = [set(readings.filter(pl.col("#group") == group)["text_id"]) for group in groups]
        texts = sorted(readers[0] & readers[1] or readers[1]) or texts
        if len(texts) > 1:
            raise AfdbError(f"Several texts were read: {_listed(texts)}. Choose one with --text.")
        if not texts:
            return leave_out(rows, pl.lit(True), "no text_id, so it cannot be aligned"), None
        [text_id] = texts
    other = pl.col("text_id").ne_missing(text_id)
    return leave_out(rows, other, f"no recording of text {text_id}", per_speaker=True), text_id


def _aligned(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    from afdb.alignment.trajectories import alignment_status

    status = alignment_status(snapshot, rows.filter(_KEPT)["recording_id"].to_list())
    status = status.select("recording_id", pl.col("aligned", "reason").name.prefix("#status_"))
    rows = rows.join(status, "recording_id", "left", maintain_order="left")
    reason = pl.concat_str(pl.lit("not aligned"), "#status_reason", separator=": ", ignore_nulls=True)
    return leave_out(rows, pl.col("#status_aligned").eq_missing(False), reason)


def _one_a_speaker(rows: pl.DataFrame, visit: str | None, every_visit: bool) -> pl.DataFrame:
    """The first recording stands for its speaker; for a control, one from the patients' visit comes first."""
    occasion = pl.when(~_CONTROL & pl.lit(every_visit)).then("visit")
    preferred = rows.sort(
        ~_KEPT, pl.col("visit").ne_missing(visit), "days_since_treatment", "recording_id", nulls_last=True
    )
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


def _listed(values: list[str]) -> str:
    return ", ".join(values[:12]) + (", ..." if len(values) > 12 else "") or "none"
