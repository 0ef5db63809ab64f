"""Other sounds in a recording move neither the speaker's scores nor the quality figures."""

import numpy as np
import pytest
from scipy import signal

from afdb.acoustics.quality import QualityMeter
from afdb.acoustics.spectrum import HOP, RATE, log_mel, resample, speech_power, typical_power
from afdb.acoustics.voices import find_voices
from afdb.demo.voices import speak
from afdb.formats.audio import read_audio
from afdb.formats.flac import quantised
from testbed.intrusions import at_peak, beep, click, cough, inserted

TEXT = "De kat zit op de mat en eet een kleine vis. Daarna gaat hij buiten in de zon liggen slapen."
TALK = "Goedemorgen, gaat u maar zitten. Leest u straks deze tekst rustig voor, in uw eigen tempo. "


def room(seconds):
    return np.random.default_rng(0).normal(0, 2e-5, round(seconds * RATE))


def recorded(sound, pause_s=0.4):
    sound = np.pad(0.02 * sound / abs(sound).max(), round(pause_s * RATE))
    sound = sound[: len(sound) // HOP * HOP]
    return (sound + room(len(sound) / RATE)).astype(np.float32)


def held_vowel():
    times = np.arange(3 * RATE) / RATE
    pulses = signal.sawtooth(2 * np.pi * (123 * times + 0.1 * np.sin(2 * np.pi * 5 * times)))
    return signal.lfilter(*signal.iirpeak(700, 3, RATE), pulses)


@pytest.fixture(scope="module")
def takes():
    return {
        "reading": recorded(resample(*speak(TEXT))),
        "whisper": recorded(resample(*speak(TEXT, variant="whisper"))),
        "short clip": recorded(resample(*speak("Pak de bal."))),
        "vowel": recorded(held_vowel(), 0.1),
        "trimmed vowel": recorded(held_vowel(), 0),
    }


def figures(samples):
    meter = QualityMeter(RATE, 24)
    meter.add(samples := quantised(samples, 24))
    return meter.figures(samples, find_voices(samples, len(samples) // HOP))


def assert_unmoved(clean, sound, frame):
    """The spectrum away from a sound that is put in at a frame is as it was, and so are the figures."""
    sound = np.pad(sound, (0, -len(sound) % HOP))
    spoilt = inserted(clean, sound, frame * HOP)
    before, after = log_mel(clean), np.delete(log_mel(spoilt), range(frame, frame + len(sound) // HOP), 0)
    speech = (before.max(axis=1) > -6) & (abs(np.arange(len(before)) - frame) > 3)
    decibels = abs(after - before).mean(axis=1)[speech] * 10 / np.log(10)
    assert decibels.mean() < 1
    return figures(clean), figures(spoilt)


@pytest.mark.parametrize("take", ["reading", "whisper", "short clip", "vowel", "trimmed vowel"])
@pytest.mark.parametrize(
    ("sound", "decibels"),
    [(cough(RATE), 26), (cough(RATE, 0.6), 12), (beep(RATE), 14), (beep(RATE, 2, 440), 4), (click(RATE), 40)],
    ids=["cough", "long cough", "beep", "long beep", "clipped click"],
)
def test_loud_sounds(takes, take, sound, decibels):
    clean = takes[take]
    for frame in (0, len(clean) // HOP // 2):
        before, after = assert_unmoved(clean, at_peak(sound, clean, decibels), frame)
        assert after["clipping"] == 0
        assert after["bandwidth_hz"] == pytest.approx(before["bandwidth_hz"], rel=0.1)
        if take != "trimmed vowel":
            assert after["snr_db"] == pytest.approx(before["snr_db"], abs=2)


@pytest.mark.parametrize("take", ["reading", "whisper", "vowel"])
@pytest.mark.parametrize(("repeats", "decibels"), [(1, 12), (4, 12), (4, 20), (4, -15)])
def test_another_voice_first_even_if_it_talks_longer(takes, take, repeats, decibels):
    clean, talk = takes[take], recorded(resample(*speak(TALK * repeats, variant="f2")))
    powers = [typical_power(speech_power(own, len(own) // HOP)) for own in (clean, talk)]
    assert_unmoved(clean, talk * np.sqrt(powers[0] / powers[1]) * 10 ** (decibels / 20), 0)


def test_little_speech_in_a_long_file(takes):
    clean, long = takes["short clip"], room(120) + 1e-4 * beep(RATE, 120, 50)
    long[RATE * 30 : RATE * 30 + 4800] += at_peak(cough(RATE), clean, -25)
    before, after = assert_unmoved(clean, long, 0)
    assert after["bandwidth_hz"] == pytest.approx(before["bandwidth_hz"], rel=0.1)


def test_a_vowel_has_the_right_snr_or_none(takes):
    planted = 20 * np.log10(takes["trimmed vowel"].std() / room(1).std())
    assert figures(takes["vowel"])["snr_db"] == pytest.approx(planted, abs=1)
    assert figures(takes["trimmed vowel"])["snr_db"] is None


def test_clean_recordings_hold_one_voice(shared_data):
    folders = [shared_data / name / "audio" for name in ("stella", "saarbruecken", "sustained")]
    files = [file for folder in folders for file in sorted(folder.iterdir())[1::12]]
    shares = []
    for file in files:
        samples = resample(*read_audio(file))
        shares.append(find_voices(samples, len(samples) // HOP).main.mean())
    assert np.mean(np.array(shares) > 0.95) > 0.9
