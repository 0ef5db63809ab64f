"""Relate a score for each patient to the tumour's stage, location and site.

Each level is compared with the rest: an AUC over 0.5 means that it has the higher scores.

\b
Examples:
  afdb run study tumour --visit post --plot tumour.pdf
  afdb run study tumour --score separability
  afdb run study tumour --score intelligibility --adjust age,sex
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
import polars as pl

from afdb.analyses.deviation.analysis import FEATURES_HELP, INPUT_HELP, Input
from afdb.analyses.interface import Result
from afdb.cohort.selection import VisitParameters
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

if TYPE_CHECKING:
    from afdb.cohort.factors import Level

FACTORS = ("advanced", "location", "site")
FACTORS_HELP = "The columns whose levels are compared."


@dataclass(frozen=True, kw_only=True)
class Parameters(VisitParameters):
    score: Annotated[
        str, "deviation, separability, a run (3, or 3:COLUMN), a rating scale or a numeric column."
    ] = "deviation"
    factors: Annotated[tuple[str, ...], FACTORS_HELP] = FACTORS
    input: Annotated[Input, INPUT_HELP] = "trajectories"
    features: Annotated[tuple[str, ...], FEATURES_HELP] = ()


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    from afdb.analyses.tumour.comparisons import Comparisons
    from afdb.analyses.tumour.scores import patient_scores
    from afdb.cohort.factors import FEWEST_A_SIDE, levels_of

    scores = patient_scores(snapshot, parameters)
    cohort, patients = scores.cohort, scores.patients
    levels = levels_of(patients, parameters.factors)
    if not any(level.testable() for level in levels):
        raise AfdbError(
            f"Too few patients with tumour data: no level of {', '.join(parameters.factors)} has "
            f"{FEWEST_A_SIDE} patients and {FEWEST_A_SIDE} others to compare with. "
            "The speakers sheet supplies stage and site."
        )
    if both := {level.factor for level in levels} & set(cohort.adjust):
        raise AfdbError(f"{both.pop()} is both in --adjust and in --factors. Leave it out of one.")
    compared = {(level.factor, level.name): scores.for_level(level) for level in levels if level.testable()}
    comparisons = Comparisons(patients, levels, compared, cohort.adjust)
    ranks = np.lexsort([scores.ties, scores.values]).argsort() + 1
    first_half = ranks <= len(ranks) // 2
    summary = comparisons.against_the_rest(first_half)
    shown = dict.fromkeys(["t_stage", *FACTORS, *(level.factor for level in levels), "speaking_rate"])
    ranked = pl.DataFrame({"rank": ranks, "speaker_id": patients["speaker_id"], "score": scores.values})
    ranked = ranked.with_columns(
        patients.select("recording_id", *(name for name in shown if name not in ranked.columns))
    )
    own = np.full(cohort.members.height, np.nan)
    own[cohort.is_patient] = scores.values
    tables = {
        "summary": summary,
        "ranked": ranked.sort("rank"),
        "halves": summary.select(
            "factor", "level", first_half="in_first_half", second_half=pl.col("n") - pl.col("in_first_half")
        ),
        "differences": comparisons.differences(),
        "within_site": comparisons.within_site(),
        "model": comparisons.model(),
        **cohort.tables({"score": own}),
    }
    methods = (
        f"{cohort.description} {scores.method} Each level of {', '.join(parameters.factors)} was compared "
        "with the other patients by the AUC and a two-sided Mann-Whitney test, with Holm's correction over "
        "all levels (a two-level factor counted once)."
        + (" Stage was also tested within sites." if tables["within_site"].height else "")
        + (
            " Stage and location were also fitted together in a linear model."
            if tables["model"].height
            else ""
        )
    )
    notes = cohort.notes + scores.notes + _notes(patients, levels, summary)
    middle = ranks == len(ranks) // 2
    tied = (scores.values == scores.values[middle]) & (scores.ties == scores.ties[middle])
    if (tied & ~first_half).any():
        notes.append(
            f"{tied.sum()} patients tie at the middle, so the halves are arbitrary; the tests are not."
        )
    return Result(tables, methods, notes)


def _notes(patients: pl.DataFrame, levels: list["Level"], summary: pl.DataFrame) -> list[str]:
    notes = [
        f"{factor} is unknown for {unknown} of {patients.height} patients, who are left out of its tests."
        for factor in dict.fromkeys(level.factor for level in levels)
        if (unknown := patients[factor].null_count())
    ]
    for column, mixture in (("t_basis", "clinical and pathological T"), ("tnm_edition", "TNM editions")):
        if patients[column].drop_nulls().n_unique() > 1:
            notes.append(f"The stages mix {mixture}. The column {column} can go in --where or --adjust.")
    if untested := [f"{level.factor} {level.name}" for level in levels if not level.testable()]:
        notes.append(f"Too few patients on one side to test: {', '.join(untested)}.")
    if "p_refitted" in summary.columns:
        shaky = summary.filter(pl.col("p_adjusted") < 0.05, pl.col("p_refitted") >= 0.05)
        if names := [" ".join(row) for row in shaky.select("factor", "level").rows()]:
            notes.append(
                f"Not significant once the controls count as a sample (p_refitted): {', '.join(names)}."
            )
    return notes
