"""A machine's sounds are found wherever they fall, and a voice is none."""

import numpy as np
import pytest

from afdb.acoustics.intrusions import find_intrusions
from afdb.acoustics.spectrum import HOP, RATE, resample
from afdb.demo.voices import speak
from testbed.intrusions import at_peak, buzz, inserted, mixed, tune
from testbed.tasks import held_vowel

SOUNDS = {
    "warble": tune(RATE, [950, 1250] * 10, 0.06),
    "tune": tune(RATE, [1319, 1175, 740, 831, 1109, 988, 784, 659], 0.15, fading=0.3),
    "buzzer": buzz(RATE, 1.2),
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
    for voice in (held_vowel(1.2, np.random.default_rng(0)), buzz(RATE, 3)):
        assert not tones_in(inserted(speech, np.pad(at_peak(voice, speech, 0), 20 * HOP), 0)).any()
