"""Compare patients with controls, or any two groups, on one or more outcomes.

Each outcome gets both means, Hedges' g with its interval, Welch's p, and Holm's correction over the outcomes.

\b
Examples:
  afdb run study groups --score hnr_db,vowel-plosive:attainment --visit post --plot groups.pdf
  afdb run study groups --score hnr_db --by location --groups oral,oropharynx --adjust age
"""

from dataclasses import dataclass, replace
from typing import Annotated

import polars as pl

from afdb.analyses.deviation.inputs import FEWEST_CONTROLS, InputParameters, binned_cohort
from afdb.analyses.interface import Result
from afdb.analyses.options import CohortParameters
from afdb.analyses.scores import SCORE_HELP, for_each_score, named_scores
from afdb.analyses.summaries import cohort_tables, corrected, estimate_table
from afdb.cohort.outcomes import Outcome
from afdb.cohort.selection import Selection, select_cohort, select_scored
from afdb.errors import AfdbError
from afdb.statistics.covariates import coefficient
from afdb.statistics.effect_sizes import hedges_g
from afdb.statistics.intervals import difference
from afdb.store.snapshot import Snapshot

# With fewer speakers against many, Welch's test rejects a true null over 6% of the time.
FEWEST_SPEAKERS = 5


@dataclass(frozen=True, kw_only=True)
class Parameters(InputParameters, CohortParameters):
    score: Annotated[str, SCORE_HELP]


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    scores = named_scores(snapshot, parameters.score, parameters.task)
    result = for_each_score(scores, lambda score: _compared(snapshot, parameters, score))
    return replace(
        result, tables=result.tables | corrected(result.tables, "summary", "differences", "correlations")
    )


def _compared(snapshot: Snapshot, parameters: Parameters, score: Outcome) -> Result:
    """One outcome's tables, whose tests are not corrected yet."""
    if score.spelling == "afdb.separability" or (score.run and score.run.analysis == "separability"):
        raise AfdbError(
            f"--score {score.name}: separability is learnt from the groups, so it differs between them by "
            "design. The analysis `separability` has its test."
        )
    method = f"The score was {score.meaning}."
    if score.is_fitted:
        score, method = _with_deviation(snapshot, parameters, score)
    cohort = select_scored(snapshot, parameters.selection, score, two_groups=True)
    cohort = cohort.checked((FEWEST_SPEAKERS, FEWEST_SPEAKERS))
    first, second = cohort.scores[cohort.is_patient], cohort.scores[cohort.is_control]
    adjusting = bool(cohort.covariates.size)
    gap = (
        coefficient(cohort.scores, cohort.is_patient, cohort.covariates)
        if adjusting
        else difference(first, second)
    )
    keys, sizes = (score.name, score.unit or None, *cohort.groups), (len(first), len(second))
    header = ["outcome", "unit", "group", "against"], ["n", "n_against"]
    tables = {
        "summary": estimate_table(
            [(*keys, *sizes, first.mean(), second.mean(), *hedges_g(gap, first, second))],
            *header,
            ["mean", "mean_against", "hedges_g", "low", "high", "p"],
        ),
        "differences": estimate_table(
            [(*keys, *sizes, first.std(ddof=1), second.std(ddof=1), *gap)],
            *header,
            ["sd", "sd_against", "difference", "low", "high", "p"],
        ),
        "scores": cohort.members.select(
            pl.lit(score.name).alias("outcome"),
            "speaker_id",
            "visit",
            group=cohort.group,
            score=cohort.scores,
        ),
        **cohort_tables(cohort, {"score": cohort.scores}),
    }
    notes = cohort.notes
    if gap.p is None:
        notes.append(
            "There is no test: the scores do not vary within the groups, or a covariate follows them."
        )
    methods = (
        f"{cohort.description} {method} The groups were compared on one value a speaker, by "
        + ("least squares with robust errors (HC2)" if cohort.adjust else "Welch's t test")
        + ". The effect size is Hedges' g over the root of the groups' mean variance, with a noncentral t "
        "interval (95%). P-values were corrected by Holm's method."
    )
    return Result(tables, methods, notes)


def _with_deviation(snapshot: Snapshot, parameters: Parameters, score: Outcome) -> tuple[Outcome, str]:
    """The outcome with deviation from the healthy controls, whichever groups are compared, and its method."""
    where = parameters.where
    if where and parameters.by.lower() != "role":
        where = f"role = 'control' OR ({where}\n)"
    selection = Selection(where=where, text=parameters.text, visit=parameters.visit)
    cohort = select_cohort(snapshot, selection, minimum=(0, FEWEST_CONTROLS), unlabelled=True)
    binned = binned_cohort(snapshot, cohort, parameters)
    values = binned.cohort.members.select("recording_id", value=binned.scores())
    return replace(
        score, read=lambda *_: values, needs="an aligned reading of the controls' text"
    ), binned.method
