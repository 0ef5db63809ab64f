"""From one value a speaker to the groups' difference."""

import numpy as np
import polars as pl

from afdb.cohort.members import Cohort
from afdb.measures.transitions import MEASURES
from afdb.statistics.covariates import adjusted, coefficient
from afdb.statistics.intervals import Estimate, difference, finite, mean, ratio
from afdb.statistics.testing import holm

# A smaller group cannot show that it varies less than the other.
_FEWEST_FOR_A_SPREAD = 10

_SUMMARY = {
    "measure": pl.String,
    **dict.fromkeys(["patient", "control", "ratio", "ratio_low", "ratio_high"], pl.Float64),
    **dict.fromkeys(["difference", "low", "high", "p"], pl.Float64),
    **dict.fromkeys(["n_patient", "n_control"], pl.Int64),
}


def summary_table(cohort: Cohort, values: dict[str, np.ndarray], votes: dict[str, float]) -> pl.DataFrame:
    """A row a measure. Adjustment and Holm's correction are for the four `MEASURES` alone.

    `votes` has the `vote_variances`, if the controls chose the places.
    """
    rows = [(name, *_compared(cohort, name, scores, votes.get(name, 0))) for name, scores in values.items()]
    table = pl.DataFrame(rows, _SUMMARY, orient="row")
    tested = table.select(pl.when(pl.col("measure").is_in(MEASURES)).then("p")).to_series()
    corrected = pl.Series("p_adjusted", holm(tested.to_numpy()), nan_to_null=True)
    return table.insert_column(table.get_column_index("p") + 1, corrected)


def _compared(cohort: Cohort, measure: str, values: np.ndarray, votes: float) -> tuple[float | None, ...]:
    is_patient, covariates = cohort.is_patient, cohort.covariates
    gap = difference(values[is_patient], values[~is_patient], shared_variance=votes)
    if measure in MEASURES and covariates.size and gap.low is not None:
        gap = coefficient(values, is_patient, covariates, votes)
        values = adjusted(values, covariates, is_patient)
    first, second = finite(values[is_patient]), finite(values[~is_patient])
    # Even a larger group often misses nothing by chance, and its spread of zero would feign certainty.
    if gap.p is not None and (measure == "missed" or min(len(first), len(second)) < _FEWEST_FOR_A_SPREAD):
        pooled = difference(first, second, pooled=True, shared_variance=votes)
        gap = max(gap, pooled, key=lambda estimate: estimate.p or 0)
    # A delay may be negative, and no sound is twice as late as another.
    share = Estimate(None) if measure == "delay_s" or gap.value is None else ratio(first, second, gap)
    return mean(first).value, mean(second).value, *share[:3], *gap, len(first), len(second)
