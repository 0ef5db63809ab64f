"""Summing up a clip's frames or phones in a few named numbers. What is undefined is NaN, or absent."""

import math
from collections.abc import Sequence

import numpy as np

from afdb.analyses.measures.hearing import Hearing, Phones

Features = dict[str, float]


def mean_of(values: np.ndarray) -> float:
    return values.sum() / len(values) if len(values) else math.nan


def spread(name: str, values: np.ndarray) -> Features:
    if not len(values):
        return {}
    ordered, mean = np.sort(values), mean_of(values)
    quantiles = {f"{name}_q{share}": ordered[len(values) * share // 100] for share in (10, 50, 90)}
    return {f"{name}_mean": mean, f"{name}_sd": math.sqrt(mean_of(np.square(values - mean))), **quantiles}


def named(prefix: str, names: Sequence[object], values: np.ndarray) -> Features:
    return {f"{prefix}_{name}": value for name, value in zip(names, values.tolist(), strict=True)}


def by_phone(hearing: Hearing, forced: Phones, names: Sequence[str], values: np.ndarray) -> Features:
    """For each of the text's phones, the mean over its occurrences of `values`, (phones, names)."""
    columns = np.unique(forced.column)
    members = columns[:, None] == forced.column
    means = members @ values / members.sum(axis=1, keepdims=True)
    keys = (f"{hearing.phones[column]}_{name}" for column in columns for name in names)
    return dict(zip(keys, means.ravel().tolist(), strict=True))
