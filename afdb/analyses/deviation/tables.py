"""The result tables of `deviation`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from afdb.analyses.deviation.cases import Cases, corrected_p, single_cases
from afdb.analyses.deviation.comparison import compare
from afdb.analyses.deviation.inputs import Measured
from afdb.analyses.summaries import estimate_table, with_holm
from afdb.cohort.members import UNLABELLED
from afdb.statistics.intervals import ALPHA, Estimate
from afdb.statistics.ranks import auc_estimate

FEWEST_PATIENTS = 3

# Nasality is near zero in healthy vowels, where its logarithm would make much of nothing.
_NASALITY_FLOOR = 0.01


def recording_tables(measured: Measured) -> dict[str, pl.DataFrame]:
    """`speakers`, and the same score for each word, feature group and phone class."""
    cohort, readings, places = measured.cohort, measured.readings, measured.places
    is_control, covariates = cohort.is_control, cohort.covariates
    weights, by_group = readings.weights(is_control), readings.distances(is_control, readings.pooling)
    overall = readings.distances(is_control, readings.overall)[:, :, 0]

    def cases(distances: np.ndarray, where: np.ndarray | slice = slice(None)) -> Cases:
        return single_cases(distances[:, where], weights[:, where], is_control, covariates)

    features = {group: cases(by_group[:, :, index]) for index, group in enumerate(measured.groups)}
    if measured.nasality is not None and (vowels := places.oral_vowels()).any():
        features["nasality"] = cases(measured.nasality + _NASALITY_FLOOR, vowels)
    classes = {name: cases(overall, where) for name, where in places.phone_classes().items()}
    words = _by_unit(
        measured, "position", {word: cases(overall, where) for word, where in places.words().items()}
    )
    words = words.cast({"position": pl.Int32}).join(places.axis.words, "position", maintain_order="left")
    whole = cases(overall)
    low, high = whole.interval()
    speakers = cohort.identities().with_columns(
        score=whole.z,
        low=low,
        high=high,
        p=whole.p,
        ratio=np.exp(whole.excess),
        nasality=features["nasality"].z if "nasality" in features else pl.lit(None, pl.Float64),
        coverage=readings.read @ readings.lengths / readings.lengths.sum(),
        in_norm=is_control,
    )
    return {
        "speakers": speakers.fill_nan(None).select(pl.exclude("speaking_rate"), "speaking_rate"),
        "words": words.select(
            "speaker_id", "recording_id", "position", "word", "z", "p", "p_adjusted", "flagged"
        ),
        "features": _by_unit(measured, "feature", features),
        "classes": _by_unit(measured, "phone_class", classes),
        "profile": _profile(measured, {"feature": features, "phone_class": classes}),
    }


def summary(measured: Measured, speakers: pl.DataFrame, permutations: int, seed: int) -> pl.DataFrame:
    """For each visit, the group's estimates. Recordings that are too few for those get their own scores."""
    cohort = measured.cohort
    is_control, controls = cohort.is_control, int(cohort.is_control.sum())
    rows: list[tuple[Any, ...]] = []
    singles = (cohort.members["#group"] == UNLABELLED).to_numpy().copy()
    for visit, present in cohort.occasions():
        patients = int((present & ~is_control).sum())
        estimates = dict.fromkeys(["auc", "heterogeneity"], Estimate(None))
        if patients >= FEWEST_PATIENTS:
            group = measured.readings.of(present), is_control[present], cohort.covariates[present]
            estimates = compare(*group, permutations, np.random.default_rng(seed))
            estimates["speaking_rate_ratio"] = cohort.speaking_rate_ratio(present)
        else:
            singles |= present & ~is_control
        rows += [(measure, visit, patients, controls, *estimate) for measure, estimate in estimates.items()]
    if singles.sum() < FEWEST_PATIENTS:
        own = speakers.filter(singles).select("recording_id", "visit", "score", "low", "high", "p").rows()
        rows += [
            (f"score of {recording_id}", visit, 1, controls, *estimate)
            for recording_id, visit, *estimate in own
        ]
    table = estimate_table(rows, ["measure", "visit"], ["n_patient", "n_control"], Estimate._fields)
    table = table.select("measure", "visit", *Estimate._fields, "n_patient", "n_control")
    if len(cohort.occasions()) == 1:
        return table
    # One measure's visits are a family of tests.
    families = table.with_row_index().partition_by("measure")
    return pl.concat(map(with_holm, families)).sort("index").drop("index")


def _by_unit(measured: Measured, column: str, units: Mapping[Any, Cases]) -> pl.DataFrame:
    """A row for each recording and each unit that it has read. Its units are one family of tests."""
    shape = len(units), len(Cases._fields), measured.cohort.members.height
    cases = Cases(*np.reshape(list(units.values()), shape).transpose(1, 2, 0))
    low, high = cases.control_range()
    numbers = {
        "value": np.exp(cases.excess),
        "z": cases.z,
        "control_low": low,
        "control_high": high,
        "p": cases.p,
        "p_adjusted": corrected_p(cases, measured.cohort.is_control),
    }
    names = pl.DataFrame({column: list(units)}, schema=None if units else {column: pl.String})
    table = measured.cohort.members.select("speaker_id", "recording_id").join(
        names, how="cross", maintain_order="left_right"
    )
    table = table.with_columns(**{name: values.ravel() for name, values in numbers.items()})
    return table.filter(pl.col("z").is_not_nan()).with_columns(flagged=pl.col("p_adjusted") < ALPHA)


def _profile(measured: Measured, kinds: Mapping[str, Mapping[str, Cases]]) -> pl.DataFrame:
    """How well each feature group and phone class alone tells the groups apart."""
    cohort, rows = measured.cohort, []
    for visit, present in cohort.occasions():
        for kind, units in kinds.items():
            for name, cases in units.items():
                patients, controls = (
                    cases.z[group & np.isfinite(cases.z)]
                    for group in (present & cohort.is_patient, cohort.is_control)
                )
                if len(patients) >= FEWEST_PATIENTS:
                    rows.append(
                        (kind, name, visit, len(patients), len(controls), *auc_estimate(patients, controls))
                    )
    counts = ["n_patient", "n_control"]
    return with_holm(estimate_table(rows, ["kind", "name", "visit"], counts, ["auc", "low", "high", "p"]))
