"""The signal measures against Praat's own commands, other libraries, and sounds with known answers."""

import numpy as np
import parselmouth
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call
from scipy import linalg, signal, stats

from afdb.acoustics.closure import closure_duration
from afdb.acoustics.cycles import cycle_tracks
from afdb.acoustics.lpc import lpc_cepstra
from afdb.acoustics.periodicity import voice_tracks
from afdb.acoustics.praat import analyse
from afdb.demo.voices import speak
from afdb.measures.clips.functionals import course, distribution

RATE = 16000


def vowel(hertz=125, noise=0.0, seconds=0.5):
    times = np.arange(round(RATE * seconds)) / RATE
    source = sum(np.cos(2 * np.pi * hertz * k * times) / k for k in range(1, int(7000 / hertz)))
    source += noise * np.random.default_rng(0).normal(size=len(times))
    return (0.1 * source).astype(np.float32)


@pytest.fixture(scope="module")
def speech():
    audio = speak("De kat eet koeken.", "nl")
    sound = parselmouth.Sound(audio.samples.astype(float), audio.rate)
    return sound, analyse(*audio, formant_ceiling_hz=5500)


def test_summaries_equal_praats_commands(speech):
    sound, (summary, _) = speech
    pitch = call(sound, "To Pitch", 0, 75, 600)
    pulses = call(sound, "To PointProcess (periodic, cc)", 75, 600)
    formant = call(sound, "To Formant (burg)", 0, 5, 5500, 0.025, 50)
    expected = {
        "pitch_mean_hz": call(pitch, "Get mean", 0, 0, "Hertz"),
        "intensity_db": call(call(sound, "To Intensity", 100, 0, "yes"), "Get mean", 0, 0, "energy"),
        "hnr_db": call(call(sound, "To Harmonicity (cc)", 0.01, 75, 0.1, 1), "Get mean", 0, 0),
        "jitter": call(pulses, "Get jitter (local)", 0, 0, 0.0001, 0.02, 1.3),
        "shimmer": call([sound, pulses], "Get shimmer (local)", 0, 0, 0.0001, 0.02, 1.3, 1.6),
        "f2_hz": call(formant, "Get mean", 2, 0, 0, "hertz"),
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=1e-9)


def test_tracks_equal_praats_values_at_frame_centres(speech):
    sound, (summary, tracks) = speech
    times = (np.arange(len(tracks["pitch_hz"])) + 0.5) / 100
    pitch, formant = sound.to_pitch(), sound.to_formant_burg()
    np.testing.assert_allclose(tracks["pitch_hz"], [pitch.get_value_at_time(time) for time in times])
    np.testing.assert_allclose(tracks["f2_hz"], [formant.get_value_at_time(2, time) for time in times])
    for name in ("jitter", "shimmer"):
        assert np.nanmean(tracks[name]) == pytest.approx(summary[name], rel=0.4)


@pytest.mark.parametrize("samples", [np.random.default_rng(1).normal(size=1600) / 10, np.zeros(4000)])
def test_an_unvoiced_sound_is_undefined_not_an_error(samples):
    summary, tracks = analyse(samples, RATE, formant_ceiling_hz=5500)
    assert np.isnan([summary["pitch_mean_hz"], summary["jitter"], summary["shimmer"]]).all()
    assert np.isnan(tracks["shimmer"]).all()


@given(hertz=st.floats(80, 400), gain=st.floats(0.01, 5))
def test_quick_pitch_finds_the_period_at_any_gain(hertz, gain):
    frames = np.arange(5, 15)
    tracks, louder = (voice_tracks(vowel(hertz, 0.05, 0.2) * np.float32(each), frames) for each in (1, gain))
    assert np.median(100 * 2 ** (tracks["pitch"] / 12)) == pytest.approx(hertz, rel=0.02)
    assert louder["cpp"] == pytest.approx(tracks["cpp"], abs=0.1)


def test_breath_noise_lowers_prominence_and_periodicity():
    voices = [voice_tracks(vowel(noise=noise), np.arange(5, 45)) for noise in (0.05, 0.3, 1, 4)]
    for name in ("cpp", "periodicity_low", "periodicity_high"):
        assert (np.diff([tracks[name].mean() for tracks in voices]) < 0).all(), name


def cycles_of(samples):
    frames = np.arange(5, 45)
    tracks = cycle_tracks(samples, frames, voice_tracks(samples, frames)["pitch"])
    return {name: np.median(track) for name, track in tracks.items()}


def pulses(periods, heights):
    """Glottal pulses through one resonance, which has died away before the next."""
    source = np.zeros(8000)
    source[np.cumsum(np.resize(periods, 58))] = np.resize(heights, 58)
    return signal.lfilter([1], np.poly(0.9 * np.exp([0.2j, -0.2j])).real, source).astype(np.float32)


def test_cycles_show_the_planted_jitter_and_shimmer():
    pitch, frames = np.full(40, 12 * np.log2(1.25)), np.arange(5, 45)
    steady, uneven, rough = (
        cycle_tracks(pulses(*each), frames, pitch) for each in ((128, 1), ([126, 130], 1), (128, [1, 0.8]))
    )
    assert np.exp(np.median(uneven["cycle_jitter"])) == pytest.approx(4 / 128, rel=0.15)
    assert np.exp(np.median(rough["cycle_shimmer"])) == pytest.approx(-4 * np.log(0.8), rel=0.15)
    assert np.exp([steady["cycle_jitter"], steady["cycle_shimmer"]]).max() < 0.02


def test_breath_noise_lowers_the_cycles_harmonicity_and_gain_does_not():
    voices = [cycles_of(vowel(noise=noise)) for noise in (0.1, 0.3, 1)]
    for band in ("low", "middle", "high"):
        assert (np.diff([voice[f"harmonicity_{band}"] for voice in voices]) < 0).all(), band
    assert cycles_of(vowel(noise=0.3) / 50) == pytest.approx(voices[1], abs=0.01)


@given(st.integers(0, 1000))
def test_functionals_equal_scipys(seed):
    tracks = np.random.default_rng(seed).gamma(2, size=(400, 2)).cumsum(axis=0) % 9
    found = distribution(tracks) | course(tracks)
    assert found["skew"] == pytest.approx(stats.skew(tracks), abs=1e-3)
    assert found["q75"] == pytest.approx(np.quantile(tracks, 0.75, axis=0, method="higher"))
    assert found["memory1"] == pytest.approx(stats.pearsonr(tracks[1:], tracks[:-1]).statistic, abs=0.02)
    time = np.linspace(-1, 1, 400)
    assert found["trend"] == pytest.approx(np.polyfit(time, tracks, 1)[0] * time.var())


def test_lpc_cepstra_are_those_of_the_all_pole_spectrum():
    samples = signal.lfilter([1], [1, -1.2, 0.8], np.random.default_rng(2).normal(size=3200)).astype(
        np.float32
    )
    frame = signal.lfilter([1, -0.97], [1], samples)[10 * 160 + 80 - 200 :][:400]
    frame = (frame - frame.mean()) * np.hanning(402)[1:-1]
    correlation = np.correlate(frame, frame, "full")[399:412]
    poles = np.r_[1, -linalg.solve_toeplitz(correlation[:12], correlation[1:])]
    expected = 2 * np.fft.irfft(-np.log(np.abs(np.fft.rfft(poles, 4096))))[1:13]
    assert lpc_cepstra(samples)[10] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("closure_s", [0.03, 0.06, 0.12])
def test_a_closure_is_measured_although_the_phone_boundaries_are_off(closure_s):
    silence = np.random.default_rng(3).normal(size=round(closure_s * RATE)) * 1e-3
    samples = np.r_[vowel(seconds=0.2), silence, vowel(seconds=0.2)]
    assert closure_duration(samples, 0.19, 0.22 + closure_s) == pytest.approx(closure_s, abs=0.003)


def test_a_plosive_that_never_closes_has_no_closure():
    samples = vowel()
    samples[3200:4200] *= 0.6
    assert closure_duration(samples, 0.2, 0.27) is None
