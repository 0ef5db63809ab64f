"""A mixed model of the score by visit, which also uses the patients who missed one."""

import warnings

import numpy as np

from afdb.statistics.intervals import Estimate, jackknife_variance, t_estimate


def visit_effects(
    scores: np.ndarray, speakers: np.ndarray, later_visits: np.ndarray, covariates: np.ndarray
) -> list[Estimate]:
    """Each later visit's difference from the baseline, with a random intercept for each speaker.

    `speakers` numbers each row's speaker from 0; `later_visits` has a column of indicators a visit.
    Scores spread out after treatment, which the model's own errors do not allow for; a jackknife's do.
    """
    terms = np.column_stack([later_visits, np.ones(len(scores)), covariates]).astype(float)
    ratio = _variance_ratio(scores, speakers, terms)
    if ratio is None:
        return [Estimate(None)] * later_visits.shape[1]
    # Taking this share of each speaker's mean away turns the mixed model into least squares.
    membership = np.equal.outer(np.arange(speakers.max() + 1), speakers)
    counts = membership.sum(axis=1)
    shrinkage = (1 - 1 / np.sqrt(1 + ratio * counts)) / counts
    rows = np.column_stack([scores, terms])
    rows = rows - (shrinkage[:, None] * (membership @ rows))[speakers]

    def solved(kept: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(rows[kept, 1:], rows[kept, 0])[0]

    effects, left_out = solved(np.ones(len(rows), bool)), np.array([solved(~own) for own in membership])
    return [
        t_estimate(effects[visit], np.sqrt(jackknife_variance([left_out[:, visit]])[0]), seen - 1)
        for visit, seen in enumerate(later_visits.sum(axis=0))
    ]


def _variance_ratio(scores: np.ndarray, speakers: np.ndarray, terms: np.ndarray) -> float | None:
    """The variance between speakers over that within them, by REML; None if the model cannot be fitted."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    if np.linalg.matrix_rank(terms) < terms.shape[1] or not np.ptp(scores):
        return None
    # Speakers who hardly differ put the optimum on the boundary. That warns, but is a sound answer.
    with warnings.catch_warnings(action="ignore"):
        try:
            fitted = MixedLM(scores / scores.std(), terms, speakers).fit(method="powell")
        except np.linalg.LinAlgError:
            return None
        ratio = float(fitted.cov_re[0, 0] / fitted.scale)
    return ratio if np.isfinite(ratio) else None
