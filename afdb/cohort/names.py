"""Matching what a user typed with the corpus's own spellings."""

from collections.abc import Iterable

import polars as pl

from afdb.errors import AfdbError, did_you_mean, some


def column_named(rows: pl.DataFrame, name: str, option: str) -> str:
    """A column's own spelling."""
    known = {column.lower(): column for column in rows.columns}
    if name.lower() not in known:
        raise AfdbError(f"{option} {name}: no column has that name.{did_you_mean(name.lower(), known)}")
    return known[name.lower()]


def spelt_as(wanted: str, known: list[str], option: str) -> str:
    """One of the known values: the one that is spelt exactly so, or else in another letter case."""
    for value in sorted(known, key=lambda value: value != wanted):
        if value.casefold() == wanted.strip().casefold():
            return value
    raise AfdbError(f"{option} {wanted}: no selected recording has that. They have: {listed(known)}")


def listed(values: Iterable[str]) -> str:
    return some(values, shown=12) or "none"
