"""The inputs of `separability` and `deviation`: each member's tracks on the text's time axis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import COEFFICIENTS, RATE, mfcc, resample
from afdb.alignment.trajectories import aligned_frames, aligned_scores
from afdb.articulation.features import FEATURES, GROUPS
from afdb.cohort.members import Cohort
from afdb.errors import AfdbError, did_you_mean
from afdb.recordings.audio import stored_audio
from afdb.recordings.estimator import corpus_estimator
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at
from afdb.workers import parallel_map

Answer = TypeVar("Answer")

# About one phone.
_BREAK_FRAMES = 10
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
