"""Noise, a telephone's band and clipping do not pass for impairment in `deviation`, and do not hide one."""

import numpy as np
import polars as pl
import pytest
import soundfile
from scipy.signal import resample_poly, welch

import afdb
from afdb.acoustics.degradation import Degradation, noise_levels
from afdb.analyses.deviation.cases import overall_cases
from afdb.analyses.deviation.norms import Degraded, Readings
from afdb.cohort.degraded import common_grounds, recorded_worse
from testbed.corpora import spoken_sources


def test_recordings_that_are_worse_than_the_others_are_named():
    members = pl.DataFrame(
        {
            "sample_rate": [44100, 8000, 44100, 11025, 16000, 16000, 44100, None, 16000],
            "bandwidth_hz": [9000, 3900, 3500, 5300, 7800, 7700, 5000, None, 7800],
            "clipping": [0.0, 0.0, 0.001, 0.0, 0.03, 0.05, 0.0, None, 0.0],
            "snr_db": [40.0, 35, 35, 35, 35, 35, 24, None, 15],
        }
    )
    assert recorded_worse(members).nonzero()[0].tolist() == [1, 2, 3, 4, 5, 8]
    assert not recorded_worse(members[1:3]).any() and not recorded_worse(members[[6, 8]]).any()


def test_a_recording_takes_on_what_the_controls_and_its_other_visits_have():
    good, narrow, noisy = Degradation(), Degradation(3400), Degradation(noise=(0, 0, 0.01, 0.02))
    own, speakers = [narrow, narrow, good, good, noisy, good], ["c1", "c2", "c3", "p1", "p1", "p2"]
    grounds = common_grounds(own, speakers, np.arange(6) < 3)
    assert {ground: which.nonzero()[0].tolist() for ground, which in grounds.items()} == {
        narrow: [0, 1, 2, 5],
        noisy._replace(highest_hz=3400): [3, 4],
    }
    assert common_grounds([noisy] * 6, speakers, np.arange(6) < 3) == {}


@pytest.mark.parametrize("rate", [16000, 44100])
def test_noise_is_measured_under_the_speech_and_topped_up(rate):
    random, time = np.random.default_rng(0), np.arange(12 * rate) / rate
    speech = np.sin(2 * np.pi * 500 * time) * (time % 1 < 0.5)
    noise = random.normal(0, 0.03, len(time))
    levels = noise_levels(speech + noise, rate)
    after_silence = np.concatenate([random.normal(0, 1e-5, 2 * rate), speech + noise])
    assert noise_levels(after_silence, rate) == pytest.approx(levels, rel=0.2)
    degraded = Degradation(noise=tuple(levels)).applied(3 * (speech + noise / 3), rate)
    hertz, powers = welch(np.array([noise, degraded / 3 - speech]), rate)
    wanted, got = powers[:, (hertz > 900) & (hertz < 7600)].sum(axis=1)
    assert got == pytest.approx(wanted, rel=0.3)


@pytest.mark.parametrize("degraded", [range(12, 16), range(12), range(0, 16, 3)])
def test_whoever_is_degraded_only_the_impaired_stand_out(degraded):
    """Of 16 readers the first 12 are controls, and the last is impaired."""
    random, which = np.random.default_rng(0), np.isin(np.arange(16), degraded)
    clean = random.normal(size=(16, 200, 8)) * random.normal(0.1, 0.004, (16, 1, 1))
    clean[15] *= 1.5
    worse = clean + random.normal(0, 0.2, (200, 8))
    readings = Readings(clean, np.ones((16, 200), bool), np.ones(200), np.ones((200, 1), bool))
    stored = np.where(which[:, None, None], worse, clean)
    mixed = Readings(
        stored, readings.read, readings.lengths, readings.classes, False, (Degraded(which, worse),)
    )
    expected, got = (
        overall_cases(each, np.arange(16) < 12, np.empty((16, 0))).z for each in (readings, mixed)
    )
    assert got[12:15] == pytest.approx(expected[12:15], abs=0.8)
    assert got[15] > 4


def test_a_healthy_reader_stays_healthy_at_8_khz_or_clipped(tmp_path):
    folder = spoken_sources(tmp_path / "sources", patients=0, controls=9)
    samples, rate = soundfile.read(folder / "audio/c9.wav")
    soundfile.write(folder / "audio/narrow.wav", resample_poly(samples, 8000, rate), 8000)
    soundfile.write(
        folder / "audio/clipped.wav", (samples / np.quantile(abs(samples), 0.9)).clip(-1, 1), rate
    )
    names = [*(f"c{number}" for number in range(1, 10)), "narrow", "clipped"]
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.ingest(*(folder / f"audio/{name}.wav" for name in names), text_id="text")
    corpus.import_("speakers", pl.DataFrame({"speaker_id": names, "role": ["control"] * 8 + ["patient"] * 3}))
    corpus.align()
    run = corpus.run("deviation", permutations=19)
    scores = dict(run.table("speakers")["speaker_id", "score"].rows())
    assert [scores["narrow"], scores["clipped"]] == pytest.approx([scores["c9"]] * 2, abs=0.8)
    assert any("clipped, narrow. Each was compared" in note for note in run.notes)


def test_a_noisy_visit_is_no_change_and_moves_nobody_elses_score(tmp_path):
    folder, random = spoken_sources(tmp_path / "sources", patients=0, controls=10), np.random.default_rng(0)
    rows = [(f"c{number}.wav", f"c{number}", "pre") for number in range(1, 11)]
    for name in ("c8", "c9", "c10"):
        samples, rate = soundfile.read(folder / f"audio/{name}.wav")
        noisy = samples + random.normal(0, samples.std() / 4, len(samples))
        soundfile.write(folder / f"audio/{name}x.wav", noisy / 2, rate)
        rows.append((f"{name}x.wav", name, "post"))
    sheet = pl.DataFrame(rows, ["file", "speaker_id", "visit"], orient="row")
    sheet.write_csv(folder / "audio/visits.csv")
    speakers = sheet[:10].select("speaker_id", role=pl.Series(["control"] * 7 + ["patient"] * 3))
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.ingest(folder / "audio/visits.csv", speakers=speakers, text_id="text")
    corpus.align()
    run = corpus.run("change", score="deviation")
    assert run.table("visits").filter(visit="post")["change"].mean() == pytest.approx(0, abs=1.5)
    assert any("c8x" in note and "degraded alike" in note for note in run.notes)
    together, alone = (
        corpus.run("deviation", each_visit=True, where=where, permutations=19).table("speakers")
        for where in (None, "speaker_id NOT IN ('c8', 'c10')")
    )
    assert alone.filter(speaker_id="c9")["score"].to_list() == pytest.approx(
        together.filter(speaker_id="c9")["score"].to_list(), abs=1e-4
    )


def test_clipping_does_not_pass_for_nasality(tmp_path):
    folder, names = spoken_sources(tmp_path / "sources", patients=0, controls=4), ["c1", "c2", "c3", "c4"]
    for name in names:
        samples, rate = soundfile.read(folder / f"audio/{name}.wav")
        clipped = (samples / np.quantile(abs(samples), 0.9)).clip(-1, 1)
        soundfile.write(folder / f"audio/{name}x.wav", 0.8 * clipped, rate)
    names += [f"{name}x" for name in names]
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.ingest(*(folder / f"audio/{name}.wav" for name in names), text_id="text")
    corpus.import_("speakers", pl.DataFrame({"speaker_id": names, "role": ["control"] * 4 + ["patient"] * 4}))
    corpus.align()
    speakers = corpus.run("deviation", permutations=19).table("speakers")
    assert speakers.filter(in_norm=False)["nasality"].mean() == pytest.approx(0, abs=2)
