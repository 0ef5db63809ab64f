"""Joint classification, section 4 of the paper: the clips of one voice cluster share a decision.

Voices are clustered without speaker ids. A cluster is one Gaussian, held as a matrix of `clip_voices`.
"""

import numpy as np

from afdb.analyses.intelligibility.clips import Clips
from afdb.analyses.intelligibility.folds import Blocks, Fits, Folds, HeldOut, Trial, unweighted_recall
from afdb.workers import parallel_map

# The mean numbers of clips in a cluster that are tried.
SIZES = (2, 3, 5, 8, 12, 20, 30)

# Agglomeration takes time and memory by the square of the clips, so more are clustered in random parts.
_MOST_CLIPS = 1000
_REFINEMENTS = 10
# Keeps the covariance of a very short clip invertible.
_RIDGE = 1e-4


class Joint:
    """Each block of speakers is clustered by itself, as the paper's sets are."""

    def __init__(self, clips: Clips, folds: Folds, base: Fits, usable: np.ndarray, seed: int) -> None:
        self._poor, self._folds, self._base, self._usable = clips.poor, folds, base, usable
        flat = clips.vectors("clip_voices", "moments")
        moments = flat.reshape(len(flat), round(flat.shape[1] ** 0.5), -1)
        blocks = [
            np.flatnonzero(usable & (folds.blocks == block)) for block in np.unique(folds.blocks[usable])
        ]
        found = parallel_map(lambda own: clusterings(moments[own], seed), blocks, description="Clustering")
        # A cluster is known by the row of one of its block's clips, so that no two blocks share a number.
        self._clusters = {size: np.arange(len(clips)) for size in SIZES}
        for own, by_size in zip(blocks, found, strict=True):
            for size, clusters in by_size.items():
                self._clusters[size][own] = own[clusters]

    def held_out(self, *, hard: bool) -> tuple[HeldOut, np.ndarray]:
        """By majority vote if `hard`, else by mean posterior; and each tested clip's cluster, or NaN."""
        chosen = {trial: self._best_clusters(trial, hard) for trial in self._folds.trials}

        def predict(trial: Trial, training: Blocks) -> np.ndarray:
            return smoothed(self._base[training], chosen[trial], hard)

        clusters = self._folds.held_out(lambda trial, _: np.where(self._usable, chosen[trial], np.nan))
        return self._folds.held_out(predict), clusters.scores

    def _best_clusters(self, trial: Trial, hard: bool) -> np.ndarray:
        """The paper gives no stopping rule, so the size of the clusters is chosen on the training blocks."""
        scores = self._folds.out_of_fold(self._base, trial)
        known = np.isfinite(scores)
        return max(
            self._clusters.values(),
            key=lambda own: round(
                unweighted_recall(self._poor[known], smoothed(scores, own, hard)[known]), 9
            ),
        )


def smoothed(scores: np.ndarray, clusters: np.ndarray, hard: bool) -> np.ndarray:
    """Each cluster's share of votes or mean score. In a tied cluster, each clip keeps its own score."""
    votes = scores > 0.5 if hard else np.nan_to_num(scores)
    shares = (np.bincount(clusters, votes) / np.maximum(np.bincount(clusters), 1))[clusters].round(9)
    return np.where((shares == 0.5) | np.isnan(scores), scores, shares)


def clusterings(moments: np.ndarray, seed: int) -> dict[int, np.ndarray]:
    """For each of `SIZES`, each clip's cluster, numbered from 0."""
    moments = moments + _RIDGE * moments[:, :1, :1] * np.diag(np.arange(moments.shape[1]) > 0)
    found = {size: np.zeros(len(moments), dtype=int) for size in SIZES}
    order = np.random.default_rng(seed).permutation(len(moments))
    for part in map(np.sort, np.array_split(order, -(-len(moments) // _MOST_CLIPS))):
        merges = agglomerate(moments[part])
        for size, clusters in found.items():
            # Two clusters at least: one would give every clip the same answer.
            cut = cut_at(merges, max(round(len(part) / size), 2))
            clusters[part] = part[refine(moments[part], cut)]
    return {size: np.unique(clusters, return_inverse=True)[1] for size, clusters in found.items()}


def _cost(moments: np.ndarray) -> np.ndarray:
    """The negative log likelihood of a cluster's frames under its own Gaussian, but for a constant."""
    frames = moments[..., 0, 0]
    # With its row of ones, the matrix of mean products has the determinant of the covariance.
    return frames / 2 * (np.linalg.slogdet(moments)[1] - moments.shape[-1] * np.log(frames))


def agglomerate(moments: np.ndarray) -> list[tuple[int, int]]:
    """Merges in order, as (kept, absorbed): always the pair with the least generalised likelihood ratio."""
    moments, costs, count = moments.copy(), _cost(moments), len(moments)
    distances, active = np.full((count, count), np.inf), np.ones(count, dtype=bool)

    def update(row: int, others: np.ndarray) -> None:
        ratios = _cost(moments[row] + moments[others]) - costs[row] - costs[others]
        distances[row, others] = distances[others, row] = ratios

    for row in range(count):
        update(row, np.arange(row))
    merges = []
    for _ in range(count - 1):
        kept, absorbed = divmod(int(distances.argmin()), count)
        merges.append((kept, absorbed))
        moments[kept] += moments[absorbed]
        costs[kept], active[absorbed] = _cost(moments[kept]), False
        distances[absorbed] = distances[:, absorbed] = np.inf
        update(kept, np.flatnonzero(active & (np.arange(count) != kept)))
    return merges


def cut_at(merges: list[tuple[int, int]], count: int) -> np.ndarray:
    clusters = np.arange(len(merges) + 1)
    for kept, absorbed in merges[: max(len(clusters) - count, 0)]:
        clusters[clusters == absorbed] = kept
    return clusters


def refine(moments: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """K-means: move each clip to the cluster whose Gaussian fits its frames best, until none moves."""
    flat = moments.reshape(len(moments), -1)
    for _ in range(_REFINEMENTS):
        names = np.unique(clusters)
        totals = ((names[:, None] == clusters) @ flat).reshape(-1, *moments.shape[1:])
        means = totals / totals[:, :1, :1]
        costs = (
            flat @ np.linalg.inv(means).reshape(len(names), -1).T + flat[:, :1] * np.linalg.slogdet(means)[1]
        )
        moved = names[costs.argmin(axis=1)]
        if (moved == clusters).all():
            break
        clusters = moved
    return clusters
