import numpy as np
import polars as pl
import pytest
import soundfile
import soxr
from scipy import signal

from afdb import AfdbError
from afdb.acoustics.quality import QualityMeter
from afdb.acoustics.voices import find_voices
from afdb.demo.voices import speak
from afdb.formats import audio, decoding
from afdb.formats.audio import read_audio
from testbed.intrusions import cough, mixed
from tests.ingest.helpers import counts, problems, rows


@pytest.mark.parametrize(
    ("name", "kind", "subtype", "error"),
    [
        ("a.wav", "WAV", "PCM_U8", 1e-2),
        ("a.wav", "WAV", "PCM_24", 1e-6),
        ("a.wav", "RF64", "PCM_32", 1e-6),
        ("a.wav", "WAV", "DOUBLE", 1e-6),
        ("a.flac", "FLAC", "PCM_16", 1e-4),
        ("a.aiff", "AIFF", "PCM_16", 1e-4),
        ("a.sph", "NIST", "PCM_16", 1e-4),
        ("a.ogg", "OGG", "VORBIS", 0.02),
        ("a.mp3", "MP3", "MPEG_LAYER_III", 0.02),
        ("misnamed.wav", "MP3", "MPEG_LAYER_III", 0.02),
    ],
)
def test_formats_give_the_samples_at_their_times(tmp_path, speech, name, kind, subtype, error):
    samples, rate = speech
    soundfile.write(tmp_path / name, samples, rate, subtype, format=kind)
    read = read_audio(tmp_path / name)
    assert (read.rate, len(read.samples)) == (rate, len(samples))
    assert np.std(read.samples - samples) < error


def test_junk_after_an_mp3_is_ignored(tmp_path, speech):
    soundfile.write(path := tmp_path / "a.mp3", *speech)
    whole = read_audio(path).samples
    path.write_bytes(path.read_bytes() + b"some tag" * 200)
    assert np.array_equal(read_audio(path).samples[: len(whole)], whole)


def larynx(samples, rate):
    """Like an electroglottograph's signal: the voice's pulses, without the mouth."""
    return signal.sosfilt(signal.butter(4, 250, fs=rate, output="sos"), samples)


def in_a_room(samples, rate):
    echoes = np.random.default_rng(0).normal(size=rate // 3) * np.logspace(0, -3, rate // 3)
    return samples + signal.fftconvolve(samples, 0.7 * echoes / np.linalg.norm(echoes))[: len(samples)]


@pytest.mark.parametrize("kept", [2**24, 0])
@pytest.mark.parametrize(
    ("first", "chosen"),
    [
        ("silence", 1),
        ("hum", 1),
        ("hiss", 1),
        ("pop", 1),
        ("faint", 1),
        ("inverted", 0),
        ("room", 0),
        ("weaker", 0),
        ("noisy", 1),
        ("crosstalk", 1),
    ],
)
def test_the_default_channel_holds_the_speech(tmp_path, speech, monkeypatch, kept, first, chosen):
    monkeypatch.setattr(audio, "_KEPT_SAMPLES", kept)
    samples, rate = speech[0] / 30, speech[1]
    others = {
        "silence": 0 * samples,
        "hum": 0.5 * np.sin(2 * np.pi * 50 * np.arange(len(samples)) / rate),
        "hiss": np.random.default_rng(0).normal(0, 0.1, len(samples)),
        "pop": mixed(0 * samples, 0.9 * cough(rate, 0.08), rate // 2),
        "faint": samples / 10,
        "inverted": -samples,
        "room": in_a_room(samples, rate),
        "weaker": 0.7 * samples,
        "noisy": samples + np.random.default_rng(0).normal(0, samples.std() / 3, len(samples)),
        "crosstalk": np.diff(samples, prepend=0) / 100,
    }
    both = np.stack([others[first], samples], axis=1)
    soundfile.write(tmp_path / "a.wav", both, rate)
    assert np.allclose(read_audio(tmp_path / "a.wav").samples, both[:, chosen], atol=1e-4)
    assert np.allclose(read_audio(tmp_path / "a.wav", 2 - chosen).samples, both[:, 1 - chosen], atol=1e-4)


@pytest.mark.parametrize(
    "second", ["clinician", "far louder clinician", "clinician first", "electroglottograph"]
)
def test_channels_with_different_sounds_need_a_choice(corpus, tmp_path, speech, second):
    samples, rate = speech[0] / 10, speech[1]
    talk = speak("Leest u dit maar eens rustig voor.", variant="f2").samples
    channels = {
        "clinician": (samples, np.resize(talk, len(samples))),
        "far louder clinician": (samples / 10, np.resize(talk, len(samples))),
        # Each microphone hears the other person too.
        "clinician first": (np.r_[talk / 50, samples], np.r_[talk, samples / 2]),
        "electroglottograph": (samples, 10 * larynx(samples, rate)),
    }
    soundfile.write(path := tmp_path / "a.wav", np.stack(channels[second], axis=1), rate)
    [line] = problems(corpus.ingest, path, dry_run=True)
    assert "channels 1 and 2 hold different sounds" in line and "--channel" in line
    assert counts(corpus.ingest(path, channel=1, dry_run=True), "recordings") == (1, 0, 0, 0)


def test_a_safety_track_is_taken_when_the_first_is_clipped(tmp_path, speech):
    safe = speech[0] / abs(speech[0]).max() / 2
    soundfile.write(tmp_path / "a.wav", np.stack([np.clip(4 * safe, -1, 1), safe], axis=1), speech[1])
    assert np.allclose(read_audio(tmp_path / "a.wav").samples, safe, atol=1e-4)


def test_floats_beyond_full_scale_are_scaled_rather_than_clipped(tmp_path, speech):
    samples, rate = speech
    soundfile.write(tmp_path / "a.wav", samples * 20_000, rate, "FLOAT")
    read = read_audio(tmp_path / "a.wav").samples
    assert abs(read).max() < 1
    assert np.allclose(read / abs(read).max(), samples / abs(samples).max(), atol=1e-6)


def test_a_playlist_is_not_followed(tmp_path, speech):
    soundfile.write(tmp_path / "other.wav", *speech)
    (tmp_path / "a.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(AfdbError, match="cannot be decoded"):
        read_audio(tmp_path / "a.wav")


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
def test_the_length_limit(tmp_path, speech, monkeypatch, name):
    monkeypatch.setattr(decoding, "MAX_HOURS", 0.5 / 3600)
    soundfile.write(tmp_path / name, *speech)
    with pytest.raises(AfdbError, match="longer than the limit"):
        read_audio(tmp_path / name)


def test_other_projects_files_are_read_or_too_short_or_silent(corpus, shared_data):
    folder = shared_data / "formats" / "audio"
    files = [file for file in sorted(folder.iterdir()) if file.stat().st_size < 200_000]
    sheet = {"file": list(map(str, files)), "recording_id": [file.name for file in files], "speaker_id": "s"}
    refused = problems(corpus.ingest, pl.DataFrame(sheet), dry_run=True)
    assert all("too short" in line or line.endswith("silent") for line in refused)
    for file in sorted(folder.iterdir()):
        if file.name == "pgdb__fave_stereo.wav":  # Two people, each on a channel.
            assert read_audio(file, 2).rate == 18_000
            continue
        samples, rate = read_audio(file)
        usable = len(samples) >= 0.2 * rate and abs(samples).max() > 1e-3
        assert usable != any(f"{file}:" in line for line in refused), file


def figures(samples, rate):
    meter = QualityMeter(rate, 16)
    for block in np.array_split(np.round(samples * 2**15).astype(np.float32) / 2**15, 3):
        meter.add(block)
    resampled = soxr.resample(samples, rate, 16_000).astype(np.float32)
    return meter.figures(resampled, find_voices(resampled, len(resampled) // 160))


def bursts(rate=48_000):
    """Noise that is on for half of the time, with a power of 0.01."""
    noise = np.random.default_rng(0).normal(0, 0.1, 6 * rate)
    return noise * (np.arange(len(noise)) // (rate // 2) % 2)


@pytest.mark.parametrize("snr_db", [10, 20, 40])
def test_planted_noise_is_measured_whatever_silence_is_added(snr_db):
    noisy = bursts() + np.random.default_rng(1).normal(0, 0.1 * 10 ** (-snr_db / 20), 6 * 48_000)
    assert figures(noisy, 48_000)["snr_db"] == pytest.approx(snr_db, abs=1)
    assert figures(np.pad(noisy, 96_000), 48_000)["snr_db"] == pytest.approx(snr_db, abs=1)


@pytest.mark.parametrize("gain", [1, 0.01])
def test_a_telephone_band_shows_after_upsampling(gain):
    narrow = soxr.resample(soxr.resample(bursts(), 48_000, 8000), 8000, 48_000)
    assert figures(gain * narrow, 48_000)["bandwidth_hz"] == pytest.approx(4000, abs=250)
    assert figures(gain * bursts(), 48_000)["bandwidth_hz"] == 24_000


def test_clipping():
    wave = signal.sawtooth(np.arange(48_000) * 0.0173, 0.5)
    assert figures(np.clip(2 * wave, -1, 1), 48_000)["clipping"] == pytest.approx(0.5, abs=0.01)
    assert figures(0.9 * wave, 48_000)["clipping"] == 0


@pytest.mark.parametrize("gain", [0.89, 0.1])
def test_clipping_shows_after_the_file_was_turned_down(gain):
    clipped = np.clip(5 * bursts(), -1, 1)
    assert (share := figures(clipped, 48_000)["clipping"]) > 0.01
    assert figures(gain * clipped, 48_000)["clipping"] == pytest.approx(share, rel=0.1)
    assert figures(gain * bursts(), 48_000)["clipping"] == 0


def test_stored_audio_is_the_chosen_channel_without_tags(corpus, tmp_path, speech):
    samples, rate = speech
    both = np.stack([0 * samples, samples * 0.37], axis=1)
    with soundfile.SoundFile(tmp_path / "a.flac", "w", rate, 2, "PCM_24") as file:
        file.artist = "Patient's Name"
        file.write(both)
    assert counts(corpus.ingest(tmp_path / "a.flac", model="paper"), "recordings") == (1, 0, 0, 0)
    [(name, channel, stored_rate)] = rows(corpus, "SELECT audio_file, channel, sample_rate FROM recordings")
    assert (channel, stored_rate) == (2, rate)
    assert np.array_equal(soundfile.read(corpus.path / name)[0], soundfile.read(tmp_path / "a.flac")[0][:, 1])
    assert b"Patient" not in (corpus.path / name).read_bytes()
    assert "channel 1 is silent" in problems(corpus.ingest, tmp_path / "a.flac", channel=1, replace=True)[0]
    assert "another channel" in problems(corpus.ingest, tmp_path / "a.flac", channel=1)[0]
    assert "no channel 3" in problems(corpus.ingest, tmp_path / "a.flac", channel=3, replace=True)[0]
