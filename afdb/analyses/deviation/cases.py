"""Each recording as a single case against the controls, at the bins that it has read."""

from typing import NamedTuple

import numpy as np
from scipy import special

from afdb.analyses.deviation.norms import Readings, high_outliers, mean_of_readers
from afdb.statistics.intervals import ALPHA, finite
from afdb.statistics.testing import holm

# A control is compared only if it shares this much of what the best-placed control shares with the case.
_LEAST_OVERLAP = 0.5
_TINY = 1e-5
# Healthy speakers lie further above their mean than below it. The limits allow for this much skewness.
_SKEW = 2.0


class Cases(NamedTuple):
    """Arrays with a value a recording; NaN where too few controls have read its bins.

    `excess` is the log of the recording's distance over the controls' typical one, and `spread` their
    standard deviation on that scale. `leverage` is the variance of the typical value, in spreads squared.
    `outdone` is the case's rank among the controls as a share, or zero if it lies beyond them all.
    """

    excess: np.ndarray
    spread: np.ndarray
    leverage: np.ndarray
    degrees: np.ndarray
    outdone: np.ndarray

    @property
    def z(self) -> np.ndarray:
        return self.excess / self.spread

    @property
    def t(self) -> np.ndarray:
        return self.z / np.sqrt(1 + self.leverage)

    @property
    def p(self) -> np.ndarray:
        """The share of healthy speakers who lie further out: Crawford and Howell's test, with a long tail."""
        # Wilson and Hilferty's cube root makes a skewed distribution about normal.
        evened = 6 / _SKEW * (np.cbrt(1 + _SKEW * np.maximum(self.t, 0) / 2) - 1) + _SKEW / 6
        return np.maximum(special.stdtr(self.degrees, -np.minimum(self.t, evened)), self.outdone)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """For `z`, given that the controls are a sample (Crawford and Garthwaite)."""
        error = np.sqrt(self.leverage)
        low, high = (
            special.nctdtrinc(self.degrees, tail, self.z / error) for tail in (1 - ALPHA / 2, ALPHA / 2)
        )
        return low * error, high * error

    def control_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The ratios to the typical distance between which 95% of healthy speakers fall."""
        below, error = special.stdtrit(self.degrees, 1 - ALPHA / 2), self.spread * np.sqrt(1 + self.leverage)
        above = 2 / _SKEW * ((1 + _SKEW / 6 * (below - _SKEW / 6)) ** 3 - 1)
        return np.exp(-below * error), np.exp(above * error)


def single_cases(
    distances: np.ndarray, weights: np.ndarray, in_norm: np.ndarray, covariates: np.ndarray
) -> Cases:
    """The log `distances` and `weights` are (recordings, bins). A control is never part of its own norm.

    Each mean distance is set against what controls typically have at the same bins, since some bins
    are harder than others, and readers leave out different ones.
    """
    read = (weights[in_norm] > 0).astype(float)
    beyond = distances - mean_of_readers(distances[in_norm], read)
    shared = weights @ read.T
    shared[np.flatnonzero(in_norm), np.arange(len(read))] = 0
    compared = (shared > 0) & (shared >= _LEAST_OVERLAP * shared.max(axis=1, keepdims=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        own = np.vecdot(weights, beyond) / weights.sum(axis=1)
        others = np.where(compared, weights @ (beyond[in_norm] * read).T / shared, 0)
        return _regressed(own, others, compared, covariates, covariates[in_norm])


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
    higher = ((residuals >= excess[:, None]) & compared).sum(axis=1)
    outdone = (higher + (higher > 0)) / (count + 1)
    known = (degrees >= 1) & (spread > _TINY) & np.isfinite(excess)
    return Cases(*(np.where(known, each, np.nan) for each in (excess, spread, leverage, degrees, outdone)))


def corrected_p(cases: Cases, in_norm: np.ndarray) -> np.ndarray:
    """`p` corrected over each recording's units, such as words. The arrays are (recordings, units).

    Holm's correction reaches far into the tail, whose shape is unknown: healthy readers slur a word now and
    then. So it takes the tail as normal, and a unit must also stand out from the controls' own worst units.
    """
    extremes = np.arcsinh(cases.t)  # Evens out the skew of a maximum.
    against_worst = np.full(extremes.shape, np.nan)
    for row, case in enumerate(extremes):
        others = extremes[in_norm & (np.arange(len(extremes)) != row)][:, np.isfinite(case)]
        worst = finite(np.fmax.reduce(others, axis=1, initial=-np.inf))
        worst = worst[~high_outliers(worst)]
        if len(worst) > 1 and np.ptp(worst):
            error = worst.std(ddof=1) * np.sqrt(1 + 1 / len(worst))
            against_worst[row] = special.stdtr(len(worst) - 1, (worst.mean() - case) / error)
    return np.fmax(np.maximum(holm(special.stdtr(cases.degrees, -cases.t)), cases.p), against_worst)


def norm_of(readings: Readings, is_control: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which recordings make the norm, being controls and no outliers, and everybody's distances from it."""
    distances = readings.distances(is_control)
    in_norm = is_control & ~readings.outlying(distances, is_control)
    return in_norm, distances if in_norm.sum() == is_control.sum() else readings.distances(in_norm)


def overall_cases(readings: Readings, is_control: np.ndarray, covariates: np.ndarray) -> Cases:
    in_norm, distances = norm_of(readings, is_control)
    return single_cases(distances, readings.weights(in_norm), in_norm, covariates)
