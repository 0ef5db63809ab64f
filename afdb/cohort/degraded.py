"""Which members were recorded in noise, through a narrow band, or clipped. That alone seems an impairment."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from statistics import median_low

import numpy as np
import polars as pl

from afdb.acoustics.degradation import Degradation, noise_levels
from afdb.recordings.audio import stored_audio
from afdb.recordings.speech import set_aside
from afdb.store.snapshot import Snapshot
from afdb.workers import parallel_map

# A dull microphone or a weak /s/ also lowers the bandwidth, but not this far.
_TELEPHONE_HZ = 4200
# The estimator hears up to here.
_HEARD_HZ = 7600
# Each value is rounded to the next worse step, so a recording's degradation depends on no other's.
# Up to the first step, it hardly moves a score.
_TELEPHONE_STEPS = [-3400, -2800, -2000]
_CLIPPED_STEPS = [0.002, 0.006, 0.02, 0.06, 0.2, 0.5]
# Noise counts from these levels against the speech: its rumble under 900 Hz, or its hiss above that.
_RUMBLE_DB, _HISS_DB = -18, -27
# Each band of it is then rounded to such a step, or to nothing if it is under the least level.
_NOISE_STEP_DB, _LEAST_NOISE_DB = 4, -38
# Without a look at the audio, a recording counts as noisy if it is this far under the better quarter.
_NOISY_SNR_DB, _NOISIER_DB = 20, 10


def _next_step(value: float, steps: Sequence[float]) -> float:
    return steps[min(bisect_left(steps, value), len(steps) - 1)]


def _rounded_noise(levels: np.ndarray) -> tuple[float, ...]:
    rumble, hiss = levels.reshape(2, -1).sum(axis=1)
    is_noisy = rumble > 10 ** (_RUMBLE_DB / 10) or hiss > 10 ** (_HISS_DB / 10)
    decibels = _NOISE_STEP_DB * np.rint(10 * np.log10(levels + 1e-9) / _NOISE_STEP_DB)
    return tuple((10 ** (decibels / 10) * (decibels > _LEAST_NOISE_DB) * is_noisy).tolist())


def _stated_degradations(members: pl.DataFrame) -> list[Degradation]:
    """Each member's band and clipping, which `ingest` measured."""
    found = []
    for rate, bandwidth, clipping in members["sample_rate", "bandwidth_hz", "clipping"].rows():
        highest_hz = rate / 2 if rate and rate / 2 < _HEARD_HZ else np.inf
        if bandwidth and bandwidth < _TELEPHONE_HZ:
            highest_hz = -_next_step(-bandwidth, _TELEPHONE_STEPS)
        is_clipped = (clipping or 0) > _CLIPPED_STEPS[0]
        found.append(Degradation(highest_hz, _next_step(clipping, _CLIPPED_STEPS) if is_clipped else 0.0))
    return found


def recorded_worse(members: pl.DataFrame) -> np.ndarray:
    """Which members are noisy, clipped or narrow in band by their stored figures, unless all are alike."""
    stated, snr = _stated_degradations(members), pl.col("snr_db")
    is_noisy = (snr < _NOISY_SNR_DB) & (snr < snr.quantile(0.75, "higher") - _NOISIER_DB)
    they_differ = len(set(stated)) > 1
    is_unlike = [they_differ and own != Degradation() for own in stated]
    return members.select(is_noisy.fill_null(False)).to_series().to_numpy() | np.array(is_unlike, bool)


def degradations(snapshot: Snapshot, members: pl.DataFrame) -> list[Degradation]:
    """Each member's, with the noise in their audio. Without a pause, that may be breath, and is left out."""
    aside = set_aside(snapshot, members["recording_id"])

    def noise(recording: tuple[str, str, float | None]) -> tuple[float, ...]:
        name, file, snr_db = recording
        if snr_db is None:
            return Degradation().noise
        return _rounded_noise(noise_levels(*aside[name].cut_from(stored_audio(snapshot.root, file))))

    rows = members["recording_id", "audio_file", "snr_db"].rows()
    noises = parallel_map(noise, rows, description="Measuring noise")
    return [
        stated._replace(noise=own) for stated, own in zip(_stated_degradations(members), noises, strict=True)
    ]


def common_grounds(
    own: Sequence[Degradation], speakers: Sequence[str], is_control: np.ndarray
) -> dict[Degradation, np.ndarray]:
    """The degradations in which members meet the controls, and who does in each. Empty if all are alike.

    A member takes on what most controls have, and what their own other recordings have: noise hides part of
    an impairment, which would pass for recovery.
    """
    if len(set(own)) < 2 or not is_control.any():
        return {}
    usual = Degradation.among(list(compress(own, is_control)), median_low)
    of_speaker: dict[str, list[Degradation]] = defaultdict(lambda: [usual])
    for speaker, degradation in zip(speakers, own, strict=True):
        of_speaker[speaker].append(degradation)
    grounds = [Degradation.among(of_speaker[speaker], max) for speaker in speakers]
    return {
        ground: np.array([each == ground for each in grounds])
        for ground in sorted(set(grounds) - {Degradation()})
    }
