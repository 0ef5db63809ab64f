"""Tumour factors, whose levels are each compared with the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from afdb.cohort.candidates import column_named
from afdb.errors import AfdbError
from afdb.statistics.testing import holm

FEWEST_A_SIDE = 3
_MOST_LEVELS = 50


@dataclass(frozen=True)
class Level:
    """`inside` and `rest` mark patients; those whose value is unknown are in neither.

    The second of two levels is a `mirror`: it is the same comparison as the first.
    """

    factor: str
    name: str
    inside: np.ndarray
    rest: np.ndarray
    mirror: bool

    def testable(self, among: np.ndarray | bool = True) -> bool:
        return bool(min((self.inside & among).sum(), (self.rest & among).sum()) >= FEWEST_A_SIDE)


def levels_of(patients: pl.DataFrame, factors: Sequence[str]) -> list[Level]:
    levels = []
    for factor in dict.fromkeys(column_named(patients, name, "--factors") for name in factors):
        column = patients[factor]
        names = column.drop_nulls().unique().sort(descending=column.dtype == pl.Boolean).cast(pl.String)
        if len(names) > _MOST_LEVELS:
            raise AfdbError(
                f"--factors {factor}: it has {len(names)} values, and a factor at most {_MOST_LEVELS}"
            )
        for index, name in enumerate(names):
            inside = column.cast(pl.String).eq_missing(name).to_numpy()
            rest = column.is_not_null().to_numpy() & ~inside
            levels.append(Level(factor, name, inside, rest, mirror=len(names) == 2 and index == 1))
    return levels


def holm_over_levels(p_values: pl.Series, levels: Sequence[Level]) -> pl.Series:
    """Holm's correction, in which a two-level factor counts once."""
    mirrors = np.flatnonzero([level.mirror for level in levels])
    p = p_values.to_numpy().copy()
    p[mirrors] = np.nan
    adjusted = holm(p)
    adjusted[mirrors] = adjusted[mirrors - 1]
    return pl.Series(adjusted, nan_to_null=True)
