"""Follow one or more outcomes across the patients' visits, such as before and after treatment.

It gives each later visit's change from the baseline, a mixed model, the tumour's effects adjusted for the
baseline, and who dropped out.

\b
Examples:
  afdb run study change --plot change.pdf
  afdb run study change --visits pre,6m,12m --score intelligibility,hnr_db
"""

from dataclasses import dataclass
from typing import Annotated

import polars as pl

from afdb.analyses.change.course import FEWEST_PAIRS, Course
from afdb.analyses.deviation.inputs import FEWEST_CONTROLS, InputParameters, binned_cohort
from afdb.analyses.factors import FACTORS, FACTORS_HELP, confounder_notes, corrected_levels, levels_of
from afdb.analyses.interface import Result
from afdb.analyses.options import ReadingParameters
from afdb.analyses.scores import SCORE_HELP, for_each_score, named_scores
from afdb.analyses.summaries import cohort_tables, corrected, with_holm
from afdb.cohort.members import Cohort, TooFewError
from afdb.cohort.outcomes import Outcome
from afdb.cohort.selection import matching_rows, select_cohort, select_scored
from afdb.cohort.visits import chosen_visits
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

_MIXED_MODEL = (
    "a linear mixed model with a random intercept for each patient "
    "(REML, with jackknife errors over patients)"
)


@dataclass(frozen=True, kw_only=True)
class Parameters(InputParameters, ReadingParameters):
    score: Annotated[str, SCORE_HELP] = "deviation"
    visits: Annotated[tuple[str, ...], "The visits in order, the baseline first. By default, all."] = ()
    factors: Annotated[tuple[str, ...], FACTORS_HELP] = FACTORS


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    scores = named_scores(snapshot, parameters.score, parameters.task)
    result = for_each_score(scores, lambda score: _followed(snapshot, parameters, score))
    summary = result.tables["summary"]
    if len(scores) > 1:
        # The pace would be the same test again for each outcome. It can be one of them.
        summary = summary.filter(pl.col("measure") != "speaking_rate_change")
    tables = result.tables | {
        "summary": with_holm(summary, within="measure"),
        "tumour": corrected_levels(result.tables["tumour"]),
        **corrected(result.tables, "dropout", "correlations"),
    }
    return Result(tables, result.methods, result.notes)


def _followed(snapshot: Snapshot, parameters: Parameters, score: Outcome) -> Result:
    """One score's tables, whose tests are not corrected yet."""
    cohort, visits, method = _scored(snapshot, parameters, score)
    course = Course(cohort.only(cohort.is_patient), visits)
    thin = [visit for visit in visits[1:] if len(course.pairs(visit)[0]) < FEWEST_PAIRS]
    too_few = (
        f"fewer than {FEWEST_PAIRS} patients have a score both at {visits[0]} and at {' or '.join(thin)}."
    )
    if thin == visits[1:]:
        raise TooFewError(" ".join([f"Too few speakers: {too_few}", *cohort.notes]))
    tables = {
        "summary": course.summary(),
        "visits": course.by_visit(),
        "tumour": course.tumour_effects(parameters.factors),
        "dropout": course.dropout(),
        "controls": _controls(snapshot, parameters.where, score, cohort),
        **cohort_tables(cohort, {"score": cohort.scores}),
    }
    notes = [f"No change is given where {too_few}"] if thin else []
    later = (course.pairs(visit)[1] for visit in visits[1:])
    notes += confounder_notes([level for each in later for level in levels_of(each, parameters.factors)])
    fitted = tables["summary"].filter(measure="mixed_model")["value"].count() > 0
    if not fitted:
        notes.append(
            "The mixed model could not be fitted: the scores do not vary, or a covariate follows the visits."
        )
    methods = (
        f"{cohort.description} {method} Each later visit ({', '.join(visits[1:])}) was compared with "
        f"{visits[0]} by a paired t interval"
        + (f", and by {_MIXED_MODEL}." if fitted else ".")
        + (" Tumour effects are from regressions on the baseline score." if tables["tumour"].height else "")
        + " Families of tests were corrected by Holm's method."
        + (" The covariates entered the models, not the paired differences." if cohort.adjust else "")
    )
    return Result(tables, methods, cohort.notes + notes)


def _scored(snapshot: Snapshot, parameters: Parameters, score: Outcome) -> tuple[Cohort, list[str], str]:
    """The scored members, the visits to compare, and a sentence that says what the score is."""
    if score.spelling == "afdb.separability":
        raise AfdbError(
            "Separability is fitted to one visit, so it has no scale across visits. Use deviation."
        )
    if score.spelling != "afdb.deviation":
        cohort = select_scored(snapshot, parameters.selection, score, every_visit=True)
        return *_at_visits(cohort, score, parameters.visits), f"The score was {score.meaning}."
    minimum = FEWEST_PAIRS, FEWEST_CONTROLS
    cohort = select_cohort(
        snapshot, parameters.selection, minimum=minimum, every_visit=True, adjust_controls=False
    )
    cohort, visits = _at_visits(cohort, score, parameters.visits)
    binned = binned_cohort(snapshot, cohort, parameters).at_shared_bins()
    method = binned.method
    method += " Only the places read at all of a patient's visits counted."
    return binned.cohort.scored(binned.scores()), visits, method


def _controls(snapshot: Snapshot, where: str | None, score: Outcome, cohort: Cohort) -> pl.DataFrame:
    """Each control's mean score. If none passes `where`, as with a tumour's site, they all count."""
    if score.is_fitted:
        scores = cohort.members.select("speaker_id", score=cohort.scores).filter(cohort.is_control)
    else:
        rows = matching_rows(snapshot, where, unrecorded="visits").filter(role="control")
        if rows.is_empty():
            rows = matching_rows(snapshot, None, unrecorded="visits").filter(role="control")
        if score.has_task:
            texts = cohort.members["text_id"]
            same_text = pl.col("text_id").is_in(texts.implode()) | texts.has_nulls()
            rows = rows.filter(same_text, speech_task=score.task)
        values = score.of(snapshot, rows) if rows.height else pl.Series([])
        scores = rows.select("speaker_id", score=values.cast(pl.Float64).fill_nan(None))
    return scores.drop_nulls().group_by("speaker_id", maintain_order=True).mean()


def _at_visits(cohort: Cohort, score: Outcome, wanted: tuple[str, ...]) -> tuple[Cohort, list[str]]:
    patients = cohort.checked((FEWEST_PAIRS, 0)).members.filter(cohort.is_patient)
    if (count := patients["visit"].drop_nulls().n_unique()) < 2:
        raise TooFewError(
            f"`change` needs patients at two visits, and these are at {count}. "
            "The recordings sheet's column `visit` names each recording's."
        )
    try:
        visits = chosen_visits(patients, wanted)
    except AfdbError as error:
        raise AfdbError(f"Among those with a score of {score.name}: {error}") from None
    elsewhere = cohort.is_patient & ~cohort.members["visit"].is_in(visits).fill_null(False).to_numpy()
    return cohort.without(elsewhere, "not of a visit that is compared"), visits
