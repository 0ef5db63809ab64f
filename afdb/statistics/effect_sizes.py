"""A difference between two groups in units of their spread."""

import math

import numpy as np
from scipy import special

from afdb.statistics.intervals import ALPHA, Estimate


def hedges_g(difference: Estimate, first: np.ndarray, second: np.ndarray) -> Estimate:
    """A difference of the groups' means over the root of their mean variance, less its bias in small groups.

    Like Welch's test it assumes no equal spreads. Its interval is from the noncentral t on Welch's degrees of
    freedom, and excludes zero just when that of the difference does.
    """
    variances, sizes = np.array([first.var(ddof=1), second.var(ddof=1)]), np.array([len(first), len(second)])
    if difference.value is None or difference.high is None or not variances.any():
        return Estimate(None, p=difference.p)
    spread = math.sqrt(variances.mean())
    degrees = _degrees(variances / sizes, sizes)
    error = (difference.high - difference.value) / special.stdtrit(degrees, 1 - ALPHA / 2)
    low, high = (
        special.nctdtrinc(degrees, [1 - ALPHA / 2, ALPHA / 2], difference.value / error) * error / spread
    )
    half = _degrees(variances, sizes) / 2
    unbiased = math.exp(math.lgamma(half) - math.lgamma(half - 0.5)) / math.sqrt(half)
    return Estimate(unbiased * difference.value / spread, float(low), float(high), difference.p)


def _degrees(variances: np.ndarray, sizes: np.ndarray) -> float:
    """Satterthwaite's, for the sum of these variances."""
    return float(variances.sum() ** 2 / np.sum(variances**2 / (sizes - 1)))
