"""The subsystems on Praat's tracks, `prosody` and `voice`, and the base of the joint systems."""

from functools import cached_property

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.clips import Clips, Features
from afdb.analyses.intelligibility.folds import Classifier
from afdb.analyses.intelligibility.neighbours import Points, best_k, forward_selection, poor_share
from afdb.analyses.intelligibility.preparation import by_sentence, centre_and_scale, prepared, scaled
from afdb.analyses.measures.timing import timing
from afdb.timebase import frame_at_sql

_PHONE_FRAMES = f"""(
    SELECT *, unnest(range(first, after))::INTEGER AS frame
    FROM (SELECT *, {frame_at_sql("start_s")} AS first, {frame_at_sql("end_s")} AS after FROM spans)
) JOIN acoustic_frames USING (recording_id, frame)"""

_STATISTICS = {"min": 0, "q10": 0.1, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q90": 0.9, "max": 1}
_K_CHOICES = (15, 13, 11, 9, 7, 5)
_MOST_VOICE_FEATURES, _JOINT_FEATURES = 8, 5
_MOST_PHONE_EXAMPLES = 1000


class AcousticSystems:
    """`selections` gathers the features that each fit of `voice` and `joint_base` chose."""

    def __init__(self, clips: Clips, seed: int) -> None:
        self.clips, self.seed = clips, seed
        self.selections: list[tuple[str, str]] = []
        self._prosody: dict[tuple[bytes, bytes, bool], tuple[np.ndarray, np.ndarray]] = {}

    def prosody(self) -> Classifier:
        _ = self._contours, self._utterances

        def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
            return self._vote(train, test, *self._prosody_features(train, test, same_text))

        return by_sentence(self.clips, classify)

    def voice(self) -> Classifier:
        names, values = self.voice_features

        def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
            known, asked = prepared(self.clips, values, train, test, for_text=not same_text)
            poor, speakers = self.clips.poor[train], self.clips.speakers[train]
            chosen = forward_selection(
                Points(known, speakers),
                poor,
                known[:, :0],
                most=_MOST_VOICE_FEATURES,
                stop_early=True,
                seed=self.seed,
            )
            self.selections += [("voice", names[column]) for column in chosen]
            k = best_k(Points(known[:, chosen], speakers), poor, _K_CHOICES, self.seed)
            return self._vote(train, test, known[:, chosen], asked[:, chosen], k=k)

        return by_sentence(self.clips, classify)

    def joint_base(self, candidates: Features) -> Classifier:
        """`prosody` with five more features."""
        _ = self._contours, self._utterances

        def classify(train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
            base = self._prosody_features(train, test, same_text)
            known, asked = prepared(self.clips, candidates.values, train, test, for_text=not same_text)
            points, poor = Points(known, self.clips.speakers[train]), self.clips.poor[train]
            chosen = forward_selection(
                points, poor, base[0], most=_JOINT_FEATURES, stop_early=False, seed=self.seed
            )
            self.selections += [("joint_base", candidates.names[column]) for column in chosen]
            return self._vote(
                train, test, np.hstack([base[0], known[:, chosen]]), np.hstack([base[1], asked[:, chosen]])
            )

        return by_sentence(self.clips, classify)

    def _vote(
        self, train: np.ndarray, test: np.ndarray, known: np.ndarray, asked: np.ndarray, **k: int
    ) -> np.ndarray:
        speakers = self.clips.speakers
        return poor_share(
            Points(known, speakers[train]), self.clips.poor[train], Points(asked, speakers[test]), **k
        )

    @cached_property
    def _spans(self) -> pl.DataFrame:
        return self.clips.phones.select("clip", "recording_id", "start_s", "end_s", "manner").with_row_index(
            "row"
        )

    @cached_property
    def voice_features(self) -> Features:
        """Section 3.3: voice quality and formants in the vowels, MFCCs, timing and mispronounced phones."""
        statistics = ", ".join(
            f"quantile_cont({track}, {share}) AS {track}_{name}"
            for track in ("hnr_db", "jitter", "shimmer", "f2_hz", "f3_hz", "f4_hz")
            for name, share in _STATISTICS.items()
        )
        query = f"SELECT clip, {statistics} FROM {_PHONE_FRAMES} WHERE manner = 'vowel' GROUP BY clip"
        quality = self.clips.snapshot.sql(query, spans=self._spans)
        syllables = pl.col("syllables").replace(0, None)
        times = timing(self.clips.phones, "clip").select(
            "clip",
            "mean_vowel_s",
            pl.col("mean_pause_s").fill_null(0),
            mean_syllable_s=(pl.col("span_s") - pl.col("pause_s")) / syllables,
            pause_per_syllable_s=pl.col("pause_s") / syllables,
        )
        errors = self.clips.phones.group_by("clip").agg(mispronounced_share=pl.col("mispronounced").mean())
        rows = times.join(errors, "clip").join(quality, "clip", "left")
        return self.clips.per_clip(rows).beside(
            self.clips.features.starting("spectrum.vowel_", "spectrum.sd_")
        )

    @cached_property
    def _contours(self) -> pl.DataFrame:
        """Each phone's voiced frames, duration, pitch variance, and quadratic fit, in semitones."""
        powers = ", ".join(
            [*(f"sum(t ** {n}) AS t{n}" for n in range(5)), *(f"sum(y * t ** {n}) AS y{n}" for n in range(3))]
        )
        sums = self.clips.snapshot.sql(
            f"""SELECT row, {powers}, var_pop(y) AS variance FROM (
                SELECT row, (2 * (frame - first) + 1) / (after - first) - 1 AS t,
                    12 * log2(pitch_hz::DOUBLE / median(pitch_hz) OVER (PARTITION BY clip)) AS y
                FROM {_PHONE_FRAMES} WHERE pitch_hz IS NOT NULL
            ) GROUP BY row""",
            spans=self._spans,
        )
        sums = self._spans.join(sums, "row", "left", maintain_order="left").fill_null(0.0)
        products = sums.select(f"t{n}" for n in range(5)).to_numpy()[:, np.add.outer(range(3), range(3))]
        # A slight ridge defines the fit of a phone with under three voiced frames.
        fitted = np.linalg.solve(products + 0.1 * np.eye(3), sums["y0", "y1", "y2"].to_numpy()[..., None])[
            ..., 0
        ]
        return sums.select(
            "clip",
            voiced=pl.col("t0").log1p(),
            duration=(pl.col("end_s") - pl.col("start_s")).log(),
            variance=pl.col("variance").round(6).log1p(),
            **dict(zip(("level", "slope", "curvature"), np.arcsinh(fitted).T.round(6), strict=True)),
        )

    @cached_property
    def _utterances(self) -> np.ndarray:
        """Duration, the L0 norm of pitch, and the phones' mean features."""
        means = self._contours.group_by("clip").agg(
            pl.col("voiced").exp().sub(1).sum().log1p(),
            pl.col("duration").mean(),
            pl.col("variance", "slope", "curvature").filter(pl.col("voiced") > 0).abs().mean(),
        )
        return np.column_stack([self.clips.per_clip(means).values, self.clips.features.column("timing.span")])

    @property
    def unvoiced(self) -> np.ndarray:
        """Whether each clip lacks any pitch."""
        return self._utterances[:, 0] < 1e-6

    def _prosody_features(
        self, train: np.ndarray, test: np.ndarray, same_text: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        key = train.tobytes(), test.tobytes(), same_text
        if key not in self._prosody:
            values = np.column_stack([self._utterances, self._confidence(train, test, same_text)])
            self._prosody[key] = prepared(self.clips, values, train, test, for_text=not same_text)
        return self._prosody[key]

    def _confidence(self, train: np.ndarray, test: np.ndarray, same_text: bool) -> np.ndarray:
        """Each clip's mean, over its phones, of the poor class's share among the nearest phones like it."""
        clips, rows = self.clips, self.clips.phones_of(np.r_[train, test])
        # In random order, so that the first examples of a common phone are a fair sample.
        rows = np.random.default_rng(self.seed).permutation(rows)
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
