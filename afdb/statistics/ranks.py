"""Rank statistics: the AUC, its interval and test, and Spearman's correlation."""

import math
from collections.abc import Sequence

import numpy as np
import scipy  # Its parts load when they are first used. These take a second.
from numpy.typing import ArrayLike

from afdb.statistics.intervals import CRITICAL_Z, Estimate, finite, jackknife_variance

_MOST_PERMUTED = 12


def auc(higher: ArrayLike, lower: ArrayLike) -> float:
    """The share of pairs in which the first group's member has the higher score. A tie counts half.

    Permutation tests call this thousands of times, and scikit-learn's takes 3 ms a call.
    """
    return float(_placements(finite(higher), finite(lower)).mean())


def auc_estimate(higher: ArrayLike, lower: ArrayLike, shared_variance: float = 0) -> Estimate:
    """The AUC of scores that were not fitted to these groups, with Mann and Whitney's two-sided p.

    `shared_variance` widens the interval: it is what an error that all scores share adds to the AUC's.
    """
    first, second = finite(higher), finite(lower)
    if not len(first) or not len(second):
        return Estimate(None)
    placements = _placements(first, second), _placements(second, first)
    value = float(placements[0].mean())
    # DeLong's variance.
    variance = sum(each.var(ddof=1) / len(each) for each in placements if len(each) > 1)
    p = 1.0 if np.ptp(np.r_[first, second]) == 0 else float(scipy.stats.mannwhitneyu(first, second).pvalue)
    return Estimate(value, *_score_interval(value, len(first), len(second), variance + shared_variance), p)


def widened_p(estimate: Estimate, sizes: tuple[int, int], shared_variance: float) -> float | None:
    """Mann and Whitney's p, once the AUC's variance under chance has grown by `shared_variance`."""
    if estimate.p is None:
        return None
    chance = _chance_variance(*sizes)
    return float(
        2
        * scipy.special.ndtr(
            scipy.special.ndtri(estimate.p / 2) * math.sqrt(chance / (chance + shared_variance))
        )
    )


def stratified_auc(strata: Sequence[tuple[np.ndarray, np.ndarray]]) -> Estimate:
    """The AUC of pairs within a stratum, weighted by precision, with van Elteren's two-sided test."""
    weights = np.array([1 / _chance_variance(len(higher), len(lower)) for higher, lower in strata])
    value = float(np.average([auc(*stratum) for stratum in strata], weights=weights))
    chance = 1 / weights.sum()
    first, second = (sum(map(len, side)) for side in zip(*strata, strict=True))
    interval = _score_interval(value, first, second, chance * 4 * value * (1 - value))
    return Estimate(value, *interval, float(2 * scipy.special.ndtr(-abs(value - 0.5) / math.sqrt(chance))))


def refitted_auc(value: float, without_first: ArrayLike, without_second: ArrayLike) -> Estimate:
    """A cross-validated AUC, given its values when refitted without each speaker of the two groups.

    It also serves any other share of pairs.
    """
    variance, _ = jackknife_variance([without_first, without_second])
    sizes = np.size(without_first), np.size(without_second)
    return Estimate(float(value), *_score_interval(value, *sizes, variance))


def spearman(first: ArrayLike, second: ArrayLike) -> tuple[int, Estimate]:
    """The number of complete pairs, and their rank correlation with Bonett and Wright's interval.

    With few pairs, p is from permutations: Student's approximation rejects 8% of true nulls at five.
    """
    pairs = np.array([first, second], dtype=float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    count = pairs.shape[1]
    if count < 4 or not np.ptp(pairs, axis=1).all():
        return count, Estimate(None)
    rho, p = map(float, scipy.stats.spearmanr(*pairs))
    if count <= _MOST_PERMUTED:
        one, other = scipy.stats.rankdata(pairs, axis=1) - (count + 1) / 2
        p = scipy.stats.permutation_test(
            [one],
            lambda ranks, axis: abs(ranks @ other),
            permutation_type="pairings",
            alternative="greater",
            rng=0,
        ).pvalue
    # A perfect order is no certainty: chance alone gives it once in count! / 2 samples.
    p = max(float(p), 2 * math.exp(-math.lgamma(count + 1)))
    centre = math.atanh(np.clip(rho, -1 + 6 / (count**3 - count), 1 - 6 / (count**3 - count)))
    margin = CRITICAL_Z * math.sqrt((1 + rho**2 / 2) / (count - 3))
    return count, Estimate(rho, min(rho, math.tanh(centre - margin)), max(rho, math.tanh(centre + margin)), p)


def _chance_variance(first: int, second: int) -> float:
    return (first + second + 1) / (12 * first * second)


def _placements(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, the share of the others below it."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(others))


def _score_interval(value: float, first: int, second: int, variance: float) -> tuple[float, float]:
    """Newcombe's score interval, widened where the measured variance exceeds his model's.

    Unlike an interval from the measured variance alone, it keeps a width at an AUC of 1.
    """

    def modelled(share: float) -> float:
        shape = (1 - share) / (2 - share) + share / (1 + share)
        return share * (1 - share) * (1 + ((first + second) / 2 - 1) * shape) / (first * second)

    edge = 1e-12
    inner = min(max(value, edge), 1 - edge)
    # Near 0 or 1 the model's variance vanishes, and one changed pair would widen without bound.
    widening = 1 + max(variance - modelled(value), 0) / modelled(min(max(value, 0.1), 0.9))

    def excess(share: float) -> float:
        return abs(share - inner) - CRITICAL_Z * math.sqrt(widening * modelled(share))

    low = scipy.optimize.brentq(excess, 0, inner) if value > edge else 0.0
    high = scipy.optimize.brentq(excess, inner, 1) if value < 1 - edge else 1.0
    return float(low), float(high)
