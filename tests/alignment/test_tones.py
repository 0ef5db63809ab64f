"""A machine's sounds are found wherever they fall, and a voice is none."""

import numpy as np
import pytest
from scipy import signal

from afdb.acoustics.intrusions import find_intrusions
from afdb.acoustics.spectrum import HOP, RATE, resample
from afdb.demo.voices import speak
from testbed.intrusions import at_peak, beep, inserted, mixed
from testbed.tasks import held_vowel


def notes(pitches, seconds, fading=1.0):
    envelope = np.geomspace(1, fading, round(seconds * RATE))
    return np.concatenate([beep(RATE, seconds, hertz) * envelope for hertz in pitches])


def buzz(seconds):
    wave = signal.sawtooth(2 * np.pi * 130 * np.arange(round(seconds * RATE)) / RATE)
    return signal.sosfilt(signal.butter(4, 2500, fs=RATE, output="sos"), wave)


SOUNDS = {
    "warble": notes([950, 1250] * 10, 0.06),
    "tune": notes([1319, 1175, 740, 831, 1109, 988, 784, 659], 0.15, fading=0.3),
    "buzzer": buzz(1.2),
}


@pytest.fixture(scope="module")
def speech():
    text = "De kat pakt een koek van de tafel. De bakker kijkt toe en lacht naar de kinderen in de straat."
    return resample(*speak(text, "nl", variant="m1", words_per_minute=150))


def tones_in(samples):
    return find_intrusions(samples.astype(np.float32), np.ones(len(samples) // HOP, dtype=bool))[1]


@pytest.mark.parametrize(
    ("name", "add"), [*((name, inserted) for name in SOUNDS), ("warble", mixed), ("tune", mixed)]
)
def test_rings_and_buzzers_are_tones(speech, name, add):
    sound = np.pad(at_peak(SOUNDS[name], speech, -3), 20 * HOP)
    tones, first, end = tones_in(add(speech, sound, 180 * HOP)), 200, 200 + len(SOUNDS[name]) // HOP
    assert tones[first:end].all()
    assert not tones[: first - 40].any() and not tones[end + 40 :].any()


def test_a_short_vowel_and_an_electrolarynx_are_no_tones(speech):
    for voice in (held_vowel(1.2, np.random.default_rng(0)), buzz(3)):
        assert not tones_in(inserted(speech, np.pad(at_peak(voice, speech, 0), 20 * HOP), 0)).any()
