"""Separability that favours neither side of a comparison.

A classifier learns what most of its patients have, so plain separability rewards being of the majority.
"""

import numpy as np
from scipy.special import expit

from afdb.analyses.separability.material import Material
from afdb.analyses.separability.plans import rotation
from afdb.analyses.separability.protocol import fit_in_parallel
from afdb.cohort.factors import Level

FEWEST_CONTROLS = 5

# Every patient is held out of this many fits or more, and all fits together number at least the second.
_HELD_OUT, _FEWEST_FITS = 4, 100


def balanced_memberships(
    material: Material, level: Level, left_out: list[np.ndarray], strength: float, seed: int
) -> np.ndarray:
    """(1 + sets, patients): mean held-out membership, then the same without each set in the training."""
    patients, controls = np.flatnonzero(material.is_patient), np.flatnonzero(~material.is_patient)
    # Sides in the same order, so that a level and its mirror meet the same draws.
    sides = sorted((patients[level.inside], patients[level.rest]), key=min)
    half = min(*(len(side) - 1 for side in sides), len(controls) // 2)
    fits = max(_FEWEST_FITS, _HELD_OUT * (half + 1))
    random = np.random.default_rng(seed)
    drawn = [rotation(side, half, fits, random) for side in sides]
    training = np.hstack([*drawn, random.permuted(np.tile(controls, (fits, 1)), axis=1)[:, : 2 * half]])
    unseen = np.ones((fits, len(material.is_patient)), bool)
    unseen[np.arange(fits)[:, None], training] = False
    held, products = np.tile(patients, (fits, 1)), material.products()
    memberships = []
    for speakers in [np.empty(0), *left_out]:
        odds, _ = fit_in_parallel(
            products, np.where(np.isin(training, speakers), -1, training), held, strength
        )
        memberships.append(np.average(expit(odds.astype(float)), axis=0, weights=unseen[:, patients]))
    return np.array(memberships)
