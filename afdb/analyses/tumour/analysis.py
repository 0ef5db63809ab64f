"""Relate one or more outcomes to the tumour's stage, location and site.

Each level is compared with the rest: an AUC over 0.5 means that it has the higher scores.

\b
Examples:
  afdb run study tumour --visit post --plot tumour.pdf
  afdb run study tumour --score deviation,hnr_db,articulation_rate --visit post
  afdb run study tumour --score intelligibility --adjust age,sex
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from afdb.analyses.deviation.inputs import InputParameters
from afdb.analyses.factors import (
    FACTORS,
    FACTORS_HELP,
    FEWEST_A_SIDE,
    Level,
    confounder_notes,
    corrected_levels,
    holm_over_levels,
    levels_of,
)
from afdb.analyses.interface import Result
from afdb.analyses.options import VisitParameters
from afdb.analyses.scores import SCORE_HELP, for_each_score, named_scores
from afdb.analyses.summaries import cohort_tables, corrected
from afdb.analyses.tumour.comparisons import Comparisons
from afdb.analyses.tumour.scores import Scores, deviation_scores, separability_scores, stored_scores
from afdb.cohort.members import TooFewError
from afdb.cohort.outcomes import Outcome
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class Parameters(InputParameters, VisitParameters):
    score: Annotated[str, SCORE_HELP] = "deviation"
    factors: Annotated[tuple[str, ...], FACTORS_HELP] = FACTORS


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    result = for_each_score(
        named_scores(snapshot, parameters.score, parameters.task),
        lambda score: _compared(_scores(snapshot, parameters, score), parameters.factors),
    )
    tables = result.tables | {
        "summary": _corrected_summary(result.tables["summary"]),
        "differences": corrected_levels(result.tables["differences"]),
        **corrected(result.tables, "within_site", "model", "correlations"),
    }
    return Result(tables, result.methods, result.notes + _refitting_notes(tables["summary"]))


def _scores(snapshot: Snapshot, parameters: Parameters, score: Outcome) -> Scores:
    if score.spelling == "afdb.deviation":
        return deviation_scores(snapshot, parameters.selection, parameters, parameters.seed)
    if score.spelling == "afdb.separability":
        settings = {"input": parameters.input, "features": parameters.features, "encoder": parameters.encoder}
    elif score.run and score.run.analysis == "separability":
        # A stored run lends its settings, never its scores, which favour the larger side.
        settings = dict(score.run.parameters)
    else:
        return stored_scores(snapshot, parameters.selection, score)
    given = vars(parameters)
    settings |= {name: given[name] for name in ("where", "text", "visit") if given[name]}
    return separability_scores(
        snapshot, settings | {name: given[name] for name in ("adjust", "scale", "seed")}
    )


def _compared(scores: Scores, factors: tuple[str, ...]) -> Result:
    """One score's tables, whose tests are not corrected yet."""
    cohort = scores.cohort
    patients = cohort.only(cohort.is_patient)
    levels = levels_of(patients, factors)
    if both := {level.factor for level in levels} & set(cohort.adjust):
        raise AfdbError(f"{both.pop()} is both in --adjust and in --factors. Leave it out of one.")
    if not any(level.testable() for level in levels):
        raise TooFewError(
            " ".join(confounder_notes(levels))
            or f"Too few patients with tumour data: no level of {', '.join(factors)} has "
            f"{FEWEST_A_SIDE} patients and {FEWEST_A_SIDE} others to compare with. "
            "The speakers sheet supplies stage and site."
        )
    compared = {(level.factor, level.name): scores.for_level(level) for level in levels if level.testable()}
    comparisons = Comparisons(patients, levels, compared)
    ranks = np.lexsort([scores.ties, scores.values]).argsort() + 1
    first_half = ranks <= len(ranks) // 2
    summary = comparisons.against_the_rest(first_half)
    ranked = pl.DataFrame(
        {"rank": ranks, "speaker_id": patients.members["speaker_id"], "score": scores.values}
    )
    shown = dict.fromkeys(["recording_id", "t_stage", *FACTORS, *(level.factor for level in levels)])
    ranked = ranked.with_columns(
        patients.members.select(name for name in shown if name not in ranked.columns)
    )
    of_members = np.full(cohort.members.height, np.nan)
    of_members[cohort.is_patient] = scores.values
    tables = {
        "summary": summary,
        "ranked": ranked.with_columns(patients.paces["speaking_rate"]).sort("rank"),
        "halves": summary.select(
            "factor", "level", first_half="in_first_half", second_half=pl.col("n") - pl.col("in_first_half")
        ),
        "differences": comparisons.differences(),
        "within_site": comparisons.within_site(),
        "model": comparisons.model(),
        **cohort_tables(cohort, {"score": of_members}),
    }
    methods = (
        f"{cohort.description} {scores.method} Each level of {', '.join(factors)} was compared "
        "with the other patients by the AUC and a two-sided Mann-Whitney test, with Holm's correction over "
        "all levels (a two-level factor counted once)."
        + (" Stage was also tested within sites." if tables["within_site"].height else "")
        + (
            " Stage and location were also fitted together in a linear model."
            if tables["model"].height
            else ""
        )
    )
    notes = cohort.notes + _notes(patients.members, levels)
    middle = ranks == len(ranks) // 2
    tied = (scores.values == scores.values[middle]) & (scores.ties == scores.ties[middle])
    if (tied & ~first_half).any():
        notes.append(
            f"{tied.sum()} patients tie at the middle, so the halves are arbitrary; the tests are not."
        )
    return Result(tables, methods, notes)


def _corrected_summary(summary: pl.DataFrame) -> pl.DataFrame:
    """`p_refitted` stays only where a score was fitted, and is corrected in the same family as `p`."""
    refitted = holm_over_levels(summary["p_refitted"].fill_null(summary["p"]), summary["mirror"])
    table = corrected_levels(summary.drop("p_refitted"))
    if not summary["p_refitted"].count():
        return table
    return table.with_columns(p_refitted=pl.when(summary["p_refitted"].is_not_null()).then(refitted))


def _notes(patients: pl.DataFrame, levels: list[Level]) -> list[str]:
    notes = [
        f"{factor} is unknown for {unknown} of {patients.height} patients, who are left out of its tests."
        for factor in dict.fromkeys(level.factor for level in levels)
        if (unknown := patients[factor].null_count())
    ]
    for column, mixture in (("t_basis", "clinical and pathological T"), ("tnm_edition", "TNM editions")):
        if patients[column].drop_nulls().n_unique() > 1:
            notes.append(f"The stages mix {mixture}. The column {column} can go in --where or --adjust.")
    if untested := [
        f"{each.factor} {each.name}" for each in levels if not (each.testable() or each.confounder)
    ]:
        notes.append(f"Too few patients on one side to test: {', '.join(untested)}.")
    return notes + confounder_notes(levels)


def _refitting_notes(summary: pl.DataFrame) -> list[str]:
    if "p_refitted" not in summary.columns:
        return []
    shaky = summary.filter(pl.col("p_adjusted") < 0.05, pl.col("p_refitted") >= 0.05)
    names = ", ".join(" ".join(row) for row in shaky.select("^outcome$", "factor", "level").rows())
    return [f"Not significant once the controls count as a sample (p_refitted): {names}."] if names else []
