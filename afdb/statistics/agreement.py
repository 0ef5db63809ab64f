"""Intervals of intraclass correlations, from the mean squares of the analysis of variance.

The formulas are those of McGraw and Wong (1996) for one rater's value. `k` is the number of raters.
"""

import math

from scipy import special

from afdb.statistics.intervals import ALPHA, Estimate


def one_way(between: float, within: float, items: int, k: float, within_degrees: float) -> Estimate:
    """ICC(1,1), where each item may have raters of its own."""
    low, high = (
        (between - f * within) / (between + (k - 1) * f * within)
        for f in _quantiles(items - 1, within_degrees)
    )
    return Estimate((between - within) / (between + (k - 1) * within), low, high)


def two_way(between: float, raters: float, error: float, items: int, k: float) -> Estimate:
    """ICC(2,1): absolute agreement, with the raters as a sample from all possible ones."""
    rest = (k * raters + (k * items - k - items) * error) / items
    value = (between - error) / (between + rest)
    of_raters, of_error = k * value * raters, (items * (1 - value) + k * value * (items - 1)) * error
    spread = (of_raters**2 + of_error**2 / (items - 1)) / (k - 1)
    degrees = (of_raters + of_error) ** 2 / spread if spread else math.nan
    low, high = ((between - f * error) / (between + f * rest) for f in _quantiles(items - 1, degrees))
    # Far below zero there may be no degrees of freedom left, and the limits then miss the value itself.
    return Estimate(value, low, high) if low <= value <= high else Estimate(value)


def of_mean(single: Estimate, k: float) -> Estimate:
    """The same for the mean of `k` raters, by Spearman and Brown's formula. It has no floor."""
    return Estimate(
        *(None if r is None or 1 + (k - 1) * r <= 0 else k * r / (1 + (k - 1) * r) for r in single[:3])
    )


def _quantiles(first: float, second: float) -> list[float]:
    return [float(special.fdtri(first, second, share)) for share in (1 - ALPHA / 2, ALPHA / 2)]
