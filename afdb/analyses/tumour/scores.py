"""The patients' scores, as each comparison needs them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from afdb.analyses.deviation.comparison import scores_without
from afdb.analyses.deviation.inputs import FEWEST_CONTROLS, InputParameters, binned_cohort
from afdb.analyses.factors import FEWEST_A_SIDE, Level
from afdb.analyses.parameters import build
from afdb.analyses.separability.analysis import Parameters as SeparabilityParameters
from afdb.analyses.separability.designs import rotation
from afdb.analyses.separability.inputs import classifier_input
from afdb.analyses.separability.kernel import SpeakerKernel
from afdb.analyses.separability.protocol import fit_in_parallel, held_out_trials
from afdb.cohort.members import ROLES, Cohort
from afdb.cohort.outcomes import Outcome
from afdb.cohort.selection import Selection, select_cohort, select_scored
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

_FEWEST_PATIENTS = 2 * FEWEST_A_SIDE
_FEWEST_CONTROLS_TO_BALANCE = 5
# The jackknife leaves out this many sets of speakers in turn.
_SETS = 10
# Every patient is held out of this many fits or more, and all fits together number at least the second.
_HELD_OUT, _FEWEST_FITS = 4, 100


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


def stored_scores(snapshot: Snapshot, selection: Selection, score: Outcome) -> Scores:
    cohort = select_scored(snapshot, selection, score).checked((_FEWEST_PATIENTS, 0))
    scores = cohort.scores
    return Scores(cohort, scores, scores, lambda _: scores[None], f"The score was {score.meaning}.")


def deviation_scores(
    snapshot: Snapshot, selection: Selection, parameters: InputParameters, seed: int
) -> Scores:
    selected = select_cohort(
        snapshot, selection, minimum=(_FEWEST_PATIENTS, FEWEST_CONTROLS), adjust_controls=False
    )
    binned = binned_cohort(snapshot, selected, parameters)
    cohort, scores = binned.cohort.checked((_FEWEST_PATIENTS, 0)), binned.scores()
    sets = _sets(np.flatnonzero(cohort.is_control), seed)
    refits = scores_without(binned.readings, cohort.is_control, cohort.covariates, sets)
    all_scores = np.vstack([scores, np.where(np.isnan(refits), scores, refits)])[:, cohort.is_patient]
    return Scores(cohort, all_scores[0], all_scores[0], lambda _: all_scores, binned.method)


def separability_scores(snapshot: Snapshot, settings: Mapping[str, Any]) -> Scores:
    """`settings` are options of `separability`."""
    parameters = build(SeparabilityParameters, settings)
    minimum = _FEWEST_PATIENTS, _FEWEST_CONTROLS_TO_BALANCE
    selected = select_cohort(snapshot, parameters.selection, minimum=minimum, adjust_controls=False)
    if selected.groups != ROLES:
        raise AfdbError("That run did not compare patients with controls")
    given = classifier_input(snapshot, selected, parameters)
    kernel, is_patient = given.kernel, given.cohort.is_patient
    trials = held_out_trials(kernel, parameters.settings)
    sets = _sets(np.arange(len(is_patient)), parameters.seed)
    return Scores(
        given.cohort.checked(minimum),
        trials.by_pair(trials.separated(parameters.margin), is_patient).mean(axis=1).round(12),
        trials.memberships(is_patient)[0].mean(axis=1),
        lambda level: balanced_memberships(kernel, level, sets, parameters.strength, parameters.seed),
        f"Patients were ranked by their separability from the controls (input: {parameters.input}). For each "
        "comparison the classifier was trained again, with equally many patients from both sides, and a "
        "patient's score was their mean held-out membership of the patients' group.",
    )


def _sets(speakers: np.ndarray, seed: int) -> list[np.ndarray]:
    return np.array_split(np.random.default_rng(seed).permutation(speakers), min(_SETS, len(speakers)))


def balanced_memberships(
    kernel: SpeakerKernel, level: Level, left_out: list[np.ndarray], strength: float, seed: int
) -> np.ndarray:
    """(1 + sets, patients): mean held-out membership, then the same without each set in the training.

    A classifier learns what most of its patients have, so both sides of the level train it equally.
    """
    patients, controls = np.flatnonzero(kernel.is_patient), np.flatnonzero(~kernel.is_patient)
    # Sides in the same order, so that a level and its mirror meet the same draws.
    sides = sorted((patients[level.inside], patients[level.rest]), key=min)
    half = min(*(len(side) - 1 for side in sides), len(controls) // 2)
    fits = max(_FEWEST_FITS, _HELD_OUT * (half + 1))
    random = np.random.default_rng(seed)
    drawn = [rotation(side, half, fits, random) for side in sides]
    training = np.hstack([*drawn, random.permuted(np.tile(controls, (fits, 1)), axis=1)[:, : 2 * half]])
    unseen = np.ones((fits, len(kernel.is_patient)), bool)
    unseen[np.arange(fits)[:, None], training] = False
    held, products = np.tile(patients, (fits, 1)), kernel.products()
    memberships = []
    for speakers in [np.empty(0), *left_out]:
        odds, _ = fit_in_parallel(
            products, np.where(np.isin(training, speakers), -1, training), held, strength
        )
        memberships.append(np.average(expit(odds.astype(float)), axis=0, weights=unseen[:, patients]))
    return np.array(memberships)
