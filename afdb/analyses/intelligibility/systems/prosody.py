"""Section 3.2 of the paper: pitch and duration of phones and utterances. The joint systems build on it."""

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.clips import Clips, FeatureMatrix
from afdb.analyses.intelligibility.folds import Classifier
from afdb.analyses.intelligibility.scaling import by_sentence, centre_and_scale, scaled, standardised
from afdb.analyses.intelligibility.systems.neighbours import Points, forward_selection, poor_share

_ADDED_FEATURES = 5
_MOST_PHONE_EXAMPLES = 1000

# Values of the training clips and of the test clips.
_Sides = tuple[np.ndarray, np.ndarray]


class Prosody:
    def __init__(self, clips: Clips, seed: int) -> None:
        self._clips, self._seed = clips, seed
        self._contours = _contours(clips)
        self._utterances = _utterances(clips, self._contours)
        self._standardised: dict[tuple[bytes, bytes, bool], _Sides] = {}

    @property
    def unvoiced(self) -> np.ndarray:
        """Whether each clip lacks any pitch."""
        return self._utterances[:, 0] == 0

    def classifier(self) -> Classifier:
        def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
            return self._vote(train, test, self._features(train, test, same_text))

        return by_sentence(self._clips, classify)

    def extended(self, candidates: FeatureMatrix, selected: list[str]) -> Classifier:
        """With five of the candidates added. Each fit adds those that it chose to `selected`."""
        clips = self._clips

        def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
            base = self._features(train, test, same_text)
            extra = standardised(clips, candidates.values, train, test, for_text=not same_text)
            points = Points(extra[0], clips.speakers[train])
            chosen = forward_selection(
                points, clips.poor[train], base[0], most=_ADDED_FEATURES, stop_early=False, seed=self._seed
            )
            selected.extend([candidates.names[column] for column in chosen])
            known, asked = (np.hstack([own, more[:, chosen]]) for own, more in zip(base, extra, strict=True))
            return self._vote(train, test, (known, asked))

        return by_sentence(clips, classify)

    def _vote(self, train: np.ndarray, test: np.ndarray, values: _Sides) -> np.ndarray:
        speakers, poor = self._clips.speakers, self._clips.poor
        return poor_share(Points(values[0], speakers[train]), poor[train], Points(values[1], speakers[test]))

    def _features(self, train: np.ndarray, test: np.ndarray, same_text: bool) -> _Sides:
        key = train.tobytes(), test.tobytes(), same_text
        if key not in self._standardised:
            values = np.column_stack([self._utterances, self._confidence(train, test, same_text)])
            self._standardised[key] = standardised(self._clips, values, train, test, for_text=not same_text)
        return self._standardised[key]

    def _confidence(self, train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
        """Each clip's mean, over its phones, of the poor class's share among the nearest phones like it."""
        clips = self._clips
        # In random order, so that the first examples of a common phone are a fair sample.
        rows = np.random.default_rng(self._seed).permutation(clips.phones_of(np.r_[train, test]))
        owner = clips.phones["clip"].to_numpy()[rows].astype(np.int64)
        slots = clips.phones["slot" if same_text else "kind"].to_numpy()[rows]
        contours, training = (
            self._contours.drop("clip")[rows].cast(pl.Float32).to_numpy(),
            np.isin(owner, train),
        )
        values, speakers = scaled(contours, *centre_and_scale(contours[training])), clips.speakers[owner]
        shares, order = np.full(len(rows), 0.5), np.argsort(slots, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(slots[order])) + 1):
            known = own[training[own]][:_MOST_PHONE_EXAMPLES]
            poor = clips.poor[owner[known]]
            if 1 < poor.sum() < len(poor) - 1:
                shares[own] = poor_share(
                    Points(values[known], speakers[known]), poor, Points(values[own], speakers[own])
                )
        counts = np.bincount(owner, minlength=len(clips))
        return (np.bincount(owner, shares, len(clips)) / np.maximum(counts, 1)).astype(np.float32)


def _contours(clips: Clips) -> pl.DataFrame:
    """Each phone's voiced frames, duration, pitch variance and quadratic fit, on compressed scales.

    Pitch is in semitones from the clip's median, and time runs from -1 to 1 in each phone.
    """
    powers = [
        *(f"sum(t ** {n}) AS t{n}" for n in range(5)),
        *(f"sum(y * t ** {n}) AS y{n}" for n in range(3)),
    ]
    sums = clips.over_tracks(
        f"""SELECT row, {", ".join(powers)}, var_pop(y) AS variance FROM (
            SELECT row, (2 * (frame - first) + 1) / (after - first) - 1 AS t,
                12 * log2(pitch_hz::DOUBLE / median(pitch_hz) OVER (PARTITION BY clip)) AS y
            FROM tracks WHERE pitch_hz IS NOT NULL
        ) GROUP BY row"""
    )
    spans = clips.phones.select("row", "clip", "start_s", "end_s")
    sums = spans.join(sums, "row", "left", maintain_order="left").fill_null(0.0)
    products = sums.select(f"t{n}" for n in range(5)).to_numpy()[:, np.add.outer(range(3), range(3))]
    # A slight ridge defines the fit of a phone with under three voiced frames.
    fitted = np.linalg.solve(products + 0.1 * np.eye(3), sums["y0", "y1", "y2"].to_numpy()[..., None])[..., 0]
    return sums.select(
        "clip",
        voiced=pl.col("t0").log1p(),
        duration=(pl.col("end_s") - pl.col("start_s")).log(),
        variance=pl.col("variance").round(6).log1p(),
        **dict(zip(("level", "slope", "curvature"), np.arcsinh(fitted).T.round(6), strict=True)),
    )


def _utterances(clips: Clips, contours: pl.DataFrame) -> np.ndarray:
    """The L0 norm of pitch, the phones' mean features, and duration."""
    means = contours.group_by("clip").agg(
        pl.col("voiced").exp().sub(1).sum().log1p(),
        pl.col("duration").mean(),
        pl.col("variance", "slope", "curvature").filter(pl.col("voiced") > 0).abs().mean(),
    )
    return np.column_stack([clips.per_clip(means).values, clips.features.column("timing.span")])
