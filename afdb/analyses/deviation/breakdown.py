"""Each recording's deviation: overall, and by word, feature group and phone class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from afdb.analyses.deviation.cases import Cases, corrected_p, single_cases
from afdb.analyses.deviation.comparison import FEWEST_PATIENTS
from afdb.analyses.deviation.inputs import BinnedCohort
from afdb.analyses.summaries import estimate_table, with_holm
from afdb.statistics.intervals import ALPHA
from afdb.statistics.ranks import auc_estimate

# Nasality is near zero in healthy vowels, where its logarithm would make much of nothing.
_NASALITY_FLOOR = 0.01


def recording_tables(binned: BinnedCohort) -> dict[str, pl.DataFrame]:
    """`speakers`, and the same score for each word, feature group and phone class."""
    cohort, readings, bins = binned.cohort, binned.readings, binned.bins
    is_control, covariates = cohort.is_control, cohort.covariates
    weights, by_group = readings.weights(is_control), readings.distances(is_control, readings.pooling)
    overall = readings.distances(is_control, readings.overall)[:, :, 0]

    def cases(distances: np.ndarray, where: np.ndarray | slice = slice(None)) -> Cases:
        return single_cases(distances[:, where], weights[:, where], is_control, covariates)

    features = {group: cases(by_group[:, :, index]) for index, group in enumerate(binned.groups)}
    if binned.nasality is not None and (vowels := bins.oral_vowels()).any():
        features["nasality"] = cases(binned.nasality + _NASALITY_FLOOR, vowels)
    classes = {name: cases(overall, where) for name, where in bins.phone_classes().items()}
    words = _by_unit(
        binned, "position", {word: cases(overall, where) for word, where in bins.words().items()}
    )
    words = words.cast({"position": pl.Int32}).join(bins.axis.words, "position", maintain_order="left")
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
        "features": _by_unit(binned, "feature", features),
        "classes": _by_unit(binned, "phone_class", classes),
        "profile": _profile(binned, {"feature": features, "phone_class": classes}),
    }


def _by_unit(binned: BinnedCohort, column: str, units: Mapping[Any, Cases]) -> pl.DataFrame:
    """A row for each recording and each unit that it has read. Its units are one family of tests."""
    shape = len(units), len(Cases._fields), binned.cohort.members.height
    cases = Cases(*np.reshape(list(units.values()), shape).transpose(1, 2, 0))
    low, high = cases.control_range()
    numbers = {
        "value": np.exp(cases.excess),
        "z": cases.z,
        "control_low": low,
        "control_high": high,
        "p": cases.p,
        "p_adjusted": corrected_p(cases, binned.cohort.is_control),
    }
    names = pl.DataFrame({column: list(units)}, schema=None if units else {column: pl.String})
    table = binned.cohort.members.select("speaker_id", "recording_id").join(
        names, how="cross", maintain_order="left_right"
    )
    table = table.with_columns(**{name: values.ravel() for name, values in numbers.items()})
    return table.filter(pl.col("z").is_not_nan()).with_columns(flagged=pl.col("p_adjusted") < ALPHA)


def _profile(binned: BinnedCohort, kinds: Mapping[str, Mapping[str, Cases]]) -> pl.DataFrame:
    """How well each feature group and phone class alone tells the groups apart."""
    cohort, rows = binned.cohort, []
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
