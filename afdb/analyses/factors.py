"""Tumour factors, whose levels are each compared with the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from afdb.cohort.members import Cohort
from afdb.cohort.names import column_named
from afdb.errors import AfdbError
from afdb.statistics.testing import holm

FACTORS = ("advanced", "location", "site")
FACTORS_HELP = "The columns whose levels are compared."
FEWEST_A_SIDE = 3
_MOST_LEVELS = 50


@dataclass(frozen=True)
class Level:
    """`inside` and `rest` mark patients; those whose value is unknown are in neither.

    The second of two levels is a `mirror`: it is the same comparison as the first. A level cannot be
    tested if it has a `confounder`: covariates that follow it.
    """

    factor: str
    name: str
    inside: np.ndarray
    rest: np.ndarray
    mirror: bool
    confounder: str | None

    def testable(self, among: np.ndarray | bool = True) -> bool:
        fewest = min((self.inside & among).sum(), (self.rest & among).sum())
        return bool(fewest >= FEWEST_A_SIDE) and self.confounder is None


def levels_of(patients: Cohort, factors: Sequence[str]) -> list[Level]:
    levels = []
    for factor in dict.fromkeys(column_named(patients.members, name, "--factors") for name in factors):
        column = patients.members[factor]
        names = column.drop_nulls().unique().sort(descending=column.dtype == pl.Boolean).cast(pl.String)
        if len(names) > _MOST_LEVELS:
            raise AfdbError(
                f"--factors {factor}: it has {len(names)} values, and a factor at most {_MOST_LEVELS}"
            )
        for index, name in enumerate(names):
            inside = column.cast(pl.String).eq_missing(name).to_numpy()
            rest = column.is_not_null().to_numpy() & ~inside
            mirror = len(names) == 2 and index == 1
            levels.append(Level(factor, name, inside, rest, mirror, patients.confounder(inside, rest)))
    return levels


def confounder_notes(levels: Sequence[Level]) -> list[str]:
    notes = (
        f"{level.factor} {level.name} is not tested: --adjust {level.confounder} follows it, so their "
        "effects cannot be told apart."
        for level in levels
        if level.confounder
    )
    return list(dict.fromkeys(notes))


def mirrors(levels: Sequence[Level]) -> pl.Series:
    return pl.Series("mirror", [level.mirror for level in levels], pl.Boolean)


def holm_over_levels(p_values: pl.Series, mirror: pl.Series) -> pl.Series:
    """Holm's correction, in which a mirror takes the result of the row above it, and does not count."""
    mirrors = np.flatnonzero(mirror.to_numpy())
    p = p_values.to_numpy().copy()
    p[mirrors] = np.nan
    adjusted = holm(p)
    adjusted[mirrors] = adjusted[mirrors - 1]
    return pl.Series(adjusted, nan_to_null=True)


def corrected_levels(table: pl.DataFrame) -> pl.DataFrame:
    """A table of levels with `p_adjusted` in place of its column `mirror`."""
    return table.with_columns(p_adjusted=holm_over_levels(table["p"], table["mirror"])).drop("mirror")
