"""What `deviation` measures at each bin."""

from dataclasses import dataclass, replace

import numpy as np

from afdb.analyses.deviation.bins import TimeBins
from afdb.analyses.deviation.cases import overall_cases
from afdb.analyses.deviation.norms import Readings
from afdb.analyses.tracks import (
    PERIODICITY,
    Axis,
    Tracks,
    acoustic_tracks,
    feature_tracks,
    precision_tracks,
    with_audio,
)
from afdb.cohort.members import Cohort
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

FEWEST_CONTROLS = 4


@dataclass(frozen=True)
class BinnedCohort:
    """`groups` name the columns of the readings' pooling. `nasality` is (members, bins), if measured."""

    cohort: Cohort
    bins: TimeBins
    readings: Readings
    groups: list[str]
    nasality: np.ndarray | None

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
        narrowed = replace(self, readings=replace(self.readings, read=shared))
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


def binned_cohort(snapshot: Snapshot, cohort: Cohort, input: str, features: tuple[str, ...]) -> BinnedCohort:
    """The members who can be scored, with the mean of their input in each bin."""
    cohort = with_audio(cohort, input).checked((0, FEWEST_CONTROLS))
    axis = Axis.of(snapshot, cohort.text_id)
    # Voiced plosives and fricatives are noisy in a healthy voice too.
    sonorant = axis.has("manner_vowel") | axis.has("manner_nasal") | axis.has("manner_approx")
    usable = sonorant if input == "voice" else axis.speech
    if not usable.any():
        raise AfdbError(f"--input voice needs vowels, and text {cohort.text_id} has none")
    bins = TimeBins.of(axis, usable)
    tracks = _tracks(snapshot, cohort, input)
    if input != "precision":  # Its gaps are also the speaker's own pauses.
        tracks.trim_breaks(axis.speech)
    tracks = replace(tracks, values=bins.means(tracks.values))
    nasality = None
    if "manner_nasal" in tracks.channels:
        nasality = np.nan_to_num(tracks.values[:, :, tracks.channels.index("manner_nasal")])
    tracks = tracks.only(features)
    groups = list(dict.fromkeys(tracks.groups))
    membership = np.equal.outer(tracks.groups, groups)
    read = np.isfinite(tracks.values[:, :, 0])
    shortfall = input in ("voice", "precision")
    readings = Readings(
        np.nan_to_num(tracks.values), read, bins.lengths, membership / membership.sum(axis=0), shortfall
    )
    return BinnedCohort(cohort, bins, readings, groups, nasality).scorable()


def _tracks(snapshot: Snapshot, cohort: Cohort, input: str) -> Tracks:
    """`voice` and `precision` run from 0 (ideal) to 1: a clearer voice than the controls' is no fault."""
    if input == "trajectories":
        return feature_tracks(snapshot, cohort)
    if input == "mfcc":
        return acoustic_tracks(snapshot, cohort, spectrum=True, periodicity=False)
    if input == "precision":
        tracks = precision_tracks(snapshot, cohort)
        return replace(tracks, values=1 - tracks.values)
    prominence, low, high = np.moveaxis(
        acoustic_tracks(snapshot, cohort, spectrum=False, periodicity=True).values, 2, 0
    )
    return Tracks(np.stack([10 ** (-prominence / 20), 1 - low, 1 - high], axis=2), PERIODICITY, PERIODICITY)
