"""The families of features that need the audio. None reads the pauses, which tell of the room."""

import numpy as np

from afdb.acoustics.cycles import cycle_tracks
from afdb.acoustics.periodicity import voice_tracks
from afdb.acoustics.spectrum import BANDS, COEFFICIENTS, HOP, cosine_basis, log_mel
from afdb.measures.clips.functionals import (
    Features,
    by_phone,
    course,
    distribution,
    mean_of,
    named,
    spread,
    tabulated,
)
from afdb.measures.clips.hearing import Hearing, Phones

_LEAST_FRAMES = 5
_COSINES = cosine_basis(BANDS, COEFFICIENTS)
_CEPSTRA = [f"c{number}" for number in range(COEFFICIENTS)]
_WIDE_BANDS = 16


def sound_families(hearing: Hearing, samples: np.ndarray, forced: Phones) -> dict[str, Features]:
    # Resampling can leave the samples a frame short.
    levels = log_mel(np.pad(samples, (0, HOP)))[: len(hearing.scores)]
    cepstra, grouped = levels @ _COSINES, levels.reshape(len(levels), _WIDE_BANDS, -1)
    wide = grouped.mean(axis=2)
    # Neighbouring windows mostly overlap, so every second one is enough.
    frames = np.flatnonzero(hearing.speech)[::2]
    tracks = voice_tracks(samples, frames)
    pitch = tracks.pop("pitch")
    source = tracks | cycle_tracks(samples, frames, pitch)
    phonation = np.column_stack([np.interp(np.arange(len(levels)), frames, own) for own in source.values()])
    movements = np.hstack([phonation, np.gradient(phonation, axis=0)])
    every = np.hstack([phonation, cepstra, wide])
    return {
        "voice": _voice(hearing, frames, pitch, tracks),
        "source": tabulated(
            distribution(movements[hearing.speech]), [*source, *(f"{name}_slope" for name in source)]
        ),
        "phonation": by_phone(hearing, forced, list(source), forced.means(phonation[forced.frames])),
        "course": tabulated(course(every[hearing.speech]), [*source, *_CEPSTRA, *range(_WIDE_BANDS)]),
        "spectrum": _spectrum(hearing, cepstra),
        "bands": _bands(hearing, grouped, wide),
        "timbre": _timbre(hearing, forced, cepstra),
    }


def _sonorants(hearing: Hearing) -> np.ndarray:
    """The frames that should be voiced, or all speech in a voice so poor that none seem so."""
    frames = hearing.of_manner("vowel") | hearing.of_manner("approx") | hearing.of_manner("nasal")
    return frames if frames.sum() >= _LEAST_FRAMES else hearing.speech


def _voice(
    hearing: Hearing, frames: np.ndarray, pitch: np.ndarray, tracks: dict[str, np.ndarray]
) -> Features:
    """The voice in the sonorants, from `tracks` at the `frames`."""
    sonorant = _sonorants(hearing)[frames]
    pitch, tracks = pitch[sonorant], {name: own[sonorant] for name, own in tracks.items()}
    periodic = tracks["periodicity_low"] > 0.7
    steps = np.abs(np.diff(pitch))[np.diff(frames[sonorant]) == 2]
    # The noise in a voice matters most when there is little.
    tracks["harmonicity"] = -np.log(1.005 - tracks.pop("periodicity_low"))
    tracks["shimmer"] = np.log(tracks["shimmer"] + 0.05)
    features = {
        "periodic_share": mean_of(periodic),
        "pitch_jump_share": mean_of(steps > 3),
        **spread("pitch", pitch[periodic]),
        **spread("pitch_step", np.log(steps + 0.1)),
    }
    for name, values in tracks.items():
        features |= spread(name, values)
    return features


def _spectrum(hearing: Hearing, cepstra: np.ndarray) -> Features:
    """The 39 MFCCs: their spread over the speech, and their mean in vowels less the cepstral mean."""
    deltas = np.gradient(cepstra, axis=0)
    coefficients = np.hstack([cepstra, deltas, np.gradient(deltas, axis=0)])
    speech, vowels = coefficients[hearing.speech], coefficients[hearing.of_manner("vowel")]
    centre, count = speech.mean(axis=0), cepstra.shape[1]
    names = [f"{order}{number}" for order in ("c", "d", "dd") for number in range(count)]
    features = named("mean", names[:count], centre[:count])
    features |= named("sd", names, np.log(speech.std(axis=0) + 1e-3))
    if len(vowels):
        features |= named("vowel", names, vowels.mean(axis=0) - centre)
    return features


def _bands(hearing: Hearing, grouped: np.ndarray, wide: np.ndarray) -> Features:
    """In 16 bands, the level of the speech, how it moves, and its roughness in time and frequency."""
    sonorants = _sonorants(hearing)
    speech, slopes = np.sort(wide[hearing.speech], axis=0), np.gradient(wide, axis=0)
    changes = np.sort(slopes[hearing.speech], axis=0)
    low, middle, high = (len(speech) * share // 100 for share in (10, 50, 90))
    statistics = {
        "low": speech[low],
        "middle": speech[middle],
        "high": speech[high],
        "range": speech[high] - speech[low],
        "rise": changes[high],
        "fall": changes[low],
        "flutter": np.abs(np.diff(wide, 2, axis=0, prepend=wide[:1], append=wide[-1:]))[sonorants].mean(
            axis=0
        ),
        "ripple": np.abs(np.diff(grouped[sonorants], 2, axis=2)).mean(axis=(0, 2)),
    }
    return tabulated(statistics, range(_WIDE_BANDS))


def _timbre(hearing: Hearing, forced: Phones, cepstra: np.ndarray) -> Features:
    """Each phone's cepstrum against the clip's mean, which leaves out the microphone."""
    values = forced.means(cepstra[forced.frames]) - cepstra[hearing.speech].mean(axis=0)
    return by_phone(hearing, forced, _CEPSTRA, values)
