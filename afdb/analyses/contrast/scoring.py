"""From transitions to one value a speaker, and from speakers to the groups' difference."""

import numpy as np
import polars as pl

from afdb.analyses.cohort import Cohort
from afdb.analyses.contrast.transitions import MEASURES
from afdb.analyses.statistics.covariates import adjusted, coefficient
from afdb.analyses.statistics.intervals import Estimate, difference, finite, mean, ratio
from afdb.analyses.statistics.testing import holm

# These scale with the place; the others may be zero or negative, and shift with it.
_PROPORTIONAL = ("attainment", "rise_time_s")

_SUMMARY = {
    "measure": pl.String,
    **dict.fromkeys(["patient", "control", "ratio", "ratio_low", "ratio_high"], pl.Float64),
    **dict.fromkeys(["difference", "low", "high", "p"], pl.Float64),
    **dict.fromkeys(["n_patient", "n_control"], pl.Int64),
}


def speaker_values(transitions: pl.DataFrame, is_control: np.ndarray) -> dict[str, np.ndarray]:
    """Each member's value of each measure; NaN without any.

    Speakers read different places, and places differ. So each transition is set against the other
    controls at its place, and the result is put on the scale of the controls' own mean.
    A transition that is not `used` is no place of its own speaker, but still counts for the others.
    """
    member = transitions["member"].to_numpy()
    place = transitions["place_id"].to_numpy() if "place_id" in transitions.columns else None
    values = {}
    for measure in MEASURES:
        own = transitions[measure].to_numpy()
        if place is None:
            values[measure] = _means(member, own, len(is_control))
            continue
        expected = np.where(
            transitions["used"].to_numpy(), _other_controls(own, place, is_control[member]), np.nan
        )
        observed, expected = (
            _means(member, each, len(is_control)) for each in (own + 0 * expected, expected)
        )
        if (level := mean(observed[is_control]).value) is None:
            values[measure] = observed
        elif measure in _PROPORTIONAL:
            relative = observed / np.maximum(expected, 1e-9)
            values[measure] = relative * level / max(np.nanmean(relative[is_control]), 1e-9)
        else:
            relative = observed - expected
            values[measure] = relative + level - np.nanmean(relative[is_control])
    return values | {"missed": np.clip(values["missed"], 0, 1)}


def _means(member: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    known = np.isfinite(values)
    counts = np.bincount(member[known], minlength=count)
    return np.bincount(member[known], values[known], count) / np.where(counts, counts, np.nan)


def _other_controls(values: np.ndarray, place: np.ndarray, by_control: np.ndarray) -> np.ndarray:
    """For each transition, the controls' mean at its place, without that transition itself."""
    counted = by_control & np.isfinite(values)
    own = np.where(counted, values, 0)
    others = np.bincount(place, counted)[place] - counted
    return (np.bincount(place, own)[place] - own) / np.where(others > 0, others, np.nan)


def summary_table(cohort: Cohort, values: dict[str, np.ndarray]) -> pl.DataFrame:
    """A row a measure. Holm's correction covers the four `MEASURES`."""
    rows = [(measure, *_compared(cohort, own)) for measure, own in values.items()]
    table = pl.DataFrame(rows, _SUMMARY, orient="row")
    tested = table.select(pl.when(pl.col("measure").is_in(MEASURES)).then("p")).to_series()
    corrected = pl.Series("p_adjusted", holm(tested.to_numpy()), nan_to_null=True)
    return table.insert_column(table.get_column_index("p") + 1, corrected)


def _compared(cohort: Cohort, values: np.ndarray) -> tuple[float | None, ...]:
    is_patient, covariates = cohort.is_patient, cohort.covariates
    contrast = difference(values[is_patient], values[~is_patient])
    adjusting = bool(covariates.shape[1]) and contrast.low is not None
    if adjusting:
        contrast = coefficient(values, is_patient, covariates)
        values = adjusted(values, covariates, is_patient)
    first, second = finite(values[is_patient]), finite(values[~is_patient])
    means = mean(first).value, mean(second).value
    share = (
        ratio(first, second) if all(each is not None and each > 1e-9 for each in means) else Estimate(None)
    )
    if adjusting and share.value is not None:
        share = _adjusted_ratio(share.value, values, is_patient, covariates)
    return *means, share.value, share.low, share.high, *contrast, len(first), len(second)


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
