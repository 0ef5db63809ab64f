"""The signal measures against Praat's own commands, other libraries, and sounds with known answers."""

import numpy as np
import parselmouth
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call
from scipy import linalg, signal, stats

from afdb.acoustics import praat
from afdb.acoustics.cepstrum import cpps
from afdb.acoustics.cycles import cycle_tracks
from afdb.acoustics.harmonicity import hnr
from afdb.acoustics.interpolation import resampled
from afdb.acoustics.lpc import lpc_cepstra
from afdb.acoustics.moments import band_edge_hz, moments
from afdb.acoustics.periodicity import voice_tracks
from afdb.acoustics.plosives import measure_plosive
from afdb.demo.voices import speak
from afdb.measures.clips.functionals import course, distribution
from testbed.sounds import resonant_vowel

RATE = 16000


def vowel(hertz=125, noise=0.0, seconds=0.5):
    times = np.arange(round(RATE * seconds)) / RATE
    source = sum(np.cos(2 * np.pi * hertz * k * times) / k for k in range(1, int(7000 / hertz)))
    source += noise * np.random.default_rng(0).normal(size=len(times))
    return (0.1 * source).astype(np.float32)


def analyse(samples, rate):
    parts = [each(samples, rate) for each in (praat.pitch_and_intensity, praat.perturbation, hnr, cpps)]
    parts.append(praat.formants(samples, rate, 5500))
    return [
        {name: value for part in side for name, value in part.items()} for side in zip(*parts, strict=True)
    ]


@pytest.fixture(scope="module")
def speech():
    audio = speak("De kat eet koeken.", "nl")
    sound = parselmouth.Sound(audio.samples.astype(float), audio.rate)
    return sound, analyse(*audio)


def test_summaries_equal_praats_commands(speech):
    sound, (summary, _) = speech
    pitch = call(sound, "To Pitch", 0, 75, 600)
    pulses = call(sound, "To PointProcess (periodic, cc)", 75, 600)
    expected = {
        "pitch_mean_hz": call(pitch, "Get mean", 0, 0, "Hertz"),
        "jitter": call(pulses, "Get jitter (local)", 0, 0, 0.0001, 0.02, 1.3),
        "shimmer": call([sound, pulses], "Get shimmer (local)", 0, 0, 0.0001, 0.02, 1.3, 1.6),
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_hnr_and_cpps_agree_with_praats(speech):
    sound, (summary, tracks) = speech
    harmonicity = call(sound, "To Harmonicity (cc)", 0.01, 75, 0.1, 1)
    assert summary["hnr_db"] == pytest.approx(call(harmonicity, "Get mean", 0, 0), abs=0.01)
    frames = np.flatnonzero(tracks["hnr_db"] > 12)[5:15]
    theirs = [np.interp((frame + 0.5) / 100, harmonicity.xs(), harmonicity.values[0]) for frame in frames]
    assert tracks["hnr_db"][frames] == pytest.approx(theirs, abs=0.02)
    cepstra = call(sound, "To PowerCepstrogram", 60, 0.002, 5000, 50)
    settings = "no", 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust"
    assert summary["cpps_with_pauses_db"] == pytest.approx(call(cepstra, "Get CPPS", *settings), abs=0.15)


def test_the_means_of_a_sound_without_pauses_equal_praats():
    samples = vowel(noise=0.3)
    sound, (summary, _) = parselmouth.Sound(samples.astype(float), RATE), analyse(samples, RATE)
    intensity = call(call(sound, "To Intensity", 100, 0, "yes"), "Get mean", 0, 0, "energy")
    f2 = call(call(sound, "To Formant (burg)", 0, 5, 5500, 0.025, 50), "Get mean", 2, 0, 0, "hertz")
    assert (summary["intensity_db"], summary["f2_hz"]) == pytest.approx((intensity, f2), rel=1e-5)
    assert (summary["voiced_share"], summary["cpps_db"]) == (1, summary["cpps_with_pauses_db"])


@pytest.mark.parametrize("snr_db", [20, 60])
def test_no_mean_depends_on_the_silence_in_the_file(speech, snr_db):
    voice, rate = speech[0].values[0], int(speech[0].sampling_frequency)
    padded = np.pad(voice, 2 * rate)
    padded += np.random.default_rng(0).normal(0, voice.std() / 10 ** (snr_db / 20), len(padded))
    tight, loose = (analyse(each, rate)[0] for each in (padded[rate * 19 // 10 : -rate * 19 // 10], padded))
    assert loose.pop("cpps_with_pauses_db") < tight.pop("cpps_with_pauses_db") - 2
    assert loose.pop("intensity_db") == pytest.approx(tight.pop("intensity_db"), abs=0.1)
    for name in ("cpps_db", "voiced_share", "hnr_db", "f1_hz", "f2_hz", "f3_hz", "f4_hz"):
        assert loose[name] == pytest.approx(tight[name], rel=0.02), name


@pytest.mark.parametrize("rate", [8000, 16000])
def test_formants_are_right_in_telephone_sound_at_any_sample_rate(rate):
    telephone = soxr.resample(resonant_vowel([500, 1500, 2500, 3500, 4500]), 22050, 8000)
    samples = soxr.resample(telephone, 8000, rate)
    summary = praat.formants(samples, rate, 5500).summary
    assert (summary["f1_hz"], summary["f2_hz"]) == pytest.approx((500, 1500), rel=0.06)
    assert 3400 < band_edge_hz(samples, rate) <= 4000


@pytest.mark.parametrize(
    ("rate", "new_rate"), [(22050, 11000), (16000, 10000), (44100, 10874), (8000, 10000)]
)
def test_resampling_equals_praats(rate, new_rate):
    samples = np.random.default_rng(5).normal(size=4321)
    theirs = parselmouth.Sound(samples, rate).resample(new_rate).values[0]
    assert resampled(samples, rate, new_rate)[70:-70] == pytest.approx(theirs[70:-70], abs=1e-8)


@given(start=st.floats(0, 0.3), length=st.floats(0.02, 0.2))
def test_moments_equal_praats(start, length):
    samples = signal.lfilter([1], [1, 0.9, 0.6], np.random.default_rng(4).normal(size=11025))
    # Away from the samples' centres, where rounding decides.
    start, length = round(start, 3) + 1e-6, round(length, 3)
    part = parselmouth.Sound(samples, 22050).extract_part(
        start + length / 4, start + 3 * length / 4, parselmouth.WindowShape.HANNING
    )
    spectrum = part.to_spectrum()
    spectrum.formula("if x < 500 or x > 7500 then 0 else self fi")
    names = "centre of gravity", "standard deviation", "skewness", "kurtosis"
    expected = [call(spectrum, f"Get {name}", 2) for name in names]
    assert moments(samples, 22050, start, start + length) == pytest.approx(expected)


def test_tracks_equal_praats_values_at_frame_centres(speech):
    sound, (summary, tracks) = speech
    times = (np.arange(len(tracks["pitch_hz"])) + 0.5) / 100
    pitch, formant = sound.to_pitch(), sound.to_formant_burg()
    np.testing.assert_allclose(tracks["pitch_hz"], [pitch.get_value_at_time(time) for time in times])
    np.testing.assert_allclose(
        tracks["f2_hz"], [formant.get_value_at_time(2, time) for time in times], rtol=2e-3
    )
    for name in ("jitter", "shimmer"):
        assert np.nanmean(tracks[name]) == pytest.approx(summary[name], rel=0.4)


@pytest.mark.parametrize("samples", [np.random.default_rng(1).normal(size=1600) / 10, np.zeros(4000)])
def test_an_unvoiced_sound_is_undefined_not_an_error(samples):
    summary, tracks = analyse(samples, RATE)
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


def plosive(closure_s, lag_s, hum=0.0, before=None):
    """A vowel of 0.2 s, a closure, a burst with breath for `lag_s`, and a vowel."""
    random, times = np.random.default_rng(3), np.arange(round(closure_s * RATE)) / RATE
    closure = hum * np.sin(2 * np.pi * 125 * times) + random.normal(0, 2e-4, len(times))
    breath = random.normal(0, 0.008, round(lag_s * RATE))
    breath[:48] *= 6
    return np.r_[vowel(seconds=0.2) if before is None else before, closure, breath, vowel(seconds=0.2)]


def measured(samples, start_s, end_s, after_pause=False):
    following = (end_s, end_s + 0.1)
    return measure_plosive(
        samples, (start_s, end_s), after_pause=after_pause, sonorant=following, vowel=following
    )


@given(st.integers(40, 130), st.integers(10, 90), st.integers(-10, 10), st.floats(0.01, 5))
def test_a_plosive_is_measured_at_any_gain_although_its_end_is_off(closure_ms, lag_ms, error_ms, gain):
    closure_s, lag_s = closure_ms / 1000, lag_ms / 1000
    found = measured(gain * plosive(closure_s, lag_s), 0.195, 0.2 + closure_s + lag_s + error_ms / 1000)
    assert found.burst_s == pytest.approx(0.2 + closure_s, abs=0.0021)
    assert (found.closure_s, found.vot_s) == pytest.approx((closure_s, lag_s), abs=0.008)


def test_voicing_that_leads_is_negative_and_a_mains_hum_is_no_voicing():
    assert measured(plosive(0.08, 0.008, hum=0.03), 0.2, 0.288).vot_s == pytest.approx(-0.08, abs=0.006)
    initial = plosive(0.11, 0.008, hum=0.03, before=np.zeros(3200))
    assert measured(initial, 0.28, 0.318, after_pause=True).vot_s == pytest.approx(-0.11, abs=0.008)
    humming = plosive(0.08, 0.015)
    humming += 0.02 * np.sin(2 * np.pi * 50 * np.arange(len(humming)) / RATE)
    assert measured(humming, 0.2, 0.295).vot_s == pytest.approx(0.015, abs=0.006)


def test_a_release_that_dies_down_before_the_vowel_is_still_the_burst():
    samples = plosive(0.08, 0.05)
    samples[4480:5280] *= np.repeat([0.3, 0.02], 400)
    assert measured(samples, 0.2, 0.33).vot_s == pytest.approx(0.05, abs=0.006)


def test_a_weaker_burst_has_a_lower_level():
    samples = plosive(0.08, 0.04)
    weak = samples.copy()
    weak[4480:5120] /= 2
    assert measured(weak, 0.2, 0.32).burst_db - measured(samples, 0.2, 0.32).burst_db == pytest.approx(
        -6, abs=0.3
    )


@given(st.floats(0, 0.55), st.floats(0.001, 0.1))
def test_a_closure_never_exceeds_its_plosive_wherever_that_lies(start_s, duration_s):
    assert not measured(plosive(0.12, 0.02), start_s, start_s + duration_s).closure_s > duration_s + 1e-9


def test_a_plosive_that_never_closes_has_no_closure_burst_or_vot():
    samples = vowel()
    samples[3200:4200] *= 0.6
    assert np.isnan(measured(samples, 0.2, 0.27)).all()
