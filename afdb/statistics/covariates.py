"""Adjusting for covariates by least squares."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from afdb.statistics.intervals import ROUNDING, Estimate, t_estimate

# Beyond this, adjusting more than triples an effect's variance, and caps a perfect classifier's AUC near 0.8.
_MOST_EXPLAINED = 0.7
_FEWEST_FOR_A_RANGE = 3


def design(rows: pl.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """(rows, terms), centred, without an intercept: numbers standardised, other columns as indicators.

    A constant column gives no term. A missing number takes the mean; a missing word is a level of its own.
    """
    terms = []
    for column in (rows[name] for name in columns):
        if column.dtype.is_numeric() or column.dtype.is_temporal():
            numbers = column.to_physical().cast(pl.Float64).fill_nan(None)
            if numbers.drop_nulls().n_unique() > 1:
                values = numbers.fill_null(strategy="mean").to_numpy()
                terms.append(values / values.std())
        else:
            words = column.cast(pl.String).fill_null("")
            terms += [(words == level).to_numpy().astype(float) for level in words.unique().sort()[1:]]
    matrix = np.column_stack(terms) if terms else np.empty((rows.height, 0))
    return matrix - matrix.mean(axis=0) if rows.height else matrix


def explained_share(groups: np.ndarray, covariates: np.ndarray) -> float:
    """R squared of the groups, true or false for each row, on the covariates."""
    return float(1 - adjusted(groups, covariates).var() / groups.var())


def follow_groups(covariates: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the covariates so nearly tell the groups apart that the two effects cannot be separated.

    They do if they explain most of the groups, or if the groups' ranges of one do not meet.
    """
    first, second = covariates[groups], covariates[~groups]
    if not (first.size and second.size):
        return False
    if min(len(first), len(second)) >= _FEWEST_FOR_A_RANGE:
        apart = (first.min(axis=0) > second.max(axis=0)) | (first.max(axis=0) < second.min(axis=0))
        if apart.any():
            return True
    return explained_share(groups, covariates) > _MOST_EXPLAINED


def adjusted(values: ArrayLike, covariates: np.ndarray, groups: ArrayLike | None = None) -> np.ndarray:
    """The values as they would be at the mean of the covariates. NaN stays NaN.

    With `groups` (true or false for each row), slopes are estimated within the groups, so a group
    difference is not absorbed. A test on such values ignores the slopes' error: test with `coefficient`.
    """
    outcome = np.asarray(values, dtype=float)
    known = np.isfinite(outcome)
    terms = np.column_stack([covariates, np.ones(len(outcome)), *([] if groups is None else [groups])])
    slopes = np.linalg.lstsq(terms[known], outcome[known])[0][: covariates.shape[1]]
    return outcome - covariates @ slopes


def coefficient(
    values: ArrayLike, predictor: ArrayLike, covariates: np.ndarray, shared_variance: float = 0
) -> Estimate:
    """A predictor's effect beside the covariates. Rows whose value is NaN are left out.

    The error is HC2, with Bell and McCaffrey's degrees of freedom, which suits small groups of unequal
    spread. An effect that the covariates determine cannot be estimated, and is None.
    `shared_variance` is as in `difference`.
    """
    outcome = np.asarray(values, dtype=float)
    known = np.isfinite(outcome)
    outcome, term = outcome[known], np.asarray(predictor, dtype=float)[known]
    others = np.column_stack([np.ones(len(outcome)), covariates[known]])
    projection = others @ np.linalg.pinv(others, rtol=1e-10)
    own = term - projection @ term
    if own @ own <= 1e-10 * max(term @ term, 1):
        return Estimate(None)
    weights = own / (own @ own)
    residual_maker = np.eye(len(outcome)) - projection - np.outer(own, weights)
    freedom = np.diag(residual_maker)
    alone = freedom < 1e-9
    residuals = residual_maker @ outcome
    exact = np.abs(residuals).max() < ROUNDING * np.abs(outcome).max()
    # A speaker who alone decides part of the effect leaves no residual to measure its error by.
    if exact or np.any(np.abs(weights[alone]) > 1e-7 * np.abs(weights).max()):
        return Estimate(float(weights @ outcome))
    shares = np.where(alone, 0, weights**2 / np.where(alone, 1, freedom))
    degrees = (shares @ freedom) ** 2 / (shares @ residual_maker**2 @ shares)
    return t_estimate(weights @ outcome, math.sqrt(shares @ residuals**2 + shared_variance), degrees)
