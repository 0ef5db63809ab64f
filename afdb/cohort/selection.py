"""Who takes part in an analysis: one recording a speaker, with every exclusion and its reason."""

from dataclasses import dataclass
from typing import Annotated

import polars as pl

from afdb.analyses.interface import Common
from afdb.cohort.candidates import (
    CONTROL,
    KEPT,
    at_one_visit,
    column_named,
    filtered,
    leave_out,
    listed,
    of_one_text,
    one_a_speaker,
    spelt_as,
    that_aligned,
)
from afdb.cohort.members import UNLABELLED, Cohort
from afdb.cohort.ratings import with_ratings
from afdb.cohort.speaking_rate import with_speaking_rate
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

ROLES = ("patient", "control")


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
    rows, text_id = of_one_text(rows, parameters.text, groups, required=aligned)
    rows, visit = at_one_visit(rows, getattr(parameters, "visit", None), every_visit)
    if aligned and text_id is not None:
        rows = that_aligned(snapshot, rows)
    rows = one_a_speaker(rows, visit, every_visit)
    return _completed(snapshot, rows, parameters, groups, text_id, visit, adjust_controls).checked(minimum)


def select_scored(
    snapshot: Snapshot, parameters: ReadingParameters, scores: pl.DataFrame, every_visit: bool
) -> Cohort:
    """The speakers other than controls, with `#score`: one row each, or one for each visit.

    `scores` has `#score` and either `recording_id` or `speaker_id`; a speaker's score needs no recording.
    The recordings of one visit are averaged.
    """
    key = scores.columns[0]
    rows = (
        filtered(snapshot, parameters.where, unrecorded=True)
        .filter(~CONTROL)
        .with_columns(pl.lit(ROLES[0]).alias("#group"))
    )
    if key == "speaker_id":
        rows = rows.with_columns(pl.lit(None, pl.String).alias("#reason"))
    rows = rows.join(scores.cast({"#score": pl.Float64}).filter(pl.col("#score").is_finite()), key, "left")
    unscored = pl.col("#score").is_null()
    rows, text_id = of_one_text(rows, parameters.text, ROLES, required=False)
    rows = leave_out(rows, unscored, "no score")
    wanted, visit = getattr(parameters, "visit", None), None
    constant = snapshot.sql("FROM speakers LEFT JOIN tumours USING (speaker_id) LIMIT 0").columns
    varying = {name.lower() for name in parameters.adjust} - {name.lower() for name in constant}
    if key == "recording_id" or wanted or parameters.scale or varying:
        rows, visit = at_one_visit(rows, wanted, every_visit)
    unit = ["speaker_id", "visit"] if every_visit else ["speaker_id"]
    rows = rows.sort("speaker_id", ~KEPT, "recording_id")
    rows = rows.with_columns(pl.col("#score").filter(KEPT).mean().over(unit)).unique(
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
            rows, pl.col(name).is_null() & (~CONTROL | adjust_controls), f"no {name} to adjust for"
        )
    rows = with_ratings(snapshot, rows, parameters.scale)
    return Cohort.of(rows, groups, text_id, visit, covariates, parameters.scale)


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
        raise AfdbError(f"Name two groups with --groups. The values of {by} are: {listed(levels)}")
    rows = rows.with_columns(values.alias("#group"))
    if unlabelled:
        rows = rows.with_columns(pl.col("#group").fill_null(UNLABELLED))
    rows = leave_out(rows, pl.col("#group").is_null(), f"no {by}")
    rows = rows.filter(pl.col("#group").is_in([*groups, UNLABELLED]).fill_null(True))
    if rows.filter(KEPT).select((pl.col("#group").n_unique().over("speaker_id") > 1).any()).item():
        raise AfdbError(f"--by {by} puts a speaker in both groups. The analysis `change` compares visits.")
    return rows, (groups[0], groups[1])
