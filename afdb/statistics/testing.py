"""Permutation tests and Holm's correction."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

# Rounding must not turn a tie with the observed statistic into a win.
_TIE = 1e-9
_FIRST_LOOK, _HOPELESS = 99, 0.2


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjusted p-values, each family along the last axis. NaN (or None) is no test, and stays NaN.

    statsmodels takes one family a call and collects garbage each time, which costs 0.1 s a recording.
    """
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p, axis=-1)
    remaining = np.isfinite(p).sum(axis=-1, keepdims=True) - np.arange(p.shape[-1])
    stepped = np.maximum.accumulate(np.take_along_axis(p, order, axis=-1) * remaining, axis=-1)
    adjusted = np.empty_like(p)
    np.put_along_axis(adjusted, order, np.minimum(stepped, 1), axis=-1)
    return adjusted


def permutation_p(observed: float, permuted: ArrayLike) -> float:
    """The share of arrangements, the observed one included, whose statistic is at least as large."""
    null = np.asarray(permuted, dtype=float)
    return float((1 + np.sum(null >= observed - _TIE)) / (1 + len(null)))


def sequential_p(observed: float, permuted: Callable[[int], Iterable[float]], count: int) -> float:
    """`permutation_p` from `permuted(count)` statistics, unless the first 99 already put it over 0.2."""
    null = list(permuted(min(count, _FIRST_LOOK)))
    if count > _FIRST_LOOK and permutation_p(observed, null) <= _HOPELESS:
        null += permuted(count - _FIRST_LOOK)
    return permutation_p(observed, null)


def shuffled(values: ArrayLike, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` rows, each the speakers' values in a random order."""
    return random.permuted(np.tile(values, (count, 1)), axis=1)


def sign_flip_p(differences: ArrayLike, count: int, random: np.random.Generator) -> float:
    """The two-sided paired permutation test of one difference a speaker."""
    values = np.asarray(differences, dtype=float)
    signs = random.choice((-1.0, 1.0), (count, len(values)))
    return permutation_p(abs(values.sum()), np.abs(signs @ values))
