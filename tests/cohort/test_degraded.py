"""A telephone's band and clipping do not pass for impairment in `deviation`, and do not hide one."""

import numpy as np
import polars as pl
import pytest
import soundfile
from scipy.signal import resample_poly

import afdb
from afdb.acoustics.degradation import Degradation
from afdb.analyses.deviation.cases import overall_cases
from afdb.analyses.deviation.norms import Degraded, Readings
from afdb.cohort.degraded import degraded_members
from testbed.corpora import spoken_sources


def test_recordings_are_grouped_by_their_degradation():
    members = pl.DataFrame(
        {
            "sample_rate": [44100, 8000, 44100, 11025, 16000, 16000, 44100, None],
            "bandwidth_hz": [9000, 3900, 3500, 5300, 7800, 7700, 5000, None],
            "clipping": [0.0, 0.0, 0.001, 0.0, 0.03, 0.05, 0.0, None],
        }
    )
    found = {kind: which.nonzero()[0].tolist() for kind, which in degraded_members(members).items()}
    assert found == {Degradation(3700): [1, 2], Degradation(5512.5): [3], Degradation(None, 0.04): [4, 5]}
    assert degraded_members(members[1:3]) == {}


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
