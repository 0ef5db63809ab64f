"""Result tables of estimates, and those that every analysis gives about its cohort."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from afdb.cohort.members import Cohort
from afdb.statistics.intervals import Estimate, difference, finite, mean, ratio
from afdb.statistics.ranks import spearman
from afdb.statistics.testing import holm


def estimate_table(
    rows: Iterable[Sequence[Any]], keys: Sequence[str], counts: Sequence[str], numbers: Sequence[str]
) -> pl.DataFrame:
    """Rows of text keys, then counts, then numbers. A number that is NaN becomes null."""
    schema = {**dict.fromkeys(keys, pl.String), **dict.fromkeys(counts, pl.Int64)}
    table = pl.DataFrame(list(rows), {**schema, **dict.fromkeys(numbers, pl.Float64)}, orient="row")
    return table.fill_nan(None)


def with_holm(table: pl.DataFrame, within: str | None = None) -> pl.DataFrame:
    """Add `p_adjusted`. The whole table is one family, or the rows that are equal in the column `within`."""
    p, adjusted = table["p"].to_numpy(), np.full(table.height, np.nan)
    families = np.zeros(table.height) if within is None else table[within].rank("dense").to_numpy()
    for family in np.unique(families):
        adjusted[families == family] = holm(p[families == family])
    return table.with_columns(p_adjusted=pl.Series(adjusted, nan_to_null=True))


def corrected(tables: Mapping[str, pl.DataFrame], *names: str) -> dict[str, pl.DataFrame]:
    """Those of the named tables that there are, each as one family of tests."""
    return {name: with_holm(tables[name]) for name in names if name in tables}


def cohort_tables(cohort: Cohort, scores: Mapping[str, ArrayLike]) -> dict[str, pl.DataFrame]:
    """`exclusions`, `speaking_rate` and, with `--scale`, `correlations` of the members' named scores."""
    tables = {"exclusions": cohort.exclusions, "speaking_rate": _paces(cohort)}
    if cohort.scale is not None:
        tables["correlations"] = _correlations(cohort, cohort.scale, scores)
    return tables


def speaking_rate_ratio(cohort: Cohort) -> Estimate:
    rates = cohort.paces["speaking_rate"].to_numpy()
    return ratio(rates[cohort.is_patient], rates[cohort.is_control])


def _paces(cohort: Cohort) -> pl.DataFrame:
    rows = []
    for visit, present in cohort.occasions():
        groups = present & cohort.is_patient, cohort.is_control
        for pace in cohort.paces:
            first, second = (finite(pace.to_numpy()[group]) for group in groups)
            if len(first) + len(second):
                sizes, means = (len(first), len(second)), (mean(first).value, mean(second).value)
                rows.append((pace.name, visit, *sizes, *means, *difference(first, second)))
    numbers = ["patient", "control", "difference", "low", "high", "p"]
    return estimate_table(rows, ["measure", "visit"], ["n_patient", "n_control"], numbers)


def _correlations(cohort: Cohort, scale: pl.Series, scores: Mapping[str, ArrayLike]) -> pl.DataFrame:
    rows = []
    for visit, present in cohort.occasions():
        for name, given in scores.items():
            values = np.asarray(given, dtype=float)
            # Over both groups, a correlation may only repeat that they differ.
            both = {"all": present} if np.isfinite(values[cohort.is_control]).any() else {}
            for group, which in {cohort.groups[0]: present & cohort.is_patient, **both}.items():
                count, estimate = spearman(values[which], scale.to_numpy()[which])
                rows.append((name, scale.name, visit, group, count, *estimate))
    keys = ["measure", "scale", "visit", "among"]
    return with_holm(estimate_table(rows, keys, ["n"], ["rho", "low", "high", "p"]))
