"""Follow a score across the patients' visits, such as before and after treatment.

It gives each later visit's change from the baseline, a mixed model, the tumour's effects adjusted for the
baseline, and who dropped out.

\b
Examples:
  afdb run study change --plot change.pdf
  afdb run study change --visits pre,6m,12m --score intelligibility
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import polars as pl

from afdb.analyses.deviation.analysis import FEATURES_HELP, INPUT_HELP, Input, score_method
from afdb.analyses.interface import Result
from afdb.analyses.tumour.analysis import FACTORS, FACTORS_HELP
from afdb.cohort.members import Cohort
from afdb.cohort.selection import ReadingParameters, select_cohort
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

_MIXED_MODEL = (
    "a linear mixed model with a random intercept for each patient "
    "(REML, with jackknife errors over patients)"
)


@dataclass(frozen=True, kw_only=True)
class Parameters(ReadingParameters):
    score: Annotated[
        str, "deviation, a run (3, or 3:COLUMN), a rating scale or a numeric column of the recordings."
    ] = "deviation"
    visits: Annotated[tuple[str, ...], "The visits in order, the baseline first. By default, all."] = ()
    factors: Annotated[tuple[str, ...], FACTORS_HELP] = FACTORS
    input: Annotated[Input, INPUT_HELP] = "trajectories"
    features: Annotated[tuple[str, ...], FEATURES_HELP] = ()


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    from afdb.analyses.change.course import FEWEST_PAIRS, Course
    from afdb.analyses.deviation.inputs import FEWEST_CONTROLS
    from afdb.analyses.stored_scores import scored_patients
    from afdb.cohort.visits import ordered_visits

    if parameters.score.strip().lower() == "separability":
        raise AfdbError(
            "Separability is fitted to one visit, so it has no scale across visits. Use deviation."
        )
    by_deviation = parameters.score.strip().lower() == "deviation"
    if by_deviation:
        cohort = select_cohort(
            snapshot,
            parameters,
            minimum=(FEWEST_PAIRS, FEWEST_CONTROLS),
            every_visit=True,
            adjust_controls=False,
        )
        method = score_method(parameters.input, parameters.features)
        method += " Only the places read at all of a patient's visits counted."
        notes: list[str] = []
    else:
        cohort, method, notes = scored_patients(snapshot, parameters, parameters.score, every_visit=True)
    visits = ordered_visits(
        cohort.checked((FEWEST_PAIRS, 0)).members.filter(cohort.is_patient), parameters.visits
    )
    elsewhere = cohort.is_patient & ~cohort.members["visit"].is_in(visits).fill_null(False).to_numpy()
    cohort = cohort.without(elsewhere, "not of a visit that is compared")
    if by_deviation:
        cohort = _with_deviation(snapshot, cohort, parameters)
    course = Course(cohort.members.filter(cohort.is_patient), visits, cohort.adjust, cohort.exclusions)
    thin = [visit for visit in visits[1:] if course.pairs(visit).height < FEWEST_PAIRS]
    too_few = (
        f"fewer than {FEWEST_PAIRS} patients have a score both at {visits[0]} and at {' or '.join(thin)}."
    )
    if thin == visits[1:]:
        raise AfdbError(" ".join([f"Too few speakers: {too_few}", *cohort.notes]))
    tables = {
        "summary": course.summary(),
        "visits": course.by_visit(),
        "tumour": course.tumour_effects(parameters.factors),
        "dropout": course.dropout(),
        **cohort.tables({"score": cohort.members["#score"].to_numpy()}),
    }
    notes += [f"No change is given where {too_few}"] if thin else []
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


def _with_deviation(snapshot: Snapshot, cohort: Cohort, parameters: Parameters) -> Cohort:
    """Add `#score`. Covariates are left for the models of the patients."""
    from afdb.analyses.deviation.inputs import measure

    measured = measure(snapshot, replace(cohort, adjust=()), parameters.input, parameters.features)
    speakers = measured.cohort.members["speaker_id"].rle_id().to_numpy()
    # Otherwise reading further at one visit would pass for change.
    shared = np.logical_and.reduceat(measured.readings.read, np.flatnonzero(np.diff(speakers, prepend=-1)))[
        speakers
    ]
    measured = replace(measured, readings=replace(measured.readings, read=shared))
    measured = measured.without(~shared.any(axis=1), "no place was read at all visits").scorable()
    members = measured.cohort.members.with_columns(pl.Series("#score", measured.scores()))
    return replace(measured.cohort, members=members, adjust=cohort.adjust)
