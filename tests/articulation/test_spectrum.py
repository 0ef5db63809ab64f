import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, signal

from afdb.acoustics import spectrum
from afdb.acoustics.spectrum import BAND_HZ, RATE, log_mel, mel_filters, mel_power, mfcc, resample
from afdb.timebase import frame_count


def noise(samples):
    return np.random.default_rng(samples).normal(0, 0.1, samples).astype(np.float32)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_a_tone_is_in_its_band_at_any_rate(rate):
    tone = np.sin(2 * np.pi * BAND_HZ[30] * np.arange(rate) / rate)
    assert set(log_mel(resample(tone, rate)).argmax(axis=1)) == {30}


def test_windows_are_centred_on_their_frames():
    click = np.zeros(RATE, dtype=np.float32)
    click[4079:4081] = 1  # The middle of frame 25.
    power = mel_power(click, 0, 100)[:, 20]
    assert power.argmax() == 25
    assert power[24] == pytest.approx(power[26], rel=1e-3)


def test_mfccs_agree_with_scipy_but_for_the_level():
    samples = noise(RATE)
    _, _, stft = signal.stft(samples[40:], window="hann", nperseg=400, noverlap=240, nfft=512, boundary=None)
    expected = fft.dct(np.log(np.abs(stft.T) ** 2 @ mel_filters(64, 50, 7600)), norm="ortho")[:90, :13]
    assert np.abs(mfcc(samples)[1:91, 1:] - expected[:, 1:]).mean() < 0.03


@given(st.integers(0, 3000), st.floats(1e-4, 1e4))
def test_any_length_and_gain(length, gain):
    samples = noise(length)
    assert log_mel(samples).shape == (frame_count(length, RATE), 64)
    np.testing.assert_allclose(log_mel(samples * np.float32(gain)), log_mel(samples), atol=1e-3)


def test_silence_is_finite():
    assert np.isfinite(mfcc(np.zeros(RATE, dtype=np.float32))).all()


def test_long_recordings_take_the_same_values_without_keeping_them(monkeypatch):
    samples = noise(50 * RATE)
    kept = log_mel(samples)
    monkeypatch.setattr(spectrum, "_KEPT_FRAMES", 10)
    np.testing.assert_array_equal(log_mel(samples), kept)
