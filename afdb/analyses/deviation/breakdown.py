"""Each recording's deviation: overall, and by word, feature group and phone class."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from afdb.analyses.deviation.cases import Cases, corrected_p, norm_of, single_cases
from afdb.analyses.deviation.comparison import FEWEST_PATIENTS
from afdb.analyses.deviation.inputs import BinnedCohort
from afdb.analyses.summaries import estimate_table, with_holm
from afdb.cohort.members import Cohort
from afdb.statistics.intervals import ALPHA, jackknife_variance
from afdb.statistics.ranks import auc, auc_estimate

_JACKKNIFE_SETS = 10


def recording_tables(binned: BinnedCohort, *, profile: bool = True) -> dict[str, pl.DataFrame]:
    """`speakers`, the same score for each word, feature group and phone class, and the groups' `profile`."""
    cohort, readings, bins = binned.cohort, binned.readings, binned.bins
    in_norm, overall = norm_of(readings, cohort.is_control)
    cases = partial(_cases_at, readings.weights(in_norm), in_norm, cohort.covariates)
    parts = _parts(binned, in_norm, overall)
    features, classes = parts["feature"], parts["phone_class"]
    words = _by_unit(
        cohort, in_norm, "position", {word: cases(overall, where) for word, where in bins.words().items()}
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
        in_norm=cohort.is_control,
        outlying=cohort.is_control & ~in_norm,
    )
    return {
        "speakers": speakers.fill_nan(None).select(pl.exclude("speaking_rate"), "speaking_rate"),
        "words": words.select(
            "speaker_id", "recording_id", "position", "word", "z", "p", "p_adjusted", "flagged"
        ),
        "features": _by_unit(cohort, in_norm, "feature", features),
        "classes": _by_unit(cohort, in_norm, "phone_class", classes),
    } | ({"profile": _profile(binned, in_norm, parts)} if profile else {})


def _cases_at(
    weights: np.ndarray,
    in_norm: np.ndarray,
    covariates: np.ndarray,
    distances: np.ndarray,
    where: np.ndarray | slice = slice(None),
) -> Cases:
    return single_cases(distances[:, where], weights[:, where], in_norm, covariates)


def _parts(binned: BinnedCohort, in_norm: np.ndarray, overall: np.ndarray) -> dict[str, dict[str, Cases]]:
    """The cases of each `feature` group, and of each `phone_class` in the `overall` distances."""
    cases = partial(_cases_at, binned.readings.weights(in_norm), in_norm, binned.cohort.covariates)
    features = {group: cases(binned.of_group(group).distances(in_norm)) for group in binned.groups}
    if binned.nasality is not None and (vowels := binned.bins.oral_vowels()).any():
        features["nasality"] = cases(binned.nasality, vowels)
    classes = {name: cases(overall, where) for name, where in binned.bins.phone_classes().items()}
    return {"feature": features, "phone_class": classes}


def _by_unit(cohort: Cohort, in_norm: np.ndarray, column: str, units: Mapping[Any, Cases]) -> pl.DataFrame:
    """A row for each recording and each unit that it has read. Its units are one family of tests."""
    shape = len(units), len(Cases._fields), cohort.members.height
    cases = Cases(*np.reshape(list(units.values()), shape).transpose(1, 2, 0))
    low, high = cases.control_range()
    numbers = {
        "value": np.exp(cases.excess),
        "z": cases.z,
        "control_low": low,
        "control_high": high,
        "p": cases.p,
        "p_adjusted": corrected_p(cases, in_norm),
    }
    names = pl.DataFrame({column: list(units)}, schema=None if units else {column: pl.String})
    table = cohort.members.select("speaker_id", "recording_id").join(
        names, how="cross", maintain_order="left_right"
    )
    table = table.with_columns(**{name: values.ravel() for name, values in numbers.items()})
    return table.filter(pl.col("z").is_not_nan()).with_columns(flagged=pl.col("p_adjusted") < ALPHA)


def _refits(binned: BinnedCohort, in_norm: np.ndarray) -> list[dict[str, dict[str, Cases]]]:
    """The `_parts` without each set of the norm's controls in turn."""
    turn = in_norm.cumsum() % _JACKKNIFE_SETS
    norms = (in_norm & (turn != left_out) for left_out in np.unique(turn[in_norm]))
    return [_parts(binned, kept, binned.readings.distances(kept)) for kept in norms]


def _profile(binned: BinnedCohort, in_norm: np.ndarray, parts: dict[str, dict[str, Cases]]) -> pl.DataFrame:
    """How well each feature group and phone class alone tells the groups apart.

    All scores rest on one norm, so the intervals also hold its error, from a jackknife over sets of controls.
    """
    cohort, rows = binned.cohort, []
    # One or two new patients get no profile, and so need no refits.
    refits = cache(partial(_refits, binned, in_norm))
    for visit, present in cohort.occasions():
        for kind, units in parts.items():
            for name, cases in units.items():
                groups = [
                    own & np.isfinite(cases.z) for own in (present & cohort.is_patient, cohort.is_control)
                ]
                patients, controls = (cases.z[group] for group in groups)
                if len(patients) >= FEWEST_PATIENTS:
                    scores = np.array([refit[kind][name].z for refit in refits()])
                    aucs = [
                        auc(own[groups[0]], own[groups[1]])
                        for own in np.where(np.isnan(scores), cases.z, scores)
                    ]
                    estimate = auc_estimate(patients, controls, jackknife_variance([aucs])[0])
                    rows.append((kind, name, visit, len(patients), len(controls), *estimate))
    counts = ["n_patient", "n_control"]
    return with_holm(estimate_table(rows, ["kind", "name", "visit"], counts, ["auc", "low", "high", "p"]))
