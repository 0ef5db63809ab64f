"""The challenge's two baselines on the ComParE functionals, and length alone."""

from threading import Lock

import numpy as np
from scipy.special import expit

from afdb.analyses.intelligibility.clips import Clips
from afdb.analyses.intelligibility.folds import Classifier, deal_folds, unweighted_recall
from afdb.analyses.intelligibility.scaling import by_sentence, discriminant, standardised
from afdb.recordings.speech import set_aside
from afdb.workers import core_count

_COMPLEXITIES = (1e-5, 1e-4, 1e-3, 1e-2)
_INNER_FOLDS = 3
_TREES = 100


def svm(clips: Clips, functionals: np.ndarray, seed: int) -> Classifier:
    """Linear, with equal class weights. Its complexity is chosen on folds of the training speakers."""
    from sklearn.svm import SVC

    def margins(kernel: np.ndarray, poor: np.ndarray, across: np.ndarray, complexity: float) -> np.ndarray:
        if poor.all() or not poor.any():
            return np.zeros(len(across))
        model = SVC(C=complexity, kernel="precomputed", class_weight="balanced")
        return model.fit(kernel, poor).decision_function(across)

    def classify(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        known, asked = standardised(clips, functionals, train, test)
        kernel, poor = (known @ known.T).astype(float), clips.poor[train]
        inner = deal_folds(clips.speakers[train], poor, _INNER_FOLDS, seed)

        def inner_recall(complexity: float) -> float:
            scores = np.empty(len(train))
            for held in (inner == fold for fold in np.unique(inner)):
                scores[held] = margins(
                    kernel[~held][:, ~held], poor[~held], kernel[held][:, ~held], complexity
                )
            return round(unweighted_recall(poor, expit(scores)), 9)

        return expit(margins(kernel, poor, asked @ known.T, max(_COMPLEXITIES, key=inner_recall)))

    return classify


def forest(clips: Clips, functionals: np.ndarray, seed: int) -> Classifier:
    from sklearn.ensemble import RandomForestClassifier

    growing = Lock()

    def classify(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        known, asked = standardised(clips, functionals, train, test)
        poor = clips.poor[train]
        # Each tree sees a balanced sample: on a larger one it would favour the larger class.
        size = 2 * int(min(poor.sum(), (~poor).sum()))
        model = RandomForestClassifier(
            _TREES, class_weight="balanced", max_samples=size, random_state=seed, n_jobs=core_count()
        )
        # Each forest swaps Python's warning filters, which two at once would do wrongly.
        with growing:
            return model.fit(known, poor).predict_proba(asked)[:, 1].round(9)

    return classify


def duration(clips: Clips) -> Classifier:
    """The recording's length without what is set aside; for a sentence, from its first speech to its last."""
    asides = set_aside(clips.snapshot, clips.rows["recording_id"])
    whole = np.log(
        [
            end - asides[name].seconds_before(end)
            for name, end in clips.rows["recording_id", "duration_s"].rows()
        ]
    )
    lengths = whole if clips.unit == "recording" else clips.features.column("timing.span")

    def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
        known, asked = standardised(clips, lengths[:, None], train, test)
        return discriminant(known[:, 0], clips.poor[train], asked[:, 0])

    return by_sentence(clips, classify)
