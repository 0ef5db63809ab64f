"""A text's time axis, and each member's tracks on it: the inputs of `separability` and `deviation`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import COEFFICIENTS, RATE, mfcc, resample
from afdb.alignment.trajectories import aligned_frames, aligned_scores, reference_labels, reference_scores
from afdb.articulation.features import COLUMN, FEATURES, GROUPS, PRESENT
from afdb.articulation.phones import phone_features
from afdb.cohort.members import Cohort
from afdb.errors import AfdbError, did_you_mean
from afdb.recordings.audio import stored_audio
from afdb.recordings.estimator import corpus_estimator
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at, seconds_at
from afdb.workers import parallel_map

Answer = TypeVar("Answer")

# About one phone.
_BREAK_FRAMES = 10
# Without the text's words, stretches of this many frames stand in for them.
_STRETCH_FRAMES = 50
PERIODICITY = ("cpp", "periodicity_low", "periodicity_high")


@dataclass(frozen=True)
class Tracks:
    """`values` are (members, frames, channels), NaN where unread. Each channel belongs to a group."""

    values: np.ndarray
    channels: tuple[str, ...]
    groups: tuple[str, ...]

    def only(self, wanted: tuple[str, ...]) -> "Tracks":
        """The channels that `--features` names, singly or by their group."""
        names = [name.lower() for name in wanted]
        for name in names:
            if name not in self.channels + self.groups:
                raise AfdbError(
                    f"--features {name}: no such feature.{did_you_mean(name, self.channels + self.groups)} "
                    f"The groups are: {', '.join(dict.fromkeys(self.groups))}"
                )
        kept = np.isin(self.channels, names) | np.isin(self.groups, names)
        if not names:
            return self
        channels, groups = (tuple(np.array(each)[kept].tolist()) for each in (self.channels, self.groups))
        return Tracks(self.values[:, :, kept], channels, groups)

    def trim_breaks(self, speech: np.ndarray) -> None:
        """Drop the frames beside unread speech: a reading sounds different where it breaks off."""
        from scipy.ndimage import maximum_filter1d

        unread = np.isnan(self.values[:, :, 0]) & speech
        self.values[maximum_filter1d(unread, 2 * _BREAK_FRAMES + 1, axis=1)] = np.nan

    def balanced(self) -> np.ndarray:
        """Values scaled without roles: a group's channels vary alike between speakers, as do the groups."""
        values = self.values.copy()
        for channel, group in enumerate(self.groups):
            track = np.ma.masked_invalid(values[:, :, channel])
            if (variance := track.var(axis=0).mean()) > 0:
                values[:, :, channel] /= np.sqrt(variance * self.groups.count(group))
        return values


def with_audio(cohort: Cohort, input: str) -> Cohort:
    """The members whose recordings can give this input."""
    silent = cohort.members["audio_file"].is_null().to_numpy() & (input != "trajectories")
    if silent.all():
        raise AfdbError(f"--input {input} needs audio, and these recordings were imported as frames")
    return cohort.without(silent, f"no audio for the input {input}")


def feature_tracks(snapshot: Snapshot, cohort: Cohort) -> Tracks:
    groups = tuple(group for group, values in GROUPS.items() for _ in values)
    return Tracks(aligned_scores(snapshot, cohort.text_id, cohort.recording_ids), FEATURES, groups)


def acoustic_tracks(snapshot: Snapshot, cohort: Cohort, *, spectrum: bool, periodicity: bool) -> Tracks:
    """MFCCs, measures of how periodic the voice is, or both."""
    from afdb.acoustics.periodicity import voice_tracks

    def measure(samples: np.ndarray, frames: np.ndarray, _: str) -> np.ndarray:
        columns = [mfcc(samples).take(frames, axis=0, mode="clip")] if spectrum else []
        if periodicity:
            columns += map(voice_tracks(samples, frames).__getitem__, PERIODICITY)
        return np.column_stack(columns)

    named = [(f"mfcc_{number}", "spectrum") for number in range(COEFFICIENTS) if spectrum]
    named += [(name, "periodicity") for name in PERIODICITY if periodicity]
    return Tracks(_on_the_axis(snapshot, cohort, measure, len(named)), *map(tuple, zip(*named, strict=True)))


def precision_tracks(snapshot: Snapshot, cohort: Cohort) -> Tracks:
    """The posterior of the phone that the model's phone tier expects; NaN outside its phones."""
    from afdb.articulation.phones import nearest_phone

    tiers = snapshot.sql(
        """SELECT recording_id, start_s, end_s, label FROM segments SEMI JOIN members USING (recording_id)
        WHERE tier = 'phones' AND source = 'model' AND label <> ''""",
        members=cohort.members.select("recording_id"),
    )
    if tiers.is_empty():
        raise AfdbError(
            f"--input precision needs the words of text {cohort.text_id}: import them, then run `afdb align`"
        )
    estimator = corpus_estimator(snapshot)

    def measure(samples: np.ndarray, frames: np.ndarray, recording_id: str) -> np.ndarray:
        posteriors = estimator.outputs(samples, RATE)[1]
        expected = np.full(len(posteriors), np.nan)
        for _, start_s, end_s, label in tiers.filter(pl.col("recording_id") == recording_id).rows():
            if (phone := nearest_phone(label, tuple(estimator.phones))) is not None:
                span = slice(frame_at(start_s), frame_at(end_s))
                expected[span] = np.exp(posteriors[span, phone])
        return expected.take(frames, mode="clip")[:, None]

    return Tracks(_on_the_axis(snapshot, cohort, measure, 1), ("precision",), ("precision",))


def map_audio(
    snapshot: Snapshot, members: pl.DataFrame, function: Callable[[np.ndarray, int], Answer]
) -> Iterator[Answer]:
    """`function` of each member's 16 kHz samples and row."""
    files = members["audio_file"].to_list()

    def job(row: int) -> Answer:
        return function(resample(*stored_audio(snapshot.root, files[row])), row)

    return parallel_map(job, range(members.height), description="Reading audio")


def _on_the_axis(
    snapshot: Snapshot,
    cohort: Cohort,
    measure: Callable[[np.ndarray, np.ndarray, str], np.ndarray],
    channels: int,
) -> np.ndarray:
    ids = cohort.recording_ids
    frames = aligned_frames(snapshot, cohort.text_id, ids)
    values = np.full((*frames.shape, channels), np.nan, np.float32)
    measured = map_audio(
        snapshot,
        cohort.members,
        lambda samples, row: measure(samples, frames[row, frames[row] >= 0], ids[row]),
    )
    for row, track in enumerate(measured):
        values[row, frames[row] >= 0] = track
    return values


@dataclass(frozen=True)
class Axis:
    """What lies where on a text's time axis, which was built without roles. The arrays have a row a frame.

    `features` tells which of the 28 the intended phone has, or without a text, the readers' mean.
    `position` is the frame's word, or -1. `words` has `position`, `word`, `start_s` and `end_s`.
    """

    speech: np.ndarray
    features: np.ndarray
    position: np.ndarray
    words: pl.DataFrame

    @classmethod
    def of(cls, snapshot: Snapshot, text_id: str) -> Self:
        labels = reference_labels(snapshot, text_id)
        if not labels["speech"].any():
            raise AfdbError(f"The readings of text {text_id} have no speech in common")
        features = reference_scores(snapshot, [text_id])[text_id] >= PRESENT
        for phone in labels["phone"].drop_nulls().unique():
            if (intended := phone_features(phone)) is not None:
                features[labels["phone"].eq_missing(phone).to_numpy()] = intended > 0
        frame = pl.col("reference_frame")
        if labels["word"].null_count() == labels.height:
            stretch = frame // _STRETCH_FRAMES
            name = pl.format("{} s", seconds_at(stretch * _STRETCH_FRAMES))
            labels = labels.with_columns(position=pl.when("speech").then(stretch + 1), word=name)
        words = (
            labels.filter("speech", pl.col("position").is_not_null())
            .group_by(pl.col("position").cast(pl.Int32))
            .agg(pl.first("word"), start_s=seconds_at(frame.min()), end_s=seconds_at(frame.max() + 1))
            .sort("position")
        )
        return cls(labels["speech"].to_numpy(), features, labels["position"].fill_null(-1).to_numpy(), words)

    def has(self, feature: str) -> np.ndarray:
        return self.features[:, COLUMN[feature]] & self.speech
