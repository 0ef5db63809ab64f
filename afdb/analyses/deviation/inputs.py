"""What `deviation` measures at each bin, and the options that choose it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

import numpy as np

from afdb.acoustics.degradation import Degradation
from afdb.alignment.trajectories import frames_by_text
from afdb.analyses import tracks as sources
from afdb.analyses.deviation.bins import TimeBins
from afdb.analyses.deviation.cases import overall_cases
from afdb.analyses.deviation.norms import Degraded, Readings
from afdb.analyses.options import TrackParameters
from afdb.analyses.tracks import (
    PHONE_FLOOR,
    PHONES,
    Axis,
    Source,
    Tracks,
    aligned_tracks,
    standardised,
    tracks_by_text,
    with_audio,
)
from afdb.articulation.features import FEATURES
from afdb.cohort.degraded import common_grounds, degradations
from afdb.cohort.members import Cohort
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

# Nasality is near zero in healthy vowels, where its logarithm would make much of nothing.
_NASALITY_FLOOR = 0.01

FEWEST_CONTROLS = 4


@dataclass(frozen=True, kw_only=True)
class InputParameters(TrackParameters):
    input: Annotated[
        Literal["articulation", "trajectories", "neural", "precision", "voice", "mfcc"],
        "What deviation compares: the features with the phone posteriors, the features alone, a pretrained "
        "encoder, the posterior of the expected phones, the voice's aperiodicity, or MFCCs.",
    ] = "articulation"


@dataclass(frozen=True)
class BinnedCohort:
    """`groups` has each feature group's channels, and `nasality` (members, bins) is a log, if measured.

    `method` is a sentence for a methods paragraph.
    """

    cohort: Cohort
    bins: TimeBins
    readings: Readings
    groups: Mapping[str, np.ndarray]
    nasality: np.ndarray | None
    method: str

    def of_group(self, name: str) -> Readings:
        scale = 1 if self.readings.shortfall else _shares(list(self.groups))[name] ** -0.5
        return self.readings.changed(lambda values: values[:, :, self.groups[name]] * scale)

    def without(self, which: np.ndarray, reason: str) -> "BinnedCohort":
        nasality = None if self.nasality is None else self.nasality[~which]
        cohort = self.cohort.without(which, reason).checked((0, FEWEST_CONTROLS))
        return replace(self, cohort=cohort, readings=self.readings.of(~which), nasality=nasality)

    def scores(self) -> np.ndarray:
        return overall_cases(self.readings, self.cohort.is_control, self.cohort.covariates).z

    def at_shared_bins(self) -> "BinnedCohort":
        """Only the bins that a speaker read at all visits. Reading further must not pass for change."""
        speakers = self.cohort.members["speaker_id"].rle_id().to_numpy()
        firsts = np.flatnonzero(np.diff(speakers, prepend=-1))
        shared = np.logical_and.reduceat(self.readings.read, firsts)[speakers]
        narrowed = replace(self, readings=self.readings.within(shared))
        return narrowed.without(~shared.any(axis=1), "no place was read at all visits").scorable()

    def scorable(self) -> "BinnedCohort":
        """Without the members who cannot be compared with the controls."""
        unscored = np.isnan(self.scores())
        if unscored[self.cohort.is_control].all():
            raise AfdbError(
                "The controls give no norm: they are copies of one recording, have read different parts of "
                "the text, or are too few for the covariates."
            )
        if not unscored.any():
            return self
        return self.without(unscored, "too few controls have read the same places").scorable()


def binned_cohort(snapshot: Snapshot, cohort: Cohort, parameters: InputParameters) -> BinnedCohort:
    """The members who can be scored, with their input in each bin."""
    cohort = with_audio(cohort, parameters.input).checked((0, FEWEST_CONTROLS))
    return next(binned_texts(snapshot, cohort, parameters)).scorable()


def binned_texts(snapshot: Snapshot, cohort: Cohort, parameters: InputParameters) -> Iterator[BinnedCohort]:
    """Each text's readers, from one pass over the corpus. The members are aligned, and ordered by text."""
    texts = cohort.members.partition_by("text_id")
    text_ids = [readers["text_id"][0] for readers in texts]
    axes = Axis.of_texts(snapshot, text_ids)
    bins = [_bins(axis, text_id, parameters.input) for axis, text_id in zip(axes, text_ids, strict=True)]
    reducers = [partial(_bin_means, parameters.input, own) for own in bins]
    source = _source(snapshot, cohort, parameters)
    tracks = tracks_by_text(frames_by_text(snapshot, texts), axes, source, reducers)
    for text_id, own in zip(text_ids, bins, strict=True):
        readers = replace(cohort.only(cohort.members["text_id"] == text_id), text_id=text_id)
        yield _degraded_alike(snapshot, _binned(readers, own, next(tracks), parameters), parameters)


def _degraded_alike(snapshot: Snapshot, binned: BinnedCohort, parameters: InputParameters) -> BinnedCohort:
    """With each degraded member, and the controls, heard again on their common ground."""
    cohort, bins, members = binned.cohort, binned.bins, binned.cohort.members
    if members["audio_file"].has_nulls():
        return binned
    own = degradations(snapshot, members)
    if not (grounds := common_grounds(own, members["speaker_id"].to_list(), cohort.is_control)):
        return binned
    source, means = _source(snapshot, cohort, parameters), partial(_bin_means, parameters.input, bins)
    degraded, nasalities = [], []
    for degradation, which in grounds.items():
        heard = which | cohort.is_control
        through = source.degraded(snapshot, cohort, np.flatnonzero(heard), degradation)
        tracks = aligned_tracks(snapshot, cohort.only(heard), bins.axis, through, means)
        again = _binned(cohort, bins, tracks, parameters)
        degraded.append(Degraded(which, _with_rows(binned.readings.values, heard, again.readings.values)))
        if binned.nasality is not None and again.nasality is not None:
            nasalities.append(_with_rows(binned.nasality, heard, again.nasality))
    readings, nasality = replace(binned.readings, degraded=tuple(degraded)), binned.nasality
    if nasality is not None:
        # Clipping sounds nasal.
        nasality = readings.evened_out([nasality, *nasalities], cohort.is_control)
    ids = [name for name, each in zip(cohort.recording_ids, own, strict=True) if each != Degradation()]
    return replace(
        binned,
        cohort=replace(cohort, degraded_alike=tuple(ids)),
        readings=readings,
        nasality=nasality,
        method=f"{binned.method} Noisy, clipped or narrow-band recordings met controls degraded alike.",
    )


def _with_rows(values: np.ndarray, which: np.ndarray, rows: np.ndarray) -> np.ndarray:
    changed = values.copy()
    changed[which] = rows
    return changed


def _bins(axis: Axis, text_id: str, input: str) -> TimeBins:
    # Voiced plosives and fricatives are noisy in a healthy voice too.
    sonorant = axis.has("manner_vowel") | axis.has("manner_nasal") | axis.has("manner_approx")
    usable = sonorant if input == "voice" else axis.speech
    if not usable.any():
        raise AfdbError(f"--input voice needs vowels, and text {text_id} has none")
    return TimeBins.of(axis, usable)


def _binned(cohort: Cohort, bins: TimeBins, tracks: Tracks, parameters: InputParameters) -> BinnedCohort:
    input = parameters.input
    nasality = None
    if "manner_nasal" in tracks.channels:
        roots = np.nan_to_num(tracks.values[:, :, tracks.channels.index("manner_nasal")])
        nasality = np.log(roots**2 + _NASALITY_FLOOR)
    tracks = tracks.only(parameters.features)
    read, values = np.isfinite(tracks.values[:, :, 0]), np.nan_to_num(tracks.values, copy=False)
    groups = {group: np.equal(tracks.groups, group) for group in tracks.groups}
    shortfall = input in ("voice", "precision")
    if input in ("neural", "mfcc"):
        values = _unit(values)
    elif not shortfall:
        shares = _shares(list(groups))
        values *= np.sqrt([shares[group] for group in tracks.groups])
    classes = np.array(list(bins.phone_classes().values()), bool).reshape(-1, len(bins.starts)).T
    readings = Readings(values, read, bins.lengths, classes, shortfall)
    measured = "how far it fell short of the ideal in" if shortfall else "its distance to the controls in"
    method = (
        f"A recording's deviation was {measured} {tracks.description}. The logarithm was averaged over the "
        "aligned speech that it had read, and standardised against left-out controls at the same places. "
        "Controls who were outliers by Rosner's test, or lay over 6 SDs out, took no part in the norm."
    )
    return BinnedCohort(cohort, bins, readings, groups, nasality, method)


def _shares(groups: list[str]) -> dict[str, float]:
    """Each group's part in the distance. The phones count as much as all the features together."""
    weights = {group: max(len(groups) - 1, 1) if group == PHONES else 1 for group in groups}
    return {group: weight / sum(weights.values()) for group, weight in weights.items()}


def _source(snapshot: Snapshot, cohort: Cohort, parameters: InputParameters) -> Source:
    match parameters.input:
        case "neural":
            return sources.neural_source(snapshot, cohort, parameters.encoder)
        case "mfcc":
            return sources.acoustic_source(snapshot, cohort, spectrum=True, periodicity=False)
        case "voice":
            return sources.acoustic_source(snapshot, cohort, spectrum=False, periodicity=True)
        case "precision":
            return sources.precision_source(snapshot, cohort)
    return sources.estimator_source(snapshot, cohort, phones=parameters.input == "articulation")


def _bin_means(input: str, bins: TimeBins, track: np.ndarray) -> np.ndarray:
    """`voice` and `precision` run from 0 (ideal) to 1: a clearer voice than the controls' is no fault."""
    match input:
        case "neural" | "mfcc":
            return bins.means(standardised(track, bins.axis))
        case "voice":
            return bins.means(np.column_stack([10 ** (-track[:, 0] / 20), 1 - track[:, 1:]]).clip(min=0))
        case "precision":
            return bins.means(1 - track)
    features, phones = np.hsplit(track, [len(FEATURES)])
    # The roots of a group's probabilities have unit length, so that this is Hellinger's distance.
    return np.hstack([bins.means(np.sqrt(features)), _unit(bins.means(np.log1p(phones / PHONE_FLOOR)))])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.vector_norm(vectors, axis=-1, keepdims=True) + 1e-9)
