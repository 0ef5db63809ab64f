"""Nearest neighbours among other speakers, and choosing features for them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from afdb.analyses.intelligibility.folds import class_weights, unweighted_recall

K = 10

_CELLS = 2_000_000
# Selection is brute force, so it tries only the likeliest features, on a sample of the training clips.
_CANDIDATES, _MOST_QUERIES, _MOST_REFERENCES = 30, 400, 1500


class Points(NamedTuple):
    values: np.ndarray
    speakers: np.ndarray


def poor_share(known: Points, poor: np.ndarray, asked: Points, k: int = K) -> np.ndarray:
    """The poor class's share among each asked point's `k` nearest, with the classes weighted equally."""
    return np.concatenate([_votes(distances, poor, k) for distances in _distances(known, asked)])


def _distances(known: Points, asked: Points) -> Iterator[np.ndarray]:
    """Squared distances for a few asked points at a time; infinite within a speaker."""
    size = max(_CELLS // len(known.values), 1)
    for first in range(0, len(asked.values), size):
        values, speakers = (each[first : first + size] for each in asked)
        distances = np.square(known.values).sum(axis=1) - 2 * values @ known.values.T
        distances[speakers[:, None] == known.speakers] = np.inf
        yield distances


def _votes(distances: np.ndarray, poor: np.ndarray, k: int) -> np.ndarray:
    # With more neighbours than half the points, everyone would get the same votes.
    last = max(min(k, len(poor) // 2), 1) - 1
    reach = np.minimum(np.partition(distances, last, axis=1)[:, last], np.finfo(np.float32).max)
    weights = class_weights(poor).astype(np.float32)
    against, total = ((distances <= reach[:, None]) @ np.column_stack([weights * poor, weights])).T
    # Rounding keeps a tie a tie, whatever the order of the sums.
    return np.where(total > 0, against / np.maximum(total, 1e-30), 0.5).round(5)


def forward_selection(
    train: Points, poor: np.ndarray, base: np.ndarray, *, most: int, stop_early: bool, seed: int
) -> list[int]:
    """Columns that, added one by one to `base`, best classify the training clips by other speakers' clips."""
    separation = np.abs((class_weights(poor) * np.where(poor, 1, -1)).astype(np.float32) @ train.values)
    candidates = np.argsort(-separation.round(5), kind="stable")[:_CANDIDATES].tolist()
    known, asked = (_sample(poor, size, seed) for size in (_MOST_REFERENCES, _MOST_QUERIES))
    points = (Points(base[rows], train.speakers[rows]) for rows in (known, asked))
    distances = np.vstack(list(_distances(*points)))

    def with_column(column: int) -> np.ndarray:
        return distances + np.square(train.values[asked, column, None] - train.values[known, column])

    chosen: list[int] = []
    best = 0.0
    while candidates and len(chosen) < most:
        recalls = [unweighted_recall(poor[asked], _votes(with_column(c), poor[known], K)) for c in candidates]
        if stop_early and max(recalls) <= best + 1e-9:
            break
        best = max(recalls)
        chosen.append(candidates.pop(int(np.argmax(np.round(recalls, 9)))))
        distances = with_column(chosen[-1])
    return chosen


def best_k(train: Points, poor: np.ndarray, choices: tuple[int, ...], seed: int) -> int:
    asked = _sample(poor, _MOST_QUERIES, seed)
    distances = np.vstack(list(_distances(train, Points(train.values[asked], train.speakers[asked]))))
    return max(choices, key=lambda k: round(unweighted_recall(poor[asked], _votes(distances, poor, k)), 9))


def _sample(poor: np.ndarray, size: int, seed: int) -> np.ndarray:
    """At most `size` rows, with up to half of them from the smaller class."""
    order = np.random.default_rng(seed).permutation(len(poor))
    smaller, larger = sorted((order[poor[order]], order[~poor[order]]), key=len)
    return np.r_[smaller[: size // 2], larger][:size]
