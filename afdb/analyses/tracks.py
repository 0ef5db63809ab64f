"""A text's time axis, and each member's tracks on it: the inputs of `separability` and `deviation`."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from afdb.acoustics.degradation import Degradation
from afdb.acoustics.spectrum import COEFFICIENTS, RATE, mfcc, resample
from afdb.alignment.trajectories import aligned_frames, labels_by_text, reference_scores
from afdb.articulation.features import COLUMN, FEATURES, GROUP_COLUMNS, GROUPS, PRESENT
from afdb.articulation.phones import nearest_phone, phone_features
from afdb.articulation.pretrained import FRAMES_PER_ROW, Encoder, encoder_files
from afdb.cohort.members import Cohort
from afdb.errors import AfdbError, did_you_mean
from afdb.measures.encodings import encodings
from afdb.recordings.audio import stored_audio
from afdb.recordings.estimator import corpus_estimator
from afdb.recordings.posteriors import Posteriors, posterior_phones, stored_posteriors
from afdb.recordings.scores import stored_scores
from afdb.recordings.speech import set_aside
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at, seconds_at
from afdb.workers import parallel_map

Answer = TypeVar("Answer")

# About one phone.
_BREAK_FRAMES = 10
# Without the text's words, stretches of this many frames stand in for them.
_STRETCH_FRAMES = 50
PERIODICITY = ("cpp", "periodicity_low", "periodicity_high")
# The group of the phone posteriors.
PHONES = "phones"
# Blurred speech shows in the rivals of a sound, which are small on any scale but the logarithm's. Smaller
# posteriors than this are chance.
PHONE_FLOOR = 1e-4
# transformers cannot load a model on two threads at once.
_LOADING = threading.Lock()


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
        return cls.of_texts(snapshot, [text_id])[0]

    @classmethod
    def of_texts(cls, snapshot: Snapshot, text_ids: Sequence[str]) -> list[Self]:
        """The axes of aligned texts, read in one pass."""
        labels, scores = labels_by_text(snapshot, text_ids), reference_scores(snapshot, text_ids)
        return [cls._from(text_id, labels[text_id], scores[text_id]) for text_id in text_ids]

    @classmethod
    def _from(cls, text_id: str, labels: pl.DataFrame, scores: np.ndarray) -> Self:
        if not labels["speech"].any():
            raise AfdbError(f"The readings of text {text_id} have no speech in common")
        features = scores >= PRESENT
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


class Source(NamedTuple):
    """Named channels, each in a group. `read` gives each member's (frames, channels) at their own frames.

    `measure` gives the same for one member, from their row, some 16 kHz samples and the frames.
    """

    channels: tuple[str, ...]
    groups: tuple[str, ...]
    read: Callable[[list[np.ndarray]], Iterable[np.ndarray]]
    measure: Callable[[int, np.ndarray, np.ndarray], np.ndarray]
    description: str

    def degraded(
        self, snapshot: Snapshot, cohort: Cohort, rows: np.ndarray, degradation: Degradation
    ) -> "Source":
        """The same channels of the own speech of the members in these `rows`, had it been degraded so."""
        ids, files = cohort.recording_ids, cohort.members["audio_file"].to_list()
        aside = set_aside(snapshot, ids)

        def heard(member: tuple[int, np.ndarray]) -> np.ndarray:
            row, frames = member
            samples, rate = aside[ids[row]].silenced(stored_audio(snapshot.root, files[row]))
            return self.measure(row, resample(degradation.applied(samples, rate), rate), frames)

        def read(frames: list[np.ndarray]) -> Iterator[np.ndarray]:
            return parallel_map(
                heard, list(zip(rows.tolist(), frames, strict=True)), description="Degrading alike"
            )

        return self._replace(read=read)


@dataclass(frozen=True)
class Tracks:
    """`values` are (members, times, channels), NaN where unread. `description` suits a methods paragraph."""

    values: np.ndarray
    channels: tuple[str, ...]
    groups: tuple[str, ...]
    description: str

    def only(self, wanted: tuple[str, ...]) -> "Tracks":
        """The channels that `--features` names, singly or by their group."""
        names = [name.lower() for name in wanted]
        for name in names:
            if name not in self.channels + self.groups:
                raise AfdbError(
                    f"--features {name}: no such feature.{did_you_mean(name, self.channels + self.groups)} "
                    f"The groups are: {', '.join(dict.fromkeys(self.groups))}"
                )
        if not names:
            return self
        kept = np.isin(self.channels, names) | np.isin(self.groups, names)
        channels, groups = (tuple(np.array(each)[kept].tolist()) for each in (self.channels, self.groups))
        return Tracks(self.values[:, :, kept], channels, groups, f"{self.description} ({', '.join(wanted)})")


def aligned_tracks(
    snapshot: Snapshot, cohort: Cohort, axis: Axis, source: Source, reduce: Callable[[np.ndarray], np.ndarray]
) -> Tracks:
    """`reduce` of each member's (axis frames, channels). One member at a time bounds the memory."""
    paths = aligned_frames(snapshot, cohort.text_id, cohort.recording_ids)
    return next(tracks_by_text([paths], [axis], source, [reduce]))


def tracks_by_text(
    paths: Sequence[np.ndarray],
    axes: Sequence[Axis],
    source: Source,
    reducers: Sequence[Callable[[np.ndarray], np.ndarray]],
) -> Iterator[Tracks]:
    """`aligned_tracks` of several texts, from one source that has their members end to end."""
    from scipy.ndimage import maximum_filter1d

    # A reading sounds different where it breaks off.
    reads = [
        (own >= 0) & ~maximum_filter1d((own < 0) & axis.speech, 2 * _BREAK_FRAMES + 1, axis=1)
        for own, axis in zip(paths, axes, strict=True)
    ]
    frames = [path[where] for path, where in zip(chain(*paths), chain(*reads), strict=True)]
    values = iter(source.read(frames))
    for read, reduce in zip(reads, reducers, strict=True):
        reduced = []
        for where in read:
            track = np.full((len(where), len(source.channels)), np.nan, np.float32)
            track[where] = next(values)
            reduced.append(reduce(track))
        yield Tracks(np.array(reduced, np.float32), source.channels, source.groups, source.description)


def standardised(track: np.ndarray, axis: Axis) -> np.ndarray:
    """Each channel in the recording's own standard scores over speech, which takes off voice and microphone.

    Each manner counts as much as in the whole text, so that stopping early does not shift the mean.
    """
    manner = axis.features[:, GROUP_COLUMNS["manner"]].argmax(axis=1)
    read = axis.speech & np.isfinite(track[:, 0])
    if not read.any():
        return track
    weights = np.bincount(manner[axis.speech])[manner[read]] / np.bincount(manner[read])[manner[read]]
    weights = (weights / weights.sum()).astype(np.float32)
    centred = track - weights @ track[read]
    return centred / (np.sqrt(weights @ np.square(centred[read])) + 1e-6)


def with_audio(cohort: Cohort, input: str) -> Cohort:
    """The members whose recordings can give this input."""
    silent = cohort.members["audio_file"].is_null().to_numpy() & (
        input not in ("articulation", "trajectories")
    )
    if silent.all():
        raise AfdbError(f"--input {input} needs audio, and these recordings were imported as frames")
    return cohort.without(silent, f"no audio for the input {input}")


def _estimator_outputs(snapshot: Snapshot) -> Callable[[np.ndarray], tuple[np.ndarray, Posteriors]]:
    """The corpus's estimator on 16 kHz samples. It is loaded only if it is called."""
    estimator = cache(partial(corpus_estimator, snapshot))

    def outputs(samples: np.ndarray) -> tuple[np.ndarray, Posteriors]:
        scores, log = estimator().outputs(samples, RATE)
        return scores, Posteriors(estimator().phones, log)

    return outputs


def estimator_source(snapshot: Snapshot, cohort: Cohort, *, phones: bool) -> Source:
    """The 28 features. With `phones` also the posteriors, unless a member was imported without audio."""
    ids = cohort.recording_ids
    labels: tuple[str, ...] = ()
    if phones and not cohort.members["audio_file"].has_nulls():
        labels = posterior_phones(snapshot, ids[0])

    def read(frames: list[np.ndarray]) -> Iterator[np.ndarray]:
        stored, heard = dict(stored_scores(snapshot, ids)), stored_posteriors(snapshot, ids if labels else [])
        for recording_id, own in zip(ids, frames, strict=True):
            scores, posteriors = stored.pop(recording_id), next(heard, None)
            yield np.hstack([scores[own], np.exp(posteriors.log[own])]) if posteriors else scores[own]

    outputs = _estimator_outputs(snapshot)

    def measure(_: int, samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
        scores, posteriors = outputs(samples)
        return (np.hstack([scores, np.exp(posteriors.log)]) if labels else scores).take(
            frames, 0, mode="clip"
        )

    return Source(
        (*FEATURES, *(f"phone_{label}" for label in labels)),
        (*(group for group, values in GROUPS.items() for _ in values), *(PHONES for _ in labels)),
        read,
        measure,
        "articulatory features and phone posteriors" if labels else "articulatory features",
    )


def acoustic_source(snapshot: Snapshot, cohort: Cohort, *, spectrum: bool, periodicity: bool) -> Source:
    """MFCCs, measures of how periodic the voice is, or both."""
    from afdb.acoustics.periodicity import voice_tracks

    def measure(_: int, samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
        columns = [mfcc(samples).take(frames, axis=0, mode="clip")] if spectrum else []
        if periodicity:
            columns += map(voice_tracks(samples, frames).__getitem__, PERIODICITY)
        return np.column_stack(columns)

    def read(frames: list[np.ndarray]) -> Iterator[np.ndarray]:
        return map_audio(snapshot, cohort.members, lambda samples, row: measure(row, samples, frames[row]))

    named = {f"mfcc_{number}": "spectrum" for number in range(COEFFICIENTS) if spectrum}
    named |= {name: "periodicity" for name in PERIODICITY if periodicity}
    parts = [
        name for name, wanted in (("MFCCs", spectrum), ("measures of periodicity", periodicity)) if wanted
    ]
    return Source(tuple(named), tuple(named.values()), read, measure, " and ".join(parts))


def neural_source(snapshot: Snapshot, cohort: Cohort, encoder: str) -> Source:
    """The middle layer of the pretrained encoder with this name or folder."""
    files = encoder_files(encoder)

    def read(frames: list[np.ndarray]) -> Iterator[np.ndarray]:
        for rows, own in zip(encodings(snapshot, files, cohort.recording_ids), frames, strict=True):
            yield rows.take(own // FRAMES_PER_ROW, axis=0, mode="clip")

    model = cache(partial(Encoder, files))

    def measure(_: int, samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
        with _LOADING:
            loaded = model()
        return loaded.encode(samples).take(frames // FRAMES_PER_ROW, axis=0, mode="clip")

    channels = tuple(f"channel_{number}" for number in range(files.channels))
    description = f"activations of layer {files.layer} of {encoder} (SHA-256 of the weights: {files.digest})"
    return Source(channels, ("neural",) * files.channels, read, measure, description)


def precision_source(snapshot: Snapshot, cohort: Cohort) -> Source:
    """The posterior of the phone that the model's phone tier expects; NaN outside its phones."""
    ids = cohort.recording_ids
    tiers = snapshot.about(ids).sql(
        """SELECT recording_id, start_s, end_s, label FROM segments SEMI JOIN members USING (recording_id)
        WHERE tier = 'phones' AND source = 'model' AND label <> ''""",
        members=cohort.members.select("recording_id"),
    )
    if tiers.is_empty():
        raise AfdbError(
            f"--input precision needs the words of text {cohort.text_id}: import them, then run `afdb align`"
        )

    outputs = _estimator_outputs(snapshot)

    def precision(recording_id: str, posteriors: Posteriors, frames: np.ndarray) -> np.ndarray:
        expected = np.full(len(posteriors.log), np.nan)
        for _, start_s, end_s, label in tiers.filter(recording_id=recording_id).rows():
            if (phone := nearest_phone(label, posteriors.phones)) is not None:
                span = slice(frame_at(start_s), frame_at(end_s))
                expected[span] = np.exp(posteriors.log[span, phone])
        return expected.take(frames, mode="clip")[:, None]

    def read(frames: list[np.ndarray]) -> Iterator[np.ndarray]:
        return map(precision, ids, stored_posteriors(snapshot, ids), frames)

    def measure(row: int, samples: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return precision(ids[row], outputs(samples)[1], frames)

    return Source(("precision",), ("precision",), read, measure, "the posterior of the expected phone")


def map_audio(
    snapshot: Snapshot, members: pl.DataFrame, function: Callable[[np.ndarray, int], Answer]
) -> Iterator[Answer]:
    """`function` of each member's 16 kHz samples and row."""
    files = members["audio_file"].to_list()

    def job(row: int) -> Answer:
        return function(resample(*stored_audio(snapshot.root, files[row])), row)

    return parallel_map(job, range(members.height), description="Reading audio")
