"""`best`: ridge regressions on the sound, on the articulation and on both, stacked on inner folds."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit, logit, softmax

from afdb.analyses.intelligibility.best.neural import NEURAL_FAMILY
from afdb.analyses.intelligibility.clips import Clips, FeatureMatrix
from afdb.analyses.intelligibility.folds import Classifier, deal_folds
from afdb.analyses.intelligibility.parameters import Parameters
from afdb.analyses.intelligibility.scaling import centre_and_scale, scaled, standardised
from afdb.measures.clips.features import AUDIO_FAMILIES, TEXT_FAMILIES

# The columns of a prediction.
SCORE, PROBABILITY, RATING, UNFAMILIAR = range(4)

# There is a scorer for each set of inputs, the richest first, with the families that it cannot use.
INPUTS = {
    "text and audio": (),
    "text": (*AUDIO_FAMILIES, NEURAL_FAMILY),
    "audio": TEXT_FAMILIES,
    "frames": (*TEXT_FAMILIES, *AUDIO_FAMILIES, NEURAL_FAMILY),
}

_LIMIT = 3
_INNER_FOLDS = 10
_PENALTIES = np.logspace(0, 4, 9)
_LEAST_SPEAKERS = 3
_FLATTEST_SLOPE = -0.5
_CLIPS_A_RATING_SEGMENT, _MOST_RATING_SEGMENTS = 100, 4


@dataclass(frozen=True)
class Scorer:
    """A weighted sum of standard scores, and what that index means.

    The log odds of the poor class are `slope * index + intercept`, where `prior` is that of the training
    clips. The rating is linear in the index between `knots`, (2, knots), which is empty without ratings.
    """

    names: list[str]
    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    slope: float
    intercept: float
    prior: float
    knots: np.ndarray

    def predict(self, features: FeatureMatrix) -> np.ndarray:
        scores = scaled(features.named(self.names), self.centre, self.scale, _LIMIT)
        index = scores @ self.weights
        odds = self.slope * index + self.intercept
        rating = np.interp(index, *self.knots) if self.knots.size else np.full(len(index), np.nan)
        unfamiliar = (np.abs(scores) >= _LIMIT).mean(axis=1)
        return np.column_stack([expit(odds - self.prior).round(9), expit(odds), rating, unfamiliar])


Model = dict[str, Scorer]


def supports(features: FeatureMatrix, inputs: str) -> np.ndarray:
    """Whether each clip has the text and the audio that a scorer needs."""
    marks = {"text": "pace.phones", "audio": "spectrum.mean_c0"}
    return np.isfinite(features.named([mark for need, mark in marks.items() if need in inputs])).all(axis=1)


def predict(model: Model, features: FeatureMatrix) -> np.ndarray:
    """Each clip by the richest scorer that it has the inputs for."""
    predictions = np.full((len(features.values), 4), np.nan)
    for inputs, scorer in model.items():
        own = supports(features, inputs) & np.isnan(predictions[:, SCORE])
        predictions[own] = scorer.predict(FeatureMatrix(features.names, features.values[own]))
    return predictions


def train_model(
    clips: Clips,
    train: np.ndarray,
    features: FeatureMatrix,
    parameters: Parameters,
    asked: FeatureMatrix | None = None,
) -> Model:
    """From the training clips' `features`, the scorers that the `asked` clips need, or else all."""
    model, speakers, poor = {}, clips.speakers[train], clips.poor[train]
    ratings = None if parameters.label else clips.rows["rating", "mean_rating"].to_numpy()[train]
    waiting = np.ones(1 if asked is None else len(asked.values), dtype=bool)
    for inputs, unused in INPUTS.items():
        own = supports(features, inputs)
        served = waiting if asked is None else waiting & supports(asked, inputs)
        fewer = min(len(set(speakers[own & (poor == side)])) for side in (True, False))
        if served.any() and own.any() and (own.all() or fewer >= _LEAST_SPEAKERS):
            names = [name for name in features.names if not name.startswith(unused)]
            known = FeatureMatrix(names, features.named(names)[own])
            own_ratings = None if ratings is None else ratings[own]
            model[inputs] = fit_scorer(known, speakers[own], poor[own], own_ratings, parameters.seed)
            waiting = waiting if asked is None else waiting & ~served
    return model


def classifier(clips: Clips, features: FeatureMatrix, parameters: Parameters) -> Classifier:
    names, values = features

    def classify(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        sides = values[train], values[test]
        if clips.covariates.shape[1]:
            adjusted = zip(sides, standardised(clips, values, train, test), strict=True)
            sides = tuple(np.where(np.isnan(plain), np.nan, own) for plain, own in adjusted)  # type: ignore[assignment]
        known, asked = (FeatureMatrix(names, own) for own in sides)
        return predict(train_model(clips, train, known, parameters, asked), asked)

    return classify


def fit_scorer(
    features: FeatureMatrix, speakers: np.ndarray, poor: np.ndarray, ratings: np.ndarray | None, seed: int
) -> Scorer:
    """`ratings` has the raters' consensus, and their mean, which is learnt as it is less noisy."""
    centre, scale = centre_and_scale(features.values)
    # A phone that few of the texts hold would be learnt from too few clips.
    used = np.isfinite(scale) & (np.isfinite(features.values).mean(axis=0) >= 0.5)
    names, centre, scale = np.array(features.names)[used].tolist(), centre[used], scale[used]
    scores = scaled(features.values[:, used], centre, scale, _LIMIT).astype(float)
    target = -poor.astype(float) if ratings is None else ratings[:, 1]
    target = (target - target.mean()) / (target.std() or 1)
    # Voice disorders show in the one kind of feature and mispronunciation in the other, which each blurs.
    of_sound = np.array([name.startswith(AUDIO_FAMILIES) for name in names])
    # An encoder's many channels would swamp the measures, so they have a regression of their own.
    measured = np.array([not name.startswith(NEURAL_FAMILY) for name in names])
    experts = [measured, *([of_sound, measured & ~of_sound] if of_sound.any() else [])]
    experts += [] if measured.all() else [~measured]
    folds = deal_folds(speakers, poor, _INNER_FOLDS, seed)
    weights, held_out = np.zeros((len(names), len(experts))), np.zeros((len(scores), len(experts)))
    for at, own in enumerate(experts):
        weights[own, at], held_out[:, at] = _ridge(scores[:, own], target, folds, len(set(speakers)))
    shares = _stack(held_out, target)
    index = held_out @ shares
    knots = np.empty((2, 0)) if ratings is None else _rating_knots(index, ratings[:, 0])
    return Scorer(names, centre, scale, weights @ shares, *_calibration(index, poor), knots)


def _ridge(
    scores: np.ndarray, target: np.ndarray, folds: np.ndarray, speakers: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and out-of-fold predictions, averaged over the penalties by their out-of-fold likelihood."""
    if scores.shape[1] > len(scores):
        # The weights lie in the span of the clips, which is the smaller problem.
        basis, reduced = np.linalg.qr(scores.T)
        weights, held_out = _ridge(reduced.T, target, folds, speakers)
        return basis @ weights, held_out
    products, sums = scores.T @ scores, scores.T @ target
    predictions = np.empty((len(scores), len(_PENALTIES)))
    for held in (folds == fold for fold in np.unique(folds)):
        # Centred on all clips, the others would add up to minus the held ones, and give them away.
        own, centre = scores[held], scores[~held].mean(axis=0)
        path = _ridge_path(
            products - own.T @ own - np.sum(~held) * np.outer(centre, centre),
            sums - own.T @ target[held] - centre * target[~held].sum(),
        )
        predictions[held] = (own - centre) @ path
    errors = np.square(predictions - target[:, None]).mean(axis=0)
    # A speaker's clips are not independent, so each speaker counts once.
    shares = softmax(-speakers / 2 * np.log(errors + 1e-12))
    return _ridge_path(products, sums) @ shares, predictions @ shares


def _ridge_path(products: np.ndarray, sums: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(products)
    return vectors @ ((vectors.T @ sums)[:, None] / (values[:, None] + _PENALTIES))


def _stack(held_out: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The experts' shares: none negative, and drawn towards equal as if by a few more clips."""
    count = held_out.shape[1]
    pull = np.sqrt(10) * np.eye(count)
    return nnls(np.vstack([held_out, pull]), np.r_[target, pull.sum(axis=1) / count])[0]


def _calibration(index: np.ndarray, poor: np.ndarray) -> tuple[float, float, float]:
    """Platt's scaling, whose softened labels keep a perfect separation from meaning certainty."""
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    labels = np.where(poor, (poor.sum() + 1) / (poor.sum() + 2), 1 / ((~poor).sum() + 2))
    prior, terms = logit(labels.mean()), np.column_stack([index, np.ones(len(index))])
    fitted = GLM(labels, terms, Binomial()).fit().params if np.ptp(index) > 1e-9 else (0, prior)
    # Where the inner folds show little, the index still orders clips better than nothing does.
    slope, intercept = fitted if fitted[0] < _FLATTEST_SLOPE else (_FLATTEST_SLOPE, prior)
    return float(slope), float(intercept), float(prior)


def _rating_knots(index: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """A rising line from index to rating, which bends where there are clips enough to show it."""
    segments = int(np.clip(len(index) // _CLIPS_A_RATING_SEGMENT, 1, _MOST_RATING_SEGMENTS))
    places = np.linspace(index.min(), index.max() + 1e-9, segments + 1)
    ramps = np.clip((index[:, None] - places[:-1]) / np.diff(places), 0, 1)
    rises = nnls(ramps - ramps.mean(axis=0), ratings - ratings.mean())[0]
    heights = ratings.mean() - ramps.mean(axis=0) @ rises + np.r_[0, np.cumsum(rises)]
    return np.array([places, np.clip(heights, ratings.min(), ratings.max())])
