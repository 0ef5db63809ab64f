"""What the classifiers share: scaling on the training clips, and a classifier for each sentence."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit

from afdb.analyses.intelligibility.clips import Clips
from afdb.analyses.intelligibility.folds import Classifier

# A sentence gets its own classifier if so many training speakers read it, and so many in each class.
LEAST_READERS, LEAST_READERS_A_CLASS = 20, 5

_LIMIT = 5
# A text's own level counts half when this many training clips show it.
_TEXT_SHRINKAGE, _LEAST_REPEATS = 3, 3

# Like a `Classifier`, and told whether all its clips are of one sentence.
SentenceClassifier = Callable[[np.ndarray, np.ndarray, bool], np.ndarray]


def repeated_texts(clips: Clips, train: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """For each text that many training speakers read: their clips, and whether each class has enough."""
    texts, counts = np.unique(clips.texts[train], return_counts=True)
    for text in texts[(texts >= 0) & (counts >= LEAST_READERS)]:
        readers = train[clips.texts[train] == text]
        speakers, poor = clips.speakers[readers], clips.poor[readers]
        if len(set(speakers)) >= LEAST_READERS:
            yield readers, min(len(set(speakers[poor])), len(set(speakers[~poor]))) >= LEAST_READERS_A_CLASS


def by_sentence(clips: Clips, classify: SentenceClassifier) -> Classifier:
    """Classify within each sentence that repeats enough, and the other clips pooled."""

    def classified(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        scores, pooled = np.empty(len(test)), np.ones(len(test), dtype=bool)
        for readers, enough in repeated_texts(clips, train):
            own = clips.texts[test] == clips.texts[readers[0]]
            if enough and own.any():
                scores[own], pooled[own] = classify(readers, test[own], True), False
        if pooled.any():
            scores[pooled] = classify(train, test[pooled], False)
        return scores

    return classified


def centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation over its defined values. A constant column gets an infinite scale."""
    known = np.isfinite(values)
    counts = np.maximum(known.sum(axis=0), 1).astype(values.dtype)
    centre = np.where(known, values, 0).sum(axis=0, dtype=np.float64) / counts
    deviations = np.where(known, values - centre.astype(values.dtype), 0)
    scale = np.sqrt(np.einsum("ij,ij->j", deviations, deviations, dtype=np.float64) / counts)
    return centre, np.where(scale > 1e-5 * np.abs(centre) + 1e-12, scale, np.inf)


def scaled(values: np.ndarray, centre: np.ndarray, scale: np.ndarray, limit: float = _LIMIT) -> np.ndarray:
    """Standard scores within a limit. An undefined value takes the mean."""
    scores = (values - centre.astype(np.float32)) / scale.astype(np.float32)
    return np.where(np.isnan(scores), 0, np.clip(scores, -limit, limit))


def standardised(
    clips: Clips, values: np.ndarray, train: np.ndarray, test: np.ndarray, *, for_text: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The training and test clips' standard scores, adjusted for the covariates and, if asked, the text."""
    both, count = np.r_[train, test], len(train)
    scores = scaled(values[both], *centre_and_scale(values[train]))
    if clips.covariates.shape[1]:
        # Slopes within the classes would leave their error along the covariates, where a classifier finds it.
        terms = np.column_stack([clips.covariates[both], np.ones(len(both))]).astype(np.float32)
        scores -= terms @ (np.linalg.pinv(terms[:count], rtol=1e-5) @ scores[:count])
    if for_text:
        length = clips.features.column("pace.phones")[both, None]
        length = scaled(length, *centre_and_scale(length[:count]))
        # The text's effects are estimated within the classes, so that the difference between them stays.
        terms = np.column_stack([length[:count], clips.poor[train], ~clips.poor[train]]).astype(np.float32)
        effects = np.linalg.pinv(terms, rtol=1e-5) @ scores[:count]
        residuals = scores[:count] - terms @ effects
        scores -= length @ effects[:1]
        _remove_text_levels(scores, residuals, clips.texts[both])
    if for_text or clips.covariates.shape[1]:
        scores = scaled(scores, *centre_and_scale(scores[:count]))
    return scores[:count], scores[count:]


def _remove_text_levels(scores: np.ndarray, residuals: np.ndarray, texts: np.ndarray) -> None:
    known, counts = np.unique(texts[: len(residuals)], return_counts=True)
    for text in known[(known >= 0) & (counts >= _LEAST_REPEATS)]:
        own = residuals[texts[: len(residuals)] == text]
        scores[texts == text] -= own.sum(axis=0) / (len(own) + _TEXT_SHRINKAGE)


def discriminant(train: np.ndarray, poor: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Linear discriminant analysis of one feature, with equal priors."""
    high, low = train[poor].mean(), train[~poor].mean()
    variance = np.mean((train - np.where(poor, high, low)) ** 2) + 1e-9
    return expit((high - low) / variance * (test - (high + low) / 2))
