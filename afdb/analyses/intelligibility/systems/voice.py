"""Section 3.3 of the paper: voice quality and pronunciation, with feature selection."""

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.clips import Clips, FeatureMatrix
from afdb.analyses.intelligibility.folds import Classifier
from afdb.analyses.intelligibility.scaling import by_sentence, standardised
from afdb.analyses.intelligibility.systems.neighbours import Points, best_k, forward_selection, poor_share
from afdb.measures.timing import in_speakers_time, timing

_TRACKS = ("hnr_db", "jitter", "shimmer", "f2_hz", "f3_hz", "f4_hz")
_QUANTILES = {"min": 0, "q10": 0.1, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q90": 0.9, "max": 1}
_K_CHOICES = (15, 13, 11, 9, 7, 5)
_MOST_FEATURES = 8


def voice_features(clips: Clips) -> FeatureMatrix:
    """Praat's tracks in the vowels, MFCCs, timing and mispronounced phones."""
    statistics = ", ".join(
        f"quantile_cont({track}, {share}) AS {track}_{name}"
        for track in _TRACKS
        for name, share in _QUANTILES.items()
    )
    quality = clips.over_tracks(f"SELECT clip, {statistics} FROM tracks WHERE manner = 'vowel' GROUP BY clip")
    syllables = pl.col("syllables").replace(0, None)
    times = timing(in_speakers_time(clips.snapshot, clips.phones), "clip").select(
        "clip",
        "mean_vowel_s",
        pl.col("mean_pause_s").fill_null(0),
        mean_syllable_s=(pl.col("span_s") - pl.col("pause_s")) / syllables,
        pause_per_syllable_s=pl.col("pause_s") / syllables,
    )
    errors = clips.phones.group_by("clip").agg(mispronounced_share=pl.col("mispronounced").mean())
    rows = times.join(errors, "clip").join(quality, "clip", "left")
    return clips.per_clip(rows).beside(clips.features.starting("spectrum.vowel_", "spectrum.sd_"))


def voice(clips: Clips, seed: int, selected: list[str]) -> Classifier:
    """Each fit adds the features that it chose to `selected`."""
    names, values = voice_features(clips)

    def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
        known, asked = standardised(clips, values, train, test, for_text=not same_text)
        poor, speakers = clips.poor[train], clips.speakers[train]
        chosen = forward_selection(
            Points(known, speakers), poor, known[:, :0], most=_MOST_FEATURES, stop_early=True, seed=seed
        )
        selected.extend([names[column] for column in chosen])
        points = Points(known[:, chosen], speakers)
        k = best_k(points, poor, _K_CHOICES, seed)
        return poor_share(points, poor, Points(asked[:, chosen], clips.speakers[test]), k)

    return by_sentence(clips, classify)
