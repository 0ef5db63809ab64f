"""The patients' scores, as each comparison needs them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from afdb.analyses.parameters import build
from afdb.analyses.separability.analysis import Parameters as SeparabilityParameters
from afdb.analyses.stored_scores import named_run, scored_patients
from afdb.cohort.factors import FEWEST_A_SIDE, Level
from afdb.cohort.members import Cohort
from afdb.cohort.selection import select_cohort
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

if TYPE_CHECKING:
    from afdb.analyses.tumour.analysis import Parameters

_FEWEST_PATIENTS = 2 * FEWEST_A_SIDE
# The jackknife leaves out this many sets of speakers in turn.
_SETS = 10


@dataclass(frozen=True)
class Scores:
    """`values` has each patient's score, and `ties` orders equal ones.

    `for_level` gives (1 + sets, patients): the scores to compare, then the same when each set of speakers
    takes no part in the norm or the classifier. Scores that afdb did not fit here have no such rows.
    """

    cohort: Cohort
    values: np.ndarray
    ties: np.ndarray
    for_level: Callable[[Level], np.ndarray]
    method: str
    notes: list[str] = field(default_factory=list)

    @property
    def patients(self) -> pl.DataFrame:
        return self.cohort.members.filter(self.cohort.is_patient)


def patient_scores(snapshot: Snapshot, parameters: "Parameters") -> Scores:
    name = parameters.score.strip().lower()
    if name == "deviation":
        return _deviation(snapshot, parameters)
    named = None if name == "separability" else named_run(snapshot, name)
    if name == "separability" or (named and named[0].analysis == "separability"):
        # A stored run lends its settings, never its scores, which favour the larger side.
        lent = named[0].parameters if named else {"input": parameters.input, "features": parameters.features}
        own = {
            key: getattr(parameters, key) for key in ("where", "text", "visit") if getattr(parameters, key)
        }
        values = {
            **lent,
            **own,
            "adjust": parameters.adjust or None,
            "scale": parameters.scale,
            "seed": parameters.seed,
        }
        return _separability(snapshot, cast(SeparabilityParameters, build(SeparabilityParameters, values)))
    cohort, method, notes = scored_patients(snapshot, parameters, parameters.score)
    scores = cohort.checked((_FEWEST_PATIENTS, 0)).members["#score"].to_numpy()
    return Scores(cohort, scores, scores, lambda _: scores[None], method, notes)


def _deviation(snapshot: Snapshot, parameters: "Parameters") -> Scores:
    from afdb.analyses.deviation.analysis import score_method
    from afdb.analyses.deviation.comparison import scores_without
    from afdb.analyses.deviation.inputs import FEWEST_CONTROLS, measure

    selected = select_cohort(
        snapshot, parameters, minimum=(_FEWEST_PATIENTS, FEWEST_CONTROLS), adjust_controls=False
    )
    # Covariates are adjusted for among the patients, where they would confound the tumour's effect.
    measured = measure(snapshot, replace(selected, adjust=()), parameters.input, parameters.features)
    cohort, scores = measured.cohort.checked((_FEWEST_PATIENTS, 0)), measured.scores()
    sets = _sets(np.flatnonzero(cohort.is_control), parameters.seed)
    refits = scores_without(measured.readings, cohort.is_control, cohort.covariates, sets)
    all_scores = np.vstack([scores, np.where(np.isnan(refits), scores, refits)])[:, cohort.is_patient]
    method = score_method(parameters.input, parameters.features)
    return Scores(
        replace(cohort, adjust=selected.adjust), all_scores[0], all_scores[0], lambda _: all_scores, method
    )


def _separability(snapshot: Snapshot, parameters: SeparabilityParameters) -> Scores:
    from afdb.analyses.separability.preparation import prepare_material
    from afdb.analyses.separability.protocol import held_out_trials
    from afdb.analyses.tumour.balanced import FEWEST_CONTROLS, balanced_memberships

    selected = select_cohort(
        snapshot, parameters, minimum=(_FEWEST_PATIENTS, FEWEST_CONTROLS), adjust_controls=False
    )
    if selected.groups != ("patient", "control"):
        raise AfdbError("That run did not compare patients with controls")
    prepared = prepare_material(
        snapshot, replace(selected, adjust=()), parameters.input, parameters.features, parameters.pattern
    )
    material, is_patient = prepared.material, prepared.cohort.is_patient
    trials = held_out_trials(material, parameters.settings)
    sets = _sets(np.arange(len(is_patient)), parameters.seed)
    return Scores(
        replace(prepared.cohort, adjust=selected.adjust).checked((_FEWEST_PATIENTS, FEWEST_CONTROLS)),
        trials.by_pair(trials.separated(parameters.margin), is_patient).mean(axis=1).round(12),
        trials.memberships(is_patient)[0].mean(axis=1),
        lambda level: balanced_memberships(material, level, sets, parameters.strength, parameters.seed),
        f"Patients were ranked by their separability from the controls (input: {parameters.input}). For each "
        "comparison the classifier was trained again, with equally many patients from both sides, and a "
        "patient's score was their mean held-out membership of the patients' group.",
    )


def _sets(speakers: np.ndarray, seed: int) -> list[np.ndarray]:
    return np.array_split(np.random.default_rng(seed).permutation(speakers), min(_SETS, len(speakers)))
