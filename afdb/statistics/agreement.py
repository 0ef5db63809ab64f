"""Intervals of intraclass correlations, from the mean squares of the analysis of variance.

The formulas are for one rater's value, and by default McGraw and Wong's (1996). `k` is the number of raters.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from afdb.statistics.intervals import ALPHA, Estimate

# They leave a limit uncertain by about 0.005.
_DRAWS = 50_000


def one_way(between: float, within: float, items: int, k: float, within_degrees: float) -> Estimate:
    """ICC(1,1), where each item may have raters of its own."""
    low, high = (
        (between - f * within) / (between + (k - 1) * f * within)
        for f in _quantiles(items - 1, within_degrees)
    )
    return Estimate((between - within) / (between + (k - 1) * within), low, high)


def two_way(between: float, raters: float, error: float, items: int, k: int) -> Estimate:
    """ICC(2,1): absolute agreement, with the raters as a sample from all possible ones.

    The interval is Tian and Cappelleri's (2004) generalised one. McGraw and Wong's takes a few raters who
    happen to be equally severe as proof that all are.
    """
    value = _absolute(between, raters, error, items, k)
    ratios = _true_over_observed(items, k)
    plausible = _absolute(between * ratios[0], raters * ratios[1], error * ratios[2], items, k)
    low, high = np.quantile(plausible, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return Estimate(value, min(low, value), max(high, value))


def repeated(between: float, raters: float, error: float, items: int, k: int) -> Estimate:
    """The same where the `raters` are all that there are, as a first and a second answer."""
    rest = (k * raters + (k * items - k - items) * error) / items
    value = _absolute(between, raters, error, items, k)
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


def _absolute(between: Any, raters: Any, error: Any, items: int, k: int) -> Any:
    return (between - error) / (between + (k * raters + (k * items - k - items) * error) / items)


@lru_cache(maxsize=1)
def _true_over_observed(items: int, k: int) -> np.ndarray:
    """Seeded draws of that ratio for the mean squares of the items, the raters and the error: (3, draws)."""
    degrees = np.array([[items - 1], [k - 1], [(items - 1) * (k - 1)]])
    return degrees / np.random.default_rng(0).chisquare(degrees, (3, _DRAWS))


def _quantiles(first: float, second: float) -> list[float]:
    return [float(special.fdtri(first, second, share)) for share in (1 - ALPHA / 2, ALPHA / 2)]
