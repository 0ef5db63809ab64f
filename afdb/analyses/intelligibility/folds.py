"""Dividing speakers between training and testing, and collecting the held-out scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from afdb.workers import parallel_map

HELD_OUT = "held_out"

Blocks = frozenset[int]
# From the clips to train on and to test, the test clips' scores. Above 0.5 is the poor class.
Classifier = Callable[[np.ndarray, np.ndarray], np.ndarray]
# For each set of training blocks, the scores of all other clips; NaN for the rest.
Fits = dict[Blocks, np.ndarray]


class Trial(NamedTuple):
    train: Blocks
    test: int


class HeldOut(NamedTuple):
    """Each clip's held-out score, or NaN; under cross-validation also its scores without each other fold."""

    scores: np.ndarray
    refits: list[np.ndarray]


@dataclass(frozen=True)
class Folds:
    """`blocks` has each clip's block of speakers. `sets` has the blocks that are reported under each name."""

    blocks: np.ndarray
    trials: list[Trial]
    sets: dict[str, list[int]]

    @classmethod
    def cross_validated(cls, speakers: np.ndarray, poor: np.ndarray, count: int, seed: int) -> "Folds":
        blocks = deal_folds(speakers, poor, count, seed)
        every = frozenset(blocks.tolist())
        return cls(
            blocks, [Trial(every - {block}, block) for block in sorted(every)], {HELD_OUT: sorted(every)}
        )

    @classmethod
    def split(
        cls, speakers: np.ndarray, poor: np.ndarray, sets: np.ndarray, count: int, seed: int
    ) -> "Folds":
        """The set `dev` is tested after training on `train`, and `test` after training on both."""
        blocks, training = np.zeros(len(sets), dtype=int), sets == "train"
        blocks[training] = deal_folds(speakers[training], poor[training], count, seed)
        known, trials, reported = frozenset(blocks[training].tolist()), [], {}
        for block, name in enumerate(("dev", "test"), count):
            if (sets == name).any():
                blocks[sets == name] = block
                trials.append(Trial(known, block))
                reported[name] = [block]
                known |= {block}
        return cls(blocks, trials, reported)

    def within(self, blocks: Blocks | list[int]) -> np.ndarray:
        return np.isin(self.blocks, list(blocks))

    def fit(self, classify: Classifier, usable: np.ndarray, *, nested: bool, name: str) -> Fits:
        """Train for each trial and, if `nested` or cross-validated, again without each of its blocks."""
        trainings = [trial.train for trial in self.trials]
        if nested or HELD_OUT in self.sets:
            trainings += [trial.train - {block} for trial in self.trials for block in sorted(trial.train)]
        trainings = list(dict.fromkeys(trainings))

        def scores_of(training: Blocks) -> np.ndarray:
            inside = self.within(training)
            test = np.flatnonzero(usable & ~inside)
            found = classify(np.flatnonzero(usable & inside), test) if len(test) else np.empty(0)
            scores = np.full((len(inside), *found.shape[1:]), np.nan)
            scores[test] = found
            return scores

        return dict(zip(trainings, parallel_map(scores_of, trainings, description=name), strict=True))

    def out_of_fold(self, fits: Fits, trial: Trial) -> np.ndarray:
        """A trial's training clips' scores, from fits that saw neither their block nor the tested one."""
        scores = np.full_like(fits[trial.train], np.nan)
        for block in trial.train:
            scores[self.blocks == block] = fits[trial.train - {block}][self.blocks == block]
        return scores

    def held_out(self, predict: Callable[[Trial, Blocks], np.ndarray]) -> HeldOut:
        """`predict` gives scores for all clips, of which those of the trial's test block are used."""

        def collect(without: int | None) -> np.ndarray:
            parts = [(t.test, predict(t, t.train - {without})) for t in self.trials if t.test != without]
            scores = np.full_like(parts[0][1], np.nan)
            for block, part in parts:
                scores[self.blocks == block] = part[self.blocks == block]
            return scores

        return HeldOut(collect(None), [collect(block) for block in self.sets.get(HELD_OUT, [])])


def deal_folds(speakers: np.ndarray, poor: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each clip's fold. A speaker's clips stay together, and each fold gets its share of both classes."""
    random = np.random.default_rng(seed)
    _, own = np.unique(speakers, return_inverse=True)
    share = np.bincount(own, poor) / np.bincount(own)
    order = np.lexsort((random.random(len(share)), share))
    folds = np.empty(len(share), dtype=int)
    # Dealt round in order, any few neighbours in the ranking land in different folds.
    folds[order] = random.permutation(count)[np.arange(len(share)) % count]
    return folds[own]


def unweighted_recall(poor: np.ndarray, scores: np.ndarray) -> float:
    """The mean of the two classes' recalls, from 0 to 1; of one class's, if the other is absent."""
    return float(class_weights(poor) @ ((scores > 0.5) == poor))


def class_weights(poor: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 and give both classes the same total."""
    weights = 1 / np.bincount(poor, minlength=2)[poor.astype(int)]
    return weights / weights.sum()
