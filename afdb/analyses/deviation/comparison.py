"""The patients as a group against the controls."""

from typing import Any

import numpy as np
import polars as pl

from afdb.analyses.deviation.cases import overall_cases
from afdb.analyses.deviation.inputs import BinnedCohort
from afdb.analyses.deviation.norms import Readings, mean_of_readers
from afdb.analyses.summaries import estimate_table, speaking_rate_ratio, with_holm
from afdb.statistics.intervals import Estimate, jackknife, jackknife_ratio, means_without_each
from afdb.statistics.ranks import auc, refitted_auc
from afdb.statistics.testing import sequential_p, shuffled
from afdb.workers import parallel_map

FEWEST_PATIENTS = 3


def summary(binned: BinnedCohort, speakers: pl.DataFrame, permutations: int, seed: int) -> pl.DataFrame:
    """For each visit, the group's estimates. Recordings that are too few for those get their own scores."""
    cohort = binned.cohort
    is_control, controls = cohort.is_control, int(cohort.is_control.sum())
    rows: list[tuple[Any, ...]] = []
    singles = ~cohort.is_patient & ~is_control
    for visit, present in cohort.occasions():
        patients = int((present & ~is_control).sum())
        estimates = dict.fromkeys(["auc", "heterogeneity"], Estimate(None))
        if patients >= FEWEST_PATIENTS:
            group = binned.readings.of(present), is_control[present], cohort.covariates[present]
            estimates = compare(*group, permutations, np.random.default_rng(seed))
            estimates["speaking_rate_ratio"] = speaking_rate_ratio(cohort.only(present))
        else:
            singles |= present & ~is_control
        rows += [(measure, visit, patients, controls, *estimate) for measure, estimate in estimates.items()]
    if singles.sum() < FEWEST_PATIENTS:
        cases = speakers.filter(singles).select("recording_id", "visit", "score", "low", "high", "p").rows()
        rows += [
            (f"score of {recording_id}", visit, 1, controls, *estimate)
            for recording_id, visit, *estimate in cases
        ]
    table = estimate_table(rows, ["measure", "visit"], ["n_patient", "n_control"], Estimate._fields)
    table = table.select("measure", "visit", *Estimate._fields, "n_patient", "n_control")
    # One measure's visits are a family of tests.
    return table if len(cohort.occasions()) == 1 else with_holm(table, within="measure")


def scores_without(
    readings: Readings, is_control: np.ndarray, covariates: np.ndarray, left_out: list[np.ndarray]
) -> np.ndarray:
    """(sets, recordings): the scores when each set of controls in turn takes no part in the norm."""

    def scores(rows: np.ndarray) -> np.ndarray:
        kept = is_control & ~np.isin(np.arange(len(is_control)), rows)
        return overall_cases(readings, kept, covariates).z

    return np.array(list(parallel_map(scores, left_out, description="Jackknife")))


def compare(
    readings: Readings,
    is_control: np.ndarray,
    covariates: np.ndarray,
    permutations: int,
    random: np.random.Generator,
) -> dict[str, Estimate]:
    """The AUC, the heterogeneity and the patients' mean score.

    All scores rest on the same few controls, so they are not independent. The intervals therefore rebuild
    the norm without each control, and the test rebuilds it from each random choice of controls.
    """
    scores = overall_cases(readings, is_control, covariates).z
    patients, controls = scores[~is_control], scores[is_control]
    refits = scores_without(readings, is_control, covariates, list(np.flatnonzero(is_control)[:, None]))
    refits = np.where(np.isnan(refits), scores, refits)
    without_patient = [auc(np.delete(patients, row), controls) for row in range(len(patients))]
    without_control = [
        auc(refit[~is_control], np.delete(refit[is_control], row)) for row, refit in enumerate(refits)
    ]
    value = auc(patients, controls)

    def statistic(roles: np.ndarray) -> float:
        z = overall_cases(readings, roles, covariates).z
        return (
            auc(z[~roles], z[roles]) if np.isfinite(z[roles]).any() and np.isfinite(z[~roles]).any() else 1.0
        )

    p = sequential_p(
        value,
        lambda count: parallel_map(statistic, shuffled(is_control, count, random), description="Permuting"),
        permutations,
    )
    if covariates.size:
        # Random roles have alike covariates, so they miss the error of carrying a slope to unlike ones.
        p = max(p, _one_sided(jackknife(value - 0.5, [without_patient, without_control])))
    mean = jackknife(patients.mean(), [means_without_each(patients), refits[:, ~is_control].mean(axis=1)])
    return {
        "auc": refitted_auc(value, without_patient, without_control)._replace(p=p),
        "heterogeneity": heterogeneity(readings, is_control, covariates),
        "score": mean._replace(p=None),
    }


def heterogeneity(readings: Readings, is_control: np.ndarray, covariates: np.ndarray) -> Estimate:
    """The patients' dispersion round their own mean trajectory, over the controls' round theirs.

    Dispersion is the root of the mean squared distance between two members, on the bins that both have
    read. A shift that all patients share leaves the ratio at 1.
    """
    distances = _pair_distances(readings, is_control, covariates)
    dispersions, left_out = [], []
    with np.errstate(divide="ignore", invalid="ignore"):
        for group in (~is_control, is_control):
            within = distances[np.ix_(group, group)]
            sums, pairs = np.nansum(within, axis=1), np.isfinite(within).sum(axis=1)
            dispersions.append(np.sqrt(sums.sum() / pairs.sum()))
            left_out.append(np.sqrt((sums.sum() - 2 * sums) / (pairs.sum() - 2 * pairs)))
        patients, controls = dispersions
        return jackknife_ratio(patients / controls, [left_out[0] / controls, patients / left_out[1]])


def _pair_distances(readings: Readings, is_control: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Each pair's squared distance over that of all readers at the same bins; NaN if they share none."""
    read = readings.read & (readings.read.sum(axis=0) > 1)
    values = readings.alike(is_control)
    values = values - mean_of_readers(values, read)
    values *= read[:, :, None]
    if covariates.size:
        terms = np.column_stack([covariates, is_control, ~is_control])
        effects = covariates @ np.linalg.pinv(terms)[: covariates.shape[1]]
        values -= np.tensordot(effects, values, 1) * read[:, :, None]
    spread = np.einsum("spc,spc->c", values, values) / read.sum()
    values *= np.sqrt(readings.lengths[:, None] / (spread + spread.mean() + 1e-12))
    squares = np.einsum("spc,spc->sp", values, values)
    rows, present = values.reshape(len(values), -1), read.astype(float)
    variance = squares.sum(axis=0) / np.maximum(present.sum(axis=0) - 1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        distances = (squares @ present.T + present @ squares.T - 2 * rows @ rows.T) / (
            present * variance @ present.T
        )
    np.fill_diagonal(distances, np.nan)
    return np.where(np.isfinite(distances), np.maximum(distances, 0), np.nan)


def _one_sided(estimate: Estimate) -> float:
    if estimate.value is None:
        return 1.0
    # A separation that no refit changes has no spread, and leaves the verdict to the permutations.
    tail = (estimate.p or 0) / 2
    return tail if estimate.value > 0 else 1 - tail
