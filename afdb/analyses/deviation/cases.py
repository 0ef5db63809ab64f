"""Each recording as a single case against the controls, at the bins that it has read."""

from typing import NamedTuple

import numpy as np
from scipy import special

from afdb.analyses.deviation.norms import Readings
from afdb.statistics.intervals import ALPHA, finite
from afdb.statistics.testing import holm

# A control is compared only if it shares this much of what the best-placed control shares with the case.
_LEAST_OVERLAP = 0.5
_TINY = 1e-6


class Cases(NamedTuple):
    """Arrays with a value a recording; NaN where too few controls have read its bins.

    `excess` is the log of the recording's distance over the controls' typical one, and `spread` their
    standard deviation on that scale. `leverage` is the variance of the typical value, in spreads squared.
    """

    excess: np.ndarray
    spread: np.ndarray
    leverage: np.ndarray
    degrees: np.ndarray

    @property
    def z(self) -> np.ndarray:
        return self.excess / self.spread

    @property
    def t(self) -> np.ndarray:
        return self.z / np.sqrt(1 + self.leverage)

    @property
    def p(self) -> np.ndarray:
        """Crawford and Howell's one-sided test: the share of healthy speakers who lie further out."""
        return special.stdtr(self.degrees, -self.t)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """For `z`, given that the controls are a sample (Crawford and Garthwaite)."""
        error = np.sqrt(self.leverage)
        low, high = (
            special.nctdtrinc(self.degrees, tail, self.z / error) for tail in (1 - ALPHA / 2, ALPHA / 2)
        )
        return low * error, high * error

    def control_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The ratios to the typical distance between which 95% of healthy speakers fall."""
        reach = special.stdtrit(self.degrees, 1 - ALPHA / 2) * self.spread * np.sqrt(1 + self.leverage)
        return np.exp(-reach), np.exp(reach)


def single_cases(
    distances: np.ndarray, weights: np.ndarray, is_control: np.ndarray, covariates: np.ndarray
) -> Cases:
    """`distances` and `weights` are (recordings, bins). A control is never part of its own norm.

    Each mean distance is taken over what controls typically have at the same bins, since some bins
    are harder than others, and readers leave out different ones.
    """
    read = (weights[is_control] > 0).astype(float)
    controls = (distances[is_control] + _TINY) * read
    typical = controls.sum(axis=0) / np.maximum(read.sum(axis=0), 1)
    shared = weights @ read.T
    shared[np.flatnonzero(is_control), np.arange(len(read))] = 0
    compared = (shared > 0) & (shared >= _LEAST_OVERLAP * shared.max(axis=1, keepdims=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        logged = np.log(np.einsum("sp,sp->s", weights, distances + _TINY) / (weights @ typical))
        others = np.where(compared, np.log((weights @ controls.T) / (weights @ (read * typical).T)), 0)
        return _regressed(logged, others, compared, covariates, covariates[is_control])


def _regressed(
    logged: np.ndarray,
    others: np.ndarray,
    compared: np.ndarray,
    covariates: np.ndarray,
    of_controls: np.ndarray,
) -> Cases:
    """Each case against a regression among its compared controls; without covariates, against their mean."""
    count = np.maximum(compared.sum(axis=1), 1)
    mean = others.sum(axis=1) / count
    excess, residuals = logged - mean, (others - mean[:, None]) * compared
    leverage, degrees = 1 / count, count - 1.0
    if covariates.size:
        centre = compared @ of_controls / count[:, None]
        terms = (of_controls - centre[:, None]) * compared[:, :, None]
        products = terms.mT @ terms
        # The ridge leaves a covariate that is constant among the controls without a slope.
        solver = np.linalg.solve(products + 1e-8 * np.eye(covariates.shape[1]), terms.mT)
        slopes = np.matvec(solver, residuals)
        excess = excess - np.vecdot(covariates - centre, slopes)
        residuals = residuals - np.matvec(terms, slopes)
        leverage = leverage + np.square(np.vecmat(covariates - centre, solver)).sum(axis=1)
        degrees = degrees - np.einsum("stc,sct->s", solver, terms).round()
    spread = np.sqrt(np.square(residuals).sum(axis=1) / degrees)
    known = (degrees >= 1) & (spread > _TINY) & np.isfinite(excess)
    return Cases(*(np.where(known, each, np.nan) for each in (excess, spread, leverage, degrees)))


def corrected_p(cases: Cases, is_control: np.ndarray) -> np.ndarray:
    """`p` corrected over each recording's units, such as words. The arrays are (recordings, units).

    Holm's correction reaches far into the tail, where short words are not normal: healthy readers slur one
    now and then. So a unit must also stand out from the controls' own worst units.
    """
    extremes = np.arcsinh(cases.t)  # Evens out the skew of a maximum.
    against_worst = np.full(extremes.shape, np.nan)
    for row, case in enumerate(extremes):
        others = extremes[is_control & (np.arange(len(extremes)) != row)][:, np.isfinite(case)]
        worst = finite(np.fmax.reduce(others, axis=1, initial=-np.inf))
        if len(worst) > 1 and np.ptp(worst):
            error = worst.std(ddof=1) * np.sqrt(1 + 1 / len(worst))
            against_worst[row] = special.stdtr(len(worst) - 1, (worst.mean() - case) / error)
    return np.fmax(holm(cases.p), against_worst)


def overall_cases(readings: Readings, is_control: np.ndarray, covariates: np.ndarray) -> Cases:
    distances = readings.distances(is_control, readings.overall)[:, :, 0]
    return single_cases(distances, readings.weights(is_control), is_control, covariates)
