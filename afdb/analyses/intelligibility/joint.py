"""Joint classification: the clips of one voice cluster share a decision."""

import numpy as np

from afdb.analyses.intelligibility.clips import Clips
from afdb.analyses.intelligibility.clustering import SIZES, clusterings
from afdb.analyses.intelligibility.folds import Blocks, Fits, Outcome, Plan, Trial, unweighted_recall
from afdb.workers import parallel_map


class Joint:
    """Each block of speakers is clustered by itself, as the paper's sets are."""

    def __init__(self, clips: Clips, plan: Plan, base: Fits, usable: np.ndarray, seed: int) -> None:
        self._poor, self._plan, self._base, self._usable = clips.poor, plan, base, usable
        flat = clips.vectors("clip_voices", "moments")
        moments = flat.reshape(len(flat), round(flat.shape[1] ** 0.5), -1)
        blocks = [np.flatnonzero(usable & (plan.blocks == block)) for block in np.unique(plan.blocks[usable])]
        found = parallel_map(lambda own: clusterings(moments[own], seed), blocks, description="Clustering")
        # A cluster is known by the row of one of its block's clips, so that no two blocks share a number.
        self._clusters = {size: np.arange(len(clips)) for size in SIZES}
        for own, by_size in zip(blocks, found, strict=True):
            for size, clusters in by_size.items():
                self._clusters[size][own] = own[clusters]

    def outcome(self, *, hard: bool) -> tuple[Outcome, np.ndarray]:
        """By majority vote if `hard`, else by mean posterior; and each tested clip's cluster, or NaN."""
        chosen = {trial: self._best_clusters(trial, hard) for trial in self._plan.trials}

        def predict(trial: Trial, training: Blocks) -> np.ndarray:
            return smoothed(self._base[training], chosen[trial], hard)

        clusters = self._plan.outcome(lambda trial, _: np.where(self._usable, chosen[trial], np.nan))
        return self._plan.outcome(predict), clusters.scores

    def _best_clusters(self, trial: Trial, hard: bool) -> np.ndarray:
        """The paper gives no stopping rule, so the size of the clusters is chosen on the training blocks."""
        scores = self._plan.out_of_fold(self._base, trial)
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
