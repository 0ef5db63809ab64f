"""Estimates with 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

ALPHA = 0.05
CRITICAL_Z = float(special.ndtri(1 - ALPHA / 2))
# A spread that is this small beside the values is rounding error.
ROUNDING = 1e-9
# A ratio needs a denominator whose margin is at most this share of it.
_LOOSEST_DENOMINATOR = 0.8


class Estimate(NamedTuple):
    """What the data cannot give is None, which a result table stores as null."""

    value: float | None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def critical_t(degrees: float) -> float:
    return float(special.stdtrit(degrees, 1 - ALPHA / 2))


def t_estimate(value: float, error: float, degrees: float) -> Estimate:
    """Student's interval, and the two-sided test against zero.

    Values without any spread give neither, unless the estimate is exactly zero: then p is 1.
    """
    if not math.isfinite(value):
        return Estimate(None)
    if not (degrees > 0 and math.isfinite(error)) or error < ROUNDING * abs(value):
        return Estimate(float(value))
    margin = critical_t(degrees) * error
    p = 2 * special.stdtr(degrees, -abs(value) / error) if error > 0 else 1.0
    return Estimate(float(value), float(value - margin), float(value + margin), float(p))


def mean(values: ArrayLike) -> Estimate:
    """The mean of the values that are not NaN, by Student's method."""
    from statsmodels.stats.weightstats import DescrStatsW

    known = finite(values)
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else None)
    return t_estimate(known.mean(), DescrStatsW(known).std_mean, len(known) - 1)


def difference(
    first: ArrayLike, second: ArrayLike, *, pooled: bool = False, shared_variance: float = 0
) -> Estimate:
    """The first group's mean minus the second's, by Welch's method or, if `pooled`, by Student's.

    `shared_variance` is that of an error which a group's values share, and which their spread does not show.
    """
    from statsmodels.stats.weightstats import CompareMeans

    groups = finite(first), finite(second)
    if min(map(len, groups)) < 2:
        return Estimate(float(groups[0].mean() - groups[1].mean()) if all(map(len, groups)) else None)
    compared = CompareMeans.from_data(*groups)
    error = compared.std_meandiff_pooledvar if pooled else compared.std_meandiff_separatevar
    degrees = sum(map(len, groups)) - 2 if pooled or not error else compared.dof_satt()
    return t_estimate(groups[0].mean() - groups[1].mean(), math.sqrt(error**2 + shared_variance), degrees)


def proportion(count: int, total: int) -> Estimate:
    """A share of independent speakers, with Clopper and Pearson's exact interval."""
    from statsmodels.stats.proportion import proportion_confint

    if not total:
        return Estimate(None)
    return Estimate(count / total, *map(float, proportion_confint(count, total, ALPHA, "beta")))


def jackknife_variance(left_out: Sequence[ArrayLike]) -> tuple[float, float]:
    """A statistic's variance and degrees of freedom.

    `left_out` has an array for each group: the statistic without each of its speakers in turn.
    """
    groups = [np.asarray(group, dtype=float) for group in left_out]
    sizes = np.array([len(group) for group in groups])
    variances = (sizes - 1) * np.array([group.var() for group in groups])
    # Satterthwaite's degrees of freedom.
    spread = np.sum(variances**2 / np.maximum(sizes - 1, 1))
    return float(variances.sum()), float(variances.sum() ** 2 / spread if spread > 0 else np.sum(sizes - 1))


def jackknife(value: float, left_out: Sequence[ArrayLike]) -> Estimate:
    variance, degrees = jackknife_variance(left_out)
    return t_estimate(value, math.sqrt(variance), degrees)


def jackknife_ratio(value: float, left_out: Sequence[ArrayLike]) -> Estimate:
    """For a positive statistic: the interval is made on the log scale, and the test is against 1."""
    groups = [np.asarray(group, dtype=float) for group in left_out]
    if not all(np.all((each > 0) & np.isfinite(each)) for each in (np.array([value]), *groups)):
        return Estimate(float(value) if math.isfinite(value) else None)
    logged = jackknife(math.log(value), [np.log(group) for group in groups])
    low, high = (None if limit is None else float(np.exp(limit)) for limit in (logged.low, logged.high))
    return Estimate(float(value), low, high, logged.p)


def ratio(first: ArrayLike, second: ArrayLike, gap: Estimate | None = None) -> Estimate:
    """The first group's mean over the second's, for values that cannot be negative, with Fieller's interval.

    It rests on the estimate of their difference, by default Welch's, and so leaves out 1 just when that
    leaves out 0. There is no ratio if the second mean could be near zero, since it could then be anything.
    """
    groups = finite(first), finite(second)
    if min(map(len, groups)) < 2:
        return Estimate(None)
    (top, bottom), gap = (float(group.mean()) for group in groups), gap or difference(*groups)
    if top < 0 or bottom < ROUNDING:
        return Estimate(None)
    value, variances = top / bottom, np.array([group.var(ddof=1) / len(group) for group in groups])
    if gap.low is None or gap.high is None or not variances.any():
        return Estimate(value, p=gap.p)
    # Each mean's share of the squared margin, relative to the second mean.
    of_top, of_bottom = variances / variances.sum() * ((gap.high - gap.low) / 2 / bottom) ** 2
    if of_bottom > _LOOSEST_DENOMINATOR**2:
        return Estimate(None)
    reach = math.sqrt(of_top * (1 - of_bottom) + value**2 * of_bottom)
    low, high = (float((value + side * reach) / (1 - of_bottom)) for side in (-1, 1))
    return Estimate(value, max(low, 0.0), high, gap.p)


def means_without_each(values: np.ndarray) -> np.ndarray:
    return (values.sum(axis=0) - values) / (len(values) - 1)


def finite(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    return array[np.isfinite(array)]
