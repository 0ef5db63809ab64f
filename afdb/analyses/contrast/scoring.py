"""From transitions to one value a speaker, and from speakers to the groups' difference."""

import numpy as np
import polars as pl

from afdb.cohort.members import Cohort
from afdb.measures.transitions import MEASURES
from afdb.statistics.covariates import adjusted, coefficient
from afdb.statistics.intervals import Estimate, difference, finite, mean, ratio, t_estimate
from afdb.statistics.testing import holm

_SUMMARY = {
    "measure": pl.String,
    **dict.fromkeys(["patient", "control", "ratio", "ratio_low", "ratio_high"], pl.Float64),
    **dict.fromkeys(["difference", "low", "high", "p"], pl.Float64),
    **dict.fromkeys(["n_patient", "n_control"], pl.Int64),
}


def summary_table(cohort: Cohort, values: dict[str, np.ndarray]) -> pl.DataFrame:
    """A row a measure. Adjustment and Holm's correction are for the four `MEASURES` alone."""
    rows = [(measure, *_compared(cohort, measure, scores)) for measure, scores in values.items()]
    table = pl.DataFrame(rows, _SUMMARY, orient="row")
    tested = table.select(pl.when(pl.col("measure").is_in(MEASURES)).then("p")).to_series()
    corrected = pl.Series("p_adjusted", holm(tested.to_numpy()), nan_to_null=True)
    return table.insert_column(table.get_column_index("p") + 1, corrected)


def _compared(cohort: Cohort, measure: str, values: np.ndarray) -> tuple[float | None, ...]:
    is_patient, covariates = cohort.is_patient, cohort.covariates
    contrast = difference(values[is_patient], values[~is_patient])
    adjusting = measure in MEASURES and bool(covariates.shape[1]) and contrast.low is not None
    if adjusting:
        contrast = coefficient(values, is_patient, covariates)
        values = adjusted(values, covariates, is_patient)
    first, second = finite(values[is_patient]), finite(values[~is_patient])
    if measure == "missed":
        contrast = _no_surer_than_pooled(contrast, first, second)
    means = mean(first).value, mean(second).value
    share = (
        ratio(first, second) if all(each is not None and each > 1e-9 for each in means) else Estimate(None)
    )
    if adjusting and share.value is not None:
        share = _adjusted_ratio(share.value, values, is_patient, covariates)
    return *means, share.value, share.low, share.high, *contrast, len(first), len(second)


def _no_surer_than_pooled(contrast: Estimate, first: np.ndarray, second: np.ndarray) -> Estimate:
    """A small group often misses nothing by chance. Its own spread of zero would then feign certainty."""
    if contrast.value is None or contrast.p is None:
        return contrast
    degrees = len(first) + len(second) - 2
    variance = (len(first) * first.var() + len(second) * second.var()) / degrees
    pooled = t_estimate(contrast.value, np.sqrt(variance * (1 / len(first) + 1 / len(second))), degrees)
    return max(contrast, pooled, key=lambda estimate: estimate.p or 0)


def _adjusted_ratio(
    value: float, values: np.ndarray, is_patient: np.ndarray, covariates: np.ndarray
) -> Estimate:
    """The interval by the delta method, in which the error of the covariates' slopes counts too."""
    relative = values / np.where(is_patient, np.nanmean(values[is_patient]), np.nanmean(values[~is_patient]))
    logged = coefficient(relative, is_patient, covariates)
    if logged.low is None or logged.high is None:
        return Estimate(value)
    factor = float(np.exp(min((logged.high - logged.low) / 2, 50)))
    return Estimate(value, value / factor, value * factor)
