"""The families of features that need the audio. None reads the pauses, which tell of the room."""

import numpy as np

from afdb.acoustics.cycles import cycle_tracks
from afdb.acoustics.periodicity import voice_tracks
from afdb.acoustics.spectrum import BANDS, COEFFICIENTS, cosine_basis, log_mel_of_speaker
from afdb.measures.clips.functionals import (
    Family,
    by_phone,
    course,
    distribution,
    mean_of,
    named,
    spread,
    tabulated,
)
from afdb.measures.clips.posteriorgram import PhoneSpans, Posteriorgram

_LEAST_FRAMES = 5
_COSINES = cosine_basis(BANDS, COEFFICIENTS)
_CEPSTRA = [f"c{number}" for number in range(COEFFICIENTS)]
_WIDE_BANDS = 16


def audio_families(heard: Posteriorgram, samples: np.ndarray, forced: PhoneSpans) -> dict[str, Family]:
    levels = log_mel_of_speaker(samples, heard.speech)
    cepstra, grouped = levels @ _COSINES, levels.reshape(len(levels), _WIDE_BANDS, -1)
    wide = grouped.mean(axis=2)
    # Neighbouring windows mostly overlap, so every second one is enough.
    frames = np.flatnonzero(heard.speech)[::2]
    tracks = voice_tracks(samples, frames)
    pitch = tracks.pop("pitch")
    source = tracks | cycle_tracks(samples, frames, pitch)
    phonation = np.column_stack([np.interp(np.arange(len(levels)), frames, own) for own in source.values()])
    movements = np.hstack([phonation, np.gradient(phonation, axis=0)])
    every = np.hstack([phonation, cepstra, wide])
    return {
        "voice": _voice(heard, frames, pitch, tracks | {"cycle_shimmer": source["cycle_shimmer"]}),
        "source": tabulated(
            distribution(movements[heard.speech]), [*source, *(f"{name}_slope" for name in source)]
        ),
        "phonation": by_phone(heard, forced, list(source), forced.means(phonation[forced.frames])),
        "course": tabulated(course(every[heard.speech]), [*source, *_CEPSTRA, *range(_WIDE_BANDS)]),
        "spectrum": _spectrum(heard, cepstra),
        "bands": _bands(heard, grouped, wide),
        "timbre": _timbre(heard, forced, cepstra),
    }


def _sonorants(heard: Posteriorgram) -> np.ndarray:
    """The frames that should be voiced, or all speech in a voice so poor that none seem so."""
    frames = heard.of_manner("vowel") | heard.of_manner("approx") | heard.of_manner("nasal")
    return frames if frames.sum() >= _LEAST_FRAMES else heard.speech


def _voice(
    heard: Posteriorgram, frames: np.ndarray, pitch: np.ndarray, tracks: dict[str, np.ndarray]
) -> Family:
    """The voice in the sonorants, from `tracks` at the `frames`."""
    sonorant = _sonorants(heard)[frames]
    pitch, tracks = pitch[sonorant], {name: own[sonorant] for name, own in tracks.items()}
    periodic = tracks["periodicity_low"] > 0.7
    steps = np.abs(np.diff(pitch))[np.diff(frames[sonorant]) == 2]
    # The noise in a voice matters most when there is little.
    tracks["harmonicity"] = -np.log(1.005 - tracks.pop("periodicity_low"))
    features = {
        "periodic_share": mean_of(periodic),
        "pitch_jump_share": mean_of(steps > 3),
        **spread("pitch", pitch[periodic]),
        **spread("pitch_step", np.log(steps + 0.1)),
    }
    for name, values in tracks.items():
        features |= spread(name, values)
    return features


def _spectrum(heard: Posteriorgram, cepstra: np.ndarray) -> Family:
    """The 39 MFCCs: their spread over the speech, and their mean in vowels less the cepstral mean."""
    deltas = np.gradient(cepstra, axis=0)
    coefficients = np.hstack([cepstra, deltas, np.gradient(deltas, axis=0)])
    speech, vowels = coefficients[heard.speech], coefficients[heard.of_manner("vowel")]
    centre, count = speech.mean(axis=0), cepstra.shape[1]
    names = [f"{order}{number}" for order in ("c", "d", "dd") for number in range(count)]
    features = named("mean", names[:count], centre[:count])
    features |= named("sd", names, np.log(speech.std(axis=0) + 1e-3))
    if len(vowels):
        features |= named("vowel", names, vowels.mean(axis=0) - centre)
    return features


def _bands(heard: Posteriorgram, grouped: np.ndarray, wide: np.ndarray) -> Family:
    """In 16 bands, the level of the speech, how it moves, and its roughness in time and frequency."""
    sonorants = _sonorants(heard)
    speech, slopes = np.sort(wide[heard.speech], axis=0), np.gradient(wide, axis=0)
    changes = np.sort(slopes[heard.speech], axis=0)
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


def _timbre(heard: Posteriorgram, forced: PhoneSpans, cepstra: np.ndarray) -> Family:
    """Each phone's cepstrum against the clip's mean, which leaves out the microphone."""
    values = forced.means(cepstra[forced.frames]) - cepstra[heard.speech].mean(axis=0)
    return by_phone(heard, forced, _CEPSTRA, values)
