"""Summing up a clip's frames or phones in a few named numbers. What is undefined is NaN, or absent."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from afdb.measures.clips.posteriorgram import PhoneSpans, Posteriorgram

# A family of features, by their names within it.
Family = dict[str, float]


def mean_of(values: np.ndarray) -> float:
    return values.sum() / len(values) if len(values) else math.nan


def spread(name: str, values: np.ndarray) -> Family:
    if not len(values):
        return {}
    ordered, mean = np.sort(values), mean_of(values)
    deviations, quantiles = values - mean, (ordered[len(values) * share // 100] for share in (10, 50, 90))
    statistics = mean, math.sqrt(deviations @ deviations / len(values)), *quantiles
    return dict(zip(_keys(name, ("mean", "sd", "q10", "q50", "q90")), statistics, strict=True))


@cache
def _keys(prefix: str, names: tuple[object, ...]) -> list[str]:
    return [f"{prefix}_{name}" for name in names]


def named(prefix: str, names: Sequence[object], values: np.ndarray) -> Family:
    return dict(zip(_keys(prefix, tuple(names)), values.tolist(), strict=True))


def tabulated(statistics: dict[str, np.ndarray], names: Sequence[object]) -> Family:
    """Each statistic has a value for each of the `names`."""
    features: Family = {}
    for statistic, values in statistics.items():
        features |= named(statistic, names, values)
    return features


def _standard(tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean, deviation = tracks.mean(axis=0), tracks.std(axis=0) + 1e-4
    return mean, deviation, (tracks - mean) / deviation


def distribution(tracks: np.ndarray) -> dict[str, np.ndarray]:
    """Moments and quantiles of each column of (frames, tracks)."""
    ordered, (mean, deviation, standard) = np.sort(tracks, axis=0), _standard(tracks)
    quantiles = {f"q{share}": ordered[len(tracks) * share // 100] for share in (2, 25, 50, 75, 98)}
    skew = (standard * standard * standard).mean(axis=0)
    return {"mean": mean, "sd": np.log(deviation), "skew": skew, **quantiles}


def course(tracks: np.ndarray) -> dict[str, np.ndarray]:
    """How each column of (frames, tracks) runs in time, whatever its level. It needs six frames."""
    low, high = np.sort(tracks, axis=0)[[len(tracks) // 100, len(tracks) * 99 // 100]]
    time, (_, _, standard) = np.linspace(-1, 1, len(tracks)), _standard(tracks)
    return {
        **{
            f"above{share}": (tracks > low + share / 100 * (high - low)).mean(axis=0)
            for share in (25, 50, 75)
        },
        **{f"memory{lag}": (standard[lag:] * standard[:-lag]).mean(axis=0) for lag in (1, 5)},
        "rising": (tracks[1:] > tracks[:-1]).mean(axis=0),
        "trend": time @ tracks / len(tracks),
        "bow": (time**2 - np.mean(time**2)) @ tracks / len(tracks),
    }


def by_phone(heard: Posteriorgram, forced: PhoneSpans, names: Sequence[str], values: np.ndarray) -> Family:
    """For each of the text's phones, the mean over its occurrences of `values`, (phones, names)."""
    columns = np.unique(forced.column)
    members = columns[:, None] == forced.column
    means = members @ values / members.sum(axis=1, keepdims=True)
    return tabulated({heard.phones[column]: own for column, own in zip(columns, means, strict=True)}, names)
