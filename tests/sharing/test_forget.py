import io
import shutil

import numpy as np
import polars as pl
import pytest
import soundfile

import afdb
from testbed.corpora import frames_corpus, synthetic_scores
from testbed.faults.residue import residue

GONE, TAKE = "Zq4711", "interview9x"
IDS = {"p4": GONE}
VOWELS = "<+vowel>"


def listing(sources, *names):
    rows = [
        (str(sources / "audio" / f"{name}.wav"), IDS.get(name, name), TAKE if name == "p4" else name)
        for name in names
    ]
    return pl.DataFrame(rows, ["file", "speaker_id", "recording_id"], orient="row").with_columns(
        text_id=pl.lit("text")
    )


def sheet(sources):
    """The clinic's sheet, in which two other people's rows name the speaker."""
    return pl.read_csv(sources / "speakers.csv").with_columns(
        pl.col("speaker_id").replace(IDS),
        matched_to=pl.Series([None] * 4 + ["p1", "p2", "p3", GONE]),
        remark=pl.Series([f"Brother of {GONE.lower()}.", *[None] * 7]),
    )


STORY = pl.DataFrame({"text_id": f"{GONE}_story", "language": "nl", "text": "Ik woon in Gouda."})
RATINGS = pl.DataFrame({"recording_id": [TAKE, "p1"], "rater": "x", "scale": "clarity", "value": [3, 8]})


@pytest.fixture(scope="module")
def original(sources):
    """Runs 1 and 2 are from before the speaker came, and 3 and 4 hold them. Runs 1 and 4 name them."""
    corpus = afdb.open(sources.parent / "history", create=True)
    others = sheet(sources).filter(pl.col("speaker_id") != GONE)
    corpus.ingest(listing(sources, *others["speaker_id"]), speakers=others, texts=sources / "texts.csv")
    corpus.align()
    corpus.run("deviation", where=f"speaker_id <> '{GONE}'")
    corpus.run("deviation", where="age > 0")
    corpus.ingest(listing(sources, "p4"), speakers=sheet(sources).with_columns(t_stage=pl.lit("T3")))
    corpus.import_("ratings", RATINGS)
    corpus.judge(VOWELS, {corpus.query(VOWELS, where=f"speaker_id = '{GONE}'")["match_id"][0]: "accepted"})
    corpus.import_(
        "segments", pl.DataFrame({"recording_id": TAKE, "tier": "notes", "start_s": 1, "label": "Leiden"})
    )
    corpus.align(rebuild=True)
    corpus.measure(where=f"speaker_id IN ('p1', '{GONE}')")
    corpus.compact()
    corpus.run("deviation")
    corpus.run("deviation", where=f"recording_id NOT IN ('{TAKE}', 'nothing')")
    return corpus


@pytest.fixture
def corpus(original, tmp_path):
    return afdb.open(shutil.copytree(original.path, tmp_path / "study"))


def marks_of(corpus):
    """Everything that stands for the speaker: ids, a label, and the hashes of their audio and scores."""
    row = corpus.sql(
        "SELECT audio_file, audio_hash, frames_hash FROM recordings WHERE speaker_id = ?", [GONE]
    ).row(0)
    return [GONE, TAKE, "Leiden", row[0][6:-5], *row[1:]]


def test_nothing_of_the_speaker_remains(corpus, cli, sources):
    marks = marks_of(corpus)
    shutil.copy(sources / "audio" / "p4.wav", corpus.store.staging() / f"{TAKE}.wav")
    (corpus.path / "manifest.json.draft").write_text(TAKE)
    (corpus.path / "snapshots" / "99.json.draft").write_text(TAKE)
    assert all(residue(corpus.path, [mark]) for mark in marks)
    others = {
        table: corpus.sql(f"FROM {table} WHERE recording_id <> '{TAKE}' ORDER BY ALL")
        for table in ("recordings", "frames", "ratings", "measures")
    }

    outcome = cli("forget", corpus.path, GONE, "--yes")

    assert outcome.status == 0
    assert residue(corpus.path, marks) == [] and corpus.check() == []
    assert all(
        corpus.store.snapshot().sql(f"FROM {table} ORDER BY ALL").equals(rows)
        for table, rows in others.items()
    )
    assert len(list((corpus.path / "audio").iterdir())) == 7
    assert corpus.sql("FROM reference_frames").is_empty() and corpus.sql("FROM alignments").is_empty()
    assert (
        corpus.sql("SELECT remark FROM speakers WHERE speaker_id = 'p1'").item()
        == "Brother of [forgotten 1]."
    )
    assert corpus.runs()["status"].to_list() == ["stale", "stale", "erased", "erased"]
    assert [line.split()[-2] for line in outcome.out.splitlines() if "rerun" in line] == ["3", "4"]
    assert "afdb align" in outcome.out and "deviation" not in corpus.store.snapshot().manifest.aliases


def test_runs_from_before_reproduce_and_a_redacted_filter_is_never_run(corpus):
    summary = corpus.results(1).summary
    corpus.forget(GONE)
    assert corpus.results(1).summary.equals(summary) and corpus.rerun(2).new is None
    assert corpus.results(4).parameters["where"] == "recording_id NOT IN ('[forgotten 1]', 'nothing')"
    corpus.align()
    for run in (1, 4):
        with pytest.raises(afdb.AfdbError, match="forgotten"):
            corpus.rerun(run, current=True)
    assert corpus.rerun(4, current=True, where="true").new.status == "current"


def test_the_old_sheets_do_not_bring_the_speaker_back_until_readmitted(corpus, cli, sources):
    marks = [*marks_of(corpus), "Gouda"]
    corpus.import_("texts", STORY)
    corpus.correct_recording(TAKE, {"text_id": f"{GONE}_story"})
    corpus.forget(GONE)
    for replace in (False, True):
        corpus.ingest(listing(sources, "p1", "p4"), speakers=sheet(sources), texts=STORY, replace=replace)
    corpus.import_("ratings", RATINGS)
    corpus.ingest(
        listing(sources, "p4").with_columns(speaker_id=pl.lit("p1"), recording_id=pl.lit("renamed"))
    )
    assert corpus.sql("FROM recordings").height == 7 and residue(corpus.path, marks) == []

    assert cli("forget", corpus.path, GONE, "--readmit", "--yes").status == 0
    corpus.ingest(listing(sources, "p4"), speakers=sheet(sources))
    assert corpus.sql("FROM recordings").height == 8


def test_it_asks_first_and_refuses_an_unknown_id(corpus, cli, monkeypatch):
    before = corpus.store.snapshot().number
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    declined = cli("forget", corpus.path, GONE)
    assert declined.status == 1 and TAKE in declined.err and "runs: 3, 4" in declined.err
    assert f"Did you mean {GONE}?" in cli("forget", corpus.path, "Zq471", "--yes").err
    assert corpus.store.snapshot().number == before


@pytest.mark.parametrize("finisher", ["forget", "another writer"])
def test_a_crash_after_the_commit_is_finished(corpus, cli, monkeypatch, finisher):
    marks = marks_of(corpus)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("afdb.store.sweep.sweep", lambda root: 1 / 0)
        corpus.forget(GONE)
    assert residue(corpus.path, marks)
    if finisher == "forget":
        outcome = cli("forget", corpus.path, GONE)
        assert outcome.status == 0 and "3 --current" in outcome.out
    else:
        corpus.correct("p1", {"age": 40})
    assert residue(corpus.path, marks) == [] and corpus.check() == []


def test_a_removed_recording_and_the_reference_built_from_it_go_too(corpus):
    marks = marks_of(corpus)
    assert corpus.remove(TAKE).references == ["text"]
    assert corpus.forget(GONE).references == ["text"]
    assert residue(corpus.path, marks) == []


def test_a_voice_belongs_to_whom_it_was_last_given(corpus):
    wrong = corpus.sql("SELECT audio_file FROM recordings WHERE recording_id = 'p1'").item()
    corpus.correct_recording("p1", {"speaker_id": GONE})
    corpus.correct_recording(TAKE, {"speaker_id": "p1"})
    assert corpus.forget(GONE).runs == [1, 2, 3, 4]
    assert not (corpus.path / wrong).exists() and residue(corpus.path, [GONE]) == []
    assert corpus.sql("SELECT recording_id FROM recordings WHERE speaker_id = 'p1'").item() == TAKE
    assert corpus.check() == []


def test_a_copy_of_the_audio_goes_but_the_other_channel_stays(sources, tmp_path):
    (left, rate), (right, _) = (soundfile.read(sources / "audio" / f"{name}.wav") for name in ("p1", "c1"))
    soundfile.write(tmp_path / "both.wav", np.column_stack([left[: len(right)], right]), rate)
    names = ["patient", "copy", "therapist"]
    rows = pl.DataFrame(
        {"file": str(tmp_path / "both.wav"), "speaker_id": names, "recording_id": names, "channel": [1, 1, 2]}
    )
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.ingest(rows)
    assert corpus.forget("patient").copies == ["copy"]
    assert corpus.sql("SELECT recording_id FROM recordings").item() == "therapist"
    assert len(list((corpus.path / "audio").iterdir())) == 1 and corpus.check() == []


def test_an_id_that_may_be_a_coincidence_is_left_and_reported(tmp_path):
    ids = ["AH1", "AH1_b", "7", "8"]
    speakers = {"speaker_id": ids, "session": [7, 8, 7, 8], "remark": [None, None, None, "room 7"]}
    corpus = frames_corpus(tmp_path / "study", dict.fromkeys(ids, synthetic_scores(4)), speakers=speakers)
    corpus.import_(
        "segments", pl.DataFrame({"recording_id": "8", "tier": "phones", "start_s": 0.1, "label": "AH1"})
    )
    erasure = corpus.forget("AH1")
    assert (erasure.redacted, erasure.doubtful) == ([], ["segments.label"])
    assert corpus.forget("7").redacted == []
    assert corpus.sql("SELECT speaker_id, session, remark FROM speakers ORDER BY 1").rows() == [
        ("8", 8, "room 7"),
        ("AH1_b", 8, None),
    ]
    assert corpus.sql("SELECT label FROM segments").item() == "AH1" and corpus.check() == []


def test_a_control_is_told_from_a_diagnosis_of_the_same_code(tmp_path):
    corpus = afdb.open(tmp_path / "study", create=True)
    cells = [None, "C01"]
    corpus.import_(
        "speakers", pl.DataFrame({"speaker_id": ["C01", "P01"], "code_2": cells, "matched_to": cells})
    )
    erasure = corpus.forget("C01")
    assert (erasure.redacted, erasure.doubtful) == (["speakers.matched_to"], ["speakers.code_2"])
    assert corpus.sql("SELECT code_2, matched_to FROM speakers").rows() == [("C01", "[forgotten 1]")]


def test_an_absent_speaker_can_be_barred(small, cli):
    (small.store.staging() / "left").write_text("by an interrupted ingest")
    assert cli("forget", small.path, GONE, "--absent", "--yes").status == 0
    small.import_("speakers", pl.DataFrame({"speaker_id": [GONE]}))
    assert residue(small.path, [GONE, "interrupted"]) == []
