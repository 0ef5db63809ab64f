"""The former home of these names, until its last importers have moved."""

from afdb.recordings.audio import opened_audio, stored_audio
from afdb.recordings.estimator import Weights, corpus_estimator, corpus_weights
from afdb.recordings.scores import stored_scores

__all__ = ["Weights", "corpus_estimator", "corpus_weights", "opened_audio", "stored_audio", "stored_scores"]
