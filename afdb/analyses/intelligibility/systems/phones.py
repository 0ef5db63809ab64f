"""The subsystems that compare each phone with the training speakers': `mlpp` and `articulation`."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy import sparse

from afdb.analyses.intelligibility.clips import Clips, matrix
from afdb.analyses.intelligibility.folds import Classifier, unweighted_recall
from afdb.analyses.intelligibility.scaling import by_sentence, discriminant, standardised
from afdb.articulation.phones import feature_table
from afdb.measures.clips.phone_families import GROUP_STARTS, MANNERS

_EPSILONS, _CAPS = (0.01, 0.1), (1.0, 3.0, 10.0)
_SCORE_EPSILON = 0.1
_LEAST_EXAMPLES = 3
_PHONES_AT_ONCE = 20_000

# From the phones' distances from the mean, and the standard deviation there, a few values a phone.
_Summary = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups)))
    return members @ values


class _Phones:
    def __init__(self, clips: Clips, column: str) -> None:
        self.clips, self.values = clips, matrix(clips.phones[column])
        self.clip = clips.phones["clip"].to_numpy().astype(np.int64)

    def deviations(
        self, reference: np.ndarray, scored: np.ndarray, same_text: bool, summarise: _Summary
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `scored` clips' phones, and a summary of how far each lies from the `reference` clips'.

        A phone is compared with the same place in the text, or else the same phone anywhere, and never
        with its own speaker's. One with too few examples is left out.
        """
        rows = self.clips.phones_of(scored)
        slots = self.clips.phones["slot" if same_text else "kind"].to_numpy()[rows]
        # Whole slots, a limited number of phones at a time.
        parts = (np.bincount(slots).cumsum() // _PHONES_AT_ONCE)[slots]
        found = [
            self._compared(rows[parts == part], slots[parts == part], reference, summarise)
            for part in np.unique(parts)
        ]
        return np.concatenate([rows for rows, _ in found]), np.vstack([values for _, values in found])

    def _compared(
        self, rows: np.ndarray, slots: np.ndarray, reference: np.ndarray, summarise: _Summary
    ) -> tuple[np.ndarray, np.ndarray]:
        speakers = self.clips.speakers[self.clip[rows]]
        cells, own = np.unique(slots * len(self.clips) + speakers, return_inverse=True)
        values, known = self.values[rows] / np.float32(255), np.isin(self.clip[rows], reference)
        moments = np.column_stack([np.ones(known.sum(), dtype=np.float32), values[known], values[known] ** 2])
        per_cell, cell_slots = _sums(own[known], moments, len(cells)), cells // len(self.clips)
        others = _sums(cell_slots, per_cell, slots.max() + 1)[cell_slots] - per_cell
        mean, square = np.hsplit((others[:, 1:] / np.maximum(others[:, :1], 1)).astype(np.float32), 2)
        usable = others[own, 0] >= _LEAST_EXAMPLES
        deviation = np.sqrt(np.maximum(square - mean**2, 0))
        return rows[usable], summarise(np.abs(values[usable] - mean[own[usable]]), deviation[own[usable]])

    def clip_means(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(clips, columns); NaN for a clip without any of these phones."""
        counts = np.bincount(self.clip[rows], minlength=len(self.clips))[:, None]
        sums = _sums(self.clip[rows], values, len(self.clips))
        return (sums / np.where(counts, counts, np.nan)).astype(np.float32)


def mlpp(clips: Clips) -> Classifier:
    """Multiple-language phone probabilities: the sum of min(|p - mean| / (sd + epsilon), cap), then LDA."""
    phones = _Phones(clips, "posteriors")

    def sums(distance: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        scores = (distance / (deviation + epsilon) for epsilon in _EPSILONS)
        return np.column_stack([np.minimum(own, cap).sum(axis=1) for own in scores for cap in _CAPS])

    def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
        values = phones.clip_means(*phones.deviations(train, np.r_[train, test], same_text, sums))
        known, asked = standardised(clips, values, train, test, for_text=not same_text)
        poor = clips.poor[train]
        best = np.argmax(
            [round(unweighted_recall(poor, discriminant(each, poor, each)), 9) for each in known.T]
        )
        return discriminant(known[:, best], poor, asked[:, best])

    return by_sentence(clips, classify)


def articulation(clips: Clips) -> Classifier:
    """Distance of the 28 features from the good speakers', and their precision, by group and by manner."""
    from sklearn.linear_model import LogisticRegression

    phones = _Phones(clips, "scores")
    manners = clips.phones["manner"].cast(pl.Enum(MANNERS)).to_physical().to_numpy()

    def by_group(distance: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        return np.add.reduceat(distance / (deviation + _SCORE_EPSILON), GROUP_STARTS, axis=1)

    def per_clip(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        classes = [manners[rows] == at for at in range(len(MANNERS))]
        by_manner = [phones.clip_means(rows[own], groups[own].mean(axis=1, keepdims=True)) for own in classes]
        return np.hstack([phones.clip_means(rows, groups), *by_manner])

    table = feature_table(tuple(clips.phones["label"].unique().sort())).astype(np.uint8)
    hits = np.add.reduceat(
        table[clips.phones["kind"].to_numpy()] * phones.values, GROUP_STARTS, axis=1, dtype=np.float32
    )
    precision = per_clip(np.arange(len(hits)), hits)

    def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
        poor = clips.poor[train]
        distances = per_clip(*phones.deviations(train[~poor], np.r_[train, test], same_text, by_group))
        values = np.hstack([distances, precision])
        known, asked = standardised(clips, values, train, test, for_text=not same_text)
        model = LogisticRegression(C=0.1, class_weight="balanced", solver="newton-cholesky")
        return model.fit(known.astype(float), poor).predict_proba(asked.astype(float))[:, 1]

    return by_sentence(clips, classify)
