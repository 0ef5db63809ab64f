"""Intervals and tests of held-out scores, with the speaker as the unit."""

import math
from collections.abc import Callable

import numpy as np
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from afdb.analyses.intelligibility.folds import HeldOut, class_weights, unweighted_recall
from afdb.statistics.intervals import Estimate, critical_t, jackknife_variance, t_estimate
from afdb.statistics.testing import sign_flip_p

PERMUTATIONS = 9999

_MOST_GROUPS = 100

# From all clips' scores and a choice of clips, a number.
Statistic = Callable[[np.ndarray, np.ndarray], float]


def variance_of(
    statistic: Statistic, result: HeldOut, speakers: np.ndarray, rows: np.ndarray
) -> tuple[float, float]:
    """A statistic's variance over samples of speakers, and its degrees of freedom.

    A jackknife over speakers measures the luck of who was tested. The luck of who was trained on is added:
    how much more the statistic varies without each fold when the system is refitted than when it is not.
    That luck acts through pairs of a trained and a tested speaker, which the refitting jackknife counts four
    times and the plain one once, where twice is right: so a third of the excess is added.
    """
    groups = np.unique(speakers[rows], return_inverse=True)[1] % _MOST_GROUPS
    left_out = [statistic(result.scores, rows[groups != group]) for group in range(groups.max() + 1)]
    testing, degrees = jackknife_variance([left_out])
    if not result.refits:
        return testing, degrees
    remaining = [rows[np.isfinite(refit[rows])] for refit in result.refits]
    refitted = [statistic(refit, own) for refit, own in zip(result.refits, remaining, strict=True)]
    fixed = [statistic(result.scores, own) for own in remaining]
    excess = jackknife_variance([refitted])[0] - jackknife_variance([fixed])[0]
    return testing + max(excess, 0) / 3, degrees


def recall_estimate(poor: np.ndarray, result: HeldOut, speakers: np.ndarray, rows: np.ndarray) -> Estimate:
    """Unweighted average recall in percent, with Wilson's interval, which keeps a width at 100%."""

    def recall(scores: np.ndarray, own: np.ndarray) -> float:
        return unweighted_recall(poor[own], scores[own])

    value = recall(result.scores, rows)
    variance, degrees = variance_of(recall, result, speakers, rows)
    classes = [speakers[rows][poor[rows] == side] for side in (True, False)]
    if variance > 1e-12 and 1e-9 < value < 1 - 1e-9:
        count = min(value * (1 - value) / variance, 4 / sum(1 / max(len(own), 1) for own in classes))
    else:
        count = 4 / sum(1 / max(len(set(own)), 1) for own in classes)
    # The level at which the normal quantile equals Student's, since the variance is estimated.
    level = 2 * stats.norm.sf(critical_t(degrees))
    low, high = proportion_confint(min(value, 1) * count, count, level, "wilson")
    return Estimate(*(round(100 * each, 9) for each in (value, low, high)))


def correlation_estimate(
    truth: np.ndarray, result: HeldOut, speakers: np.ndarray, rows: np.ndarray, groups: np.ndarray
) -> Estimate:
    """Pearson's correlation between the groups' mean truths and mean scores."""

    def fisher_z(scores: np.ndarray, own: np.ndarray) -> float:
        members = np.unique(groups[own], return_inverse=True)[1]
        means = np.array([np.bincount(members, each[own]) for each in (truth, scores)]) / np.bincount(members)
        if means.shape[1] < 3 or np.ptp(means, axis=1).min() < 1e-9:
            return math.nan
        return math.atanh(np.clip(np.corrcoef(means)[0, 1], -1 + 1e-9, 1 - 1e-9))

    variance, degrees = variance_of(fisher_z, result, speakers, rows)
    *limits, _ = t_estimate(fisher_z(result.scores, rows), math.sqrt(variance), degrees)
    return Estimate(*(None if each is None else math.tanh(each) for each in limits))


def paired_p(
    poor: np.ndarray, first: np.ndarray, second: np.ndarray, speakers: np.ndarray, seed: int
) -> float:
    """Whether two systems' recalls differ: their decisions are swapped for whole speakers."""
    gains = class_weights(poor) * (((first > 0.5) == poor).astype(int) - ((second > 0.5) == poor))
    differences = np.bincount(speakers, gains)
    return sign_flip_p(differences[np.abs(differences) > 1e-12], PERMUTATIONS, np.random.default_rng(seed))


def mcnemar(
    poor: np.ndarray, scores: np.ndarray, other: np.ndarray | None, speakers: np.ndarray
) -> tuple[float, float]:
    """Chi-square and p against another system, or against a coin.

    Where a speaker's clips go right or wrong together, the variance is that of the speakers' sums.
    """
    right = (scores > 0.5) == poor
    rival = np.full(len(poor), 0.5) if other is None else (other > 0.5) == poor
    gains = right.astype(float) - rival
    variance = max(np.abs(gains).sum(), np.square(np.bincount(speakers, gains)).sum())
    statistic = float(gains.sum() ** 2 / variance) if variance else 0.0
    return statistic, float(stats.chi2.sf(statistic, 1))
