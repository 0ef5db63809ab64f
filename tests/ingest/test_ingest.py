import hashlib
import os
import shutil
import sys

import numpy as np
import polars as pl
import pytest
import soundfile

import afdb
from afdb.articulation.estimator import estimator_file, load_estimator
from afdb.formats.audio import read_audio
from afdb.ingest.audio import source_files
from afdb.recordings.audio import stored_audio
from afdb.recordings.posteriors import stored_posteriors
from afdb.recordings.scores import stored_scores
from testbed.intrusions import at_peak, cough, inserted
from tests.ingest.helpers import contents, counts, problems, rows, staged

FRAMES = "FROM frames ORDER BY recording_id, frame"


def test_the_main_job(cli, sources, tmp_path):
    study = tmp_path / "a study [1]"
    arguments = ("ingest", study, sources / "recordings.csv", "--speakers", sources / "speakers.csv")
    summary = cli(*arguments, "--format", "json").rows
    assert {row["table"]: row["added"] for row in summary} == {"recordings": 3, "speakers": 3}
    corpus = afdb.open(study)
    assert rows(corpus, "SELECT recording_id, role, text_id FROM cohort ORDER BY 1") == [
        ("c1", "control", "text"),
        ("p1", "patient", "text"),
        ("p2", "patient", "text"),
    ]
    assert corpus.check() == []
    assert not staged(corpus)
    before = contents(corpus)
    assert [row["unchanged"] for row in cli(*arguments, "--format", "json").rows] == [3, 3]
    assert contents(corpus) == before


def test_stored_scores_are_the_estimators_floored(study, sources):
    source = sources / "audio" / "p1.wav"
    audio = read_audio(source)
    expected = load_estimator("paper").scores(*audio)
    [(_, scores)] = stored_scores(study.store.snapshot(), ["p1", "nobody"])
    assert np.array_equal(scores * 256, np.round(scores * 256))
    assert scores.shape == expected.shape
    assert np.abs(scores + 1 / 512 - expected).mean() < 0.002
    recording = study.sql("FROM recordings WHERE recording_id = 'p1'").row(0, named=True)
    assert recording["audio_hash"] == hashlib.sha256(source.read_bytes()).hexdigest()
    assert recording["estimator"] == hashlib.sha256(estimator_file("paper").read_bytes()).hexdigest()
    assert recording["duration_s"] == len(audio.samples) / audio.rate
    assert recording["speech_s"] == (scores[:, 0] < 0.5).sum() / 100
    part = stored_audio(study.path, recording["audio_file"], 0.2, 0.6).samples
    assert np.array_equal(part, audio.samples[round(0.2 * audio.rate) : round(0.6 * audio.rate)])


@pytest.fixture
def bad_sheet(sources, speech):
    samples, rate = speech
    (sources / "empty.wav").touch()
    (sources / "text.wav").write_text("Not audio at all. " * 100)
    soundfile.write(sources / "silent.wav", np.full(rate, 0.1), rate)
    soundfile.write(sources / "short.wav", samples[-1000:], rate)
    soundfile.write(sources / "nan.wav", np.r_[samples, np.nan], rate, "FLOAT")
    soundfile.write(sources / "cut.flac", samples, rate)
    (sources / "cut.flac").write_bytes((sources / "cut.flac").read_bytes()[:-3000])
    soundfile.write(sources / "good.wav", samples[::-1], rate)
    lines = ["Follow-up", "", "file,speaker_id,recording_id,days_since_treatment", "good.wav,p1,,"]
    lines += [f"{name},p1,," for name in ("empty.wav", "text.wav", "silent.wav", "short.wav", "nan.wav")]
    lines += ["cut.flac,p1,,", "gone.wav,p1,,", "good.wav,P2,x,", "good.wav,p1,y,", "good.wav,p2,y,"]
    (sources / "bad.csv").write_text("\n".join([*lines, "good.wav,p1,z,99999"]))
    return sources / "bad.csv"


def test_every_problem_is_reported_with_its_row(study, bad_sheet):
    before = contents(study)
    causes = [
        "is empty",
        "cannot be decoded",
        "silent",
        "too short",
        "not numbers",
        "cut short",
        "no such file",
    ]
    causes += [
        "unknown speaker 'P2': no speakers sheet lists it. Did you mean p2?",
        *["duplicate"] * 2,
        "out of range",
    ]
    found = problems(study.ingest, bad_sheet)
    assert len(found) == len(causes)
    for row, (line, cause) in enumerate(zip(found, causes, strict=True), 5):
        assert line.startswith(f"{bad_sheet}, row {row}: ") and cause in line
    assert contents(study) == before


def test_skipping_bad_files(study, bad_sheet, cli):
    outcome = cli("ingest", study.path, bad_sheet, "--skip-bad", "--format", "json")
    assert (outcome.rows[0]["added"], outcome.rows[0]["skipped"]) == (1, 11)
    assert outcome.err.count("Skipped") == 11
    assert rows(study, "SELECT recording_id FROM recordings ORDER BY 1") == [
        ("c1",),
        ("good",),
        ("p1",),
        ("p2",),
    ]
    assert study.check() == []
    assert not staged(study)


def test_a_dry_run_writes_nothing_and_finds_bad_audio(corpus, sources):
    assert counts(corpus.ingest(sources / "audio", dry_run=True), "recordings") == (3, 0, 0, 0)
    (sources / "audio" / "p2.wav").write_bytes(b"RIFF")
    assert "p2.wav: cannot be decoded" in problems(corpus.ingest, sources / "audio", dry_run=True)[0]
    assert not corpus.path.exists()


def test_changed_audio_needs_replace(study, sources, speech):
    study.import_("ratings", pl.DataFrame({"recording_id": ["p2"], "clarity": [3]}))
    study.import_(
        "segments", pl.DataFrame({"recording_id": ["p1", "p2"], "tier": "t", "start": 0.1, "label": "x"})
    )
    soundfile.write(sources / "audio" / "p2.wav", speech[0][:20_000], speech[1])
    before = contents(study)
    [line] = problems(study.ingest, sources / "recordings.csv")
    assert "row 3" in line and "'p2' has changed" in line and "--replace" in line
    assert contents(study) == before
    assert counts(study.ingest(sources / "recordings.csv", replace=True), "recordings") == (0, 1, 2, 0)
    assert rows(study, "SELECT count(*) FROM frames WHERE recording_id = 'p2'") == [(91,)]
    assert rows(study, "SELECT recording_id FROM ratings") == [("p2",)]
    assert rows(study, "SELECT recording_id FROM segments") == [("p1",)]
    assert study.check() == []


def test_a_rerun_reads_no_known_file_yet_sees_a_disguised_change(corpus, sources, monkeypatch):
    monkeypatch.setattr(source_files, "_SETTLED_NS", 0)
    corpus.ingest(sources / "audio", model="paper")
    with monkeypatch.context() as patch:
        patch.setattr(source_files, "sha256", lambda path: pytest.fail(f"{path} was read"))
        assert counts(corpus.ingest(sources / "audio"), "recordings") == (0, 0, 3, 0)
    path = sources / "audio" / "c1.wav"
    about = path.stat()
    (other := sources / "other.wav").write_bytes(path.read_bytes()[:-2] + b"\x01\x7f")
    os.utime(other, ns=(about.st_atime_ns, about.st_mtime_ns))
    other.replace(path)
    assert "'c1' has changed" in problems(corpus.ingest, sources / "audio")[0]


def test_a_known_recording_gains_values_but_keeps_those_it_has(study, sources):
    listed = pl.DataFrame(
        {"file": [str(sources / "audio" / "p1.wav")], "speaker_id": "p1", "Mic. type": "head"}
    )
    assert counts(study.ingest(listed, visit="before"), "recordings") == (0, 1, 0, 0)
    assert "has visit 'before' in the corpus, not 'after'" in problems(study.ingest, listed, visit="after")[0]
    assert counts(study.ingest(sources / "audio"), "recordings") == (0, 0, 3, 0)
    query = "SELECT visit, mic_type, text_id FROM cohort WHERE recording_id = 'p1'"
    assert rows(study, query) == [("before", "head", "text")]


def test_one_sheet_may_describe_the_speakers_too(corpus, sources):
    (sources / "all.csv").write_text(
        "Filename;Patient ID;Group;Age;pT;Location;Recording ID;start_s;end_s\n"
        "audio\\p1.wav;007;Patient;61;3;tonsil;first;0;0,5\naudio\\p1.wav;007;Patient;62;3;tonsil;second;0,5;\n"
    )
    corpus.ingest(sources / "all.csv", model="paper")
    query = "SELECT speaker_id, role, recording_age, t_stage, site FROM cohort ORDER BY recording_id"
    assert rows(corpus, query) == [("007", "patient", age, "T3", "tonsil") for age in (61, 62)]
    parts = [
        stored_audio(corpus.path, name).samples
        for name in corpus.sql("FROM recordings ORDER BY 1")["audio_file"]
    ]
    assert np.array_equal(np.concatenate(parts), read_audio(sources / "audio" / "p1.wav").samples)


def test_names_give_speakers_and_visits(corpus, sources, tmp_path):
    for folder, name, source in [
        ("007", "story_before", "p1"),
        ("007", "story_after", "p2"),
        ("8", "story_before", "c1"),
    ]:
        (tmp_path / "in" / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(sources / "audio" / f"{source}.wav", tmp_path / "in" / folder / f"{name}.WAV")
    (tmp_path / "in" / "8" / "._story_before.WAV").write_text("macOS leaves these")
    assert "duplicate recording_id 'story_before'" in problems(corpus.ingest, tmp_path / "in")[0]
    assert "do not fit" in problems(corpus.ingest, tmp_path / "in", names="{speaker_id}-{visit}")[0]
    corpus.ingest(tmp_path / "in", names="{speaker}/{text_id}_{visit}", model="paper")
    assert rows(corpus, "SELECT recording_id, speaker_id, text_id, visit FROM recordings ORDER BY 1") == [
        ("007_story_after", "007", "story", "after"),
        ("007_story_before", "007", "story", "before"),
        ("8_story_before", "8", "story", "before"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have Unicode names only")
def test_file_names_in_other_encodings(corpus, sources, sheet):
    (sources / "audio" / "p1.wav").rename(os.fsdecode(bytes(sources / "audio") + b"/caf\xe9.wav"))
    (sources / "audio" / "p2.wav").rename(sources / "Zoe\u0308.wav")
    corpus.ingest(sources / "audio", sheet("file,speaker_id\nsources/Zoë.wav,z"), model="paper")
    assert sorted(corpus.sql("FROM recordings")["recording_id"]) == ["Zoë", "c1", "caf?"]


def test_a_corpus_has_one_estimator(study, sources, speech):
    soundfile.write(new := sources / "p1_again.wav", speech[0][::-1], speech[1])
    assert "afdb reestimate" in problems(study.ingest, new, names="{speaker_id}_*", model="default")[0]
    frames = study.sql("SELECT *, 'p1' AS speaker_id FROM frames WHERE recording_id = 'p1'")
    assert "takes no frames" in problems(study.import_, "frames", frames)[0]
    study.ingest(new, names="{speaker_id}_*")
    assert rows(study, "SELECT count(*), count(DISTINCT estimator) FROM recordings") == [(4, 1)]


def test_reestimate_equals_a_fresh_ingest_and_spares_what_people_made(study, sources, tmp_path, cli):
    study.import_("texts", sources / "texts.csv")
    study.import_("ratings", pl.DataFrame({"recording_id": ["p2"], "clarity": [3]}))
    study.import_("segments", pl.DataFrame({"recording_id": ["p1"], "tier": "t", "start": 0.1, "label": "x"}))
    with study.store.commit() as commit:
        commit.append("alignments", pl.DataFrame({"recording_id": ["p1"], "reference_frame": 0, "frame": 0}))
        commit.append("reference_sources", pl.DataFrame({"recording_id": ["p1"], "text_id": "text"}))
        commit.append("segments", commit.base.table("segments").with_columns(source=pl.lit("model")))
    assert cli("reestimate", study.path, "--model", "default", "--format", "json").rows[0]["changed"] == 3
    fresh = afdb.open(tmp_path / "fresh", create=True)
    fresh.ingest(sources / "recordings.csv", model="default")
    for query in (FRAMES, "FROM recordings ORDER BY 1", "FROM frame_index ORDER BY 1, 2"):
        assert study.sql(query).equals(fresh.sql(query))
    snapshot = study.store.snapshot()
    assert [snapshot.row_count(name) for name in ("ratings", "alignments", "reference_sources")] == [1, 0, 0]
    assert snapshot.table("segments")["source"].to_list() == ["user"]
    assert counts(study.reestimate("default"), "recordings") == (0, 0, 3, 0)
    assert counts(study.ingest(sources / "recordings.csv"), "recordings") == (0, 0, 3, 0)
    assert study.check() == []
    assert not staged(study)


def test_posteriors_are_stored_and_made_for_recordings_that_lack_them(study, sources, monkeypatch):
    estimator, names = load_estimator("paper"), ["p2", "c1", "p1"]
    with monkeypatch.context() as patch:
        patch.setattr(type(estimator), "outputs", lambda *_: pytest.fail("the network ran again"))
        stored = list(stored_posteriors(study.store.snapshot(), names))
        study.import_("texts", sources / "texts.csv")
        study.align()
    with study.store.commit() as commit:
        commit.delete("posteriors", pl.DataFrame({"recording_id": ["c1"]}))
    for name, *both in zip(names, stored, stored_posteriors(study.store.snapshot(), names), strict=True):
        expected = estimator.outputs(*read_audio(sources / "audio" / f"{name}.wav"))[1]
        for phones, log in both:
            assert phones == estimator.phones
            assert np.quantile(abs(log - expected.clip(-31.875)), 0.99) < 0.07


def test_check_names_old_scores_at_a_coughs_level_and_reestimate_redoes_those(corpus, sources, speech, cli):
    samples, rate = speech
    spoilt = inserted(samples, at_peak(cough(rate), samples, 26), 0)
    soundfile.write(sources / "audio" / "p1.wav", spoilt / abs(spoilt).max(), rate)
    corpus.ingest(sources / "recordings.csv", texts=sources / "texts.csv", model="paper")
    corpus.align()
    right = [corpus.sql(query) for query in (FRAMES, "FROM recordings ORDER BY 1")]
    assert cli("check", corpus.path).err == ""
    with corpus.store.commit() as commit:  # As release 0.1.0 left it.
        commit.replace("posteriors", [])
        is_spoilt = pl.col("recording_id") == "p1"
        commit.replace("frames", right[0].with_columns(pl.col("manner_null").clip(is_spoilt.cast(int))))
        commit.replace("recordings", right[1].with_columns(pl.col("snr_db") + 20 * is_spoilt))
    checked = cli("check", corpus.path)
    assert checked.status == 0 and "another voice: p1. `afdb reestimate`" in checked.err
    assert counts(corpus.reestimate(), "recordings") == (0, 1, 2, 0)
    assert corpus.sql(FRAMES).equals(right[0]) and corpus.sql("FROM recordings ORDER BY 1").equals(right[1])
    assert sorted(set(corpus.store.snapshot().table("alignments")["recording_id"])) == ["c1", "p2"]
    assert cli("check", corpus.path).err == ""
    assert counts(corpus.reestimate(), "recordings") == (0, 0, 3, 0)


def test_an_absent_device_is_an_error(corpus, sources):
    assert "not available" in problems(corpus.ingest, sources / "audio", device="abacus")[0]
