"""Whatever names a derived table gets it whole and current, or an error that names the command."""

import shutil

import polars as pl
import pytest

import afdb
from testbed.corpora import spoken_corpus

MEASURED = "recording_id IN (SELECT recording_id FROM timing_measures)"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Run 1 rests on the speakers' data, and on timing measures. Only p1 has Praat's."""
    path = tmp_path_factory.mktemp("fresh") / "study"
    corpus = spoken_corpus(path, patients=2, controls=4, text="De kat pakt een koek.")
    corpus.align()
    corpus.measure("praat", where="speaker_id = 'p1'")
    corpus.run("deviation", where=MEASURED)
    return corpus


@pytest.fixture
def corpus(original, tmp_path):
    return afdb.open(shutil.copytree(original.path, tmp_path / "study"))


def test_a_filter_sees_the_whole_table_and_reading_leaves_runs_current(corpus):
    where = "recording_id IN (SELECT recording_id FROM measures)"
    assert corpus.count("<+vowel>", by="role", where=where).equals(corpus.count("<+vowel>", by="role"))
    assert corpus.sql("FROM phone_measures")["recording_id"].n_unique() == 6
    assert corpus.runs()["status"].to_list() == ["current"]
    assert corpus.rerun(1).new is None


def test_a_run_turns_stale_with_the_inputs_of_a_measure_that_it_read(corpus):
    tier = {"recording_id": "p1", "tier": "phones", "start_s": 0.2, "end_s": 0.7, "label": "a"}
    corpus.import_("segments", pl.DataFrame(tier))
    assert corpus.runs()["status"].to_list() == ["stale"]
    one_phone = "recording_id IN (SELECT recording_id FROM timing_measures WHERE phones = 1)"
    assert corpus.count("<+vowel>", where=one_phone)["speaker_id"].to_list() == ["p1"]


def test_a_reader_of_some_recordings_measures_only_those(corpus):
    corpus.store.read(lambda snapshot: snapshot.about(["c1"]).sql("FROM measures"))
    assert sorted(corpus.store.snapshot().table("measures")["recording_id"]) == ["c1", "p1"]


def test_a_read_only_corpus_names_the_command(corpus, monkeypatch):
    monkeypatch.setattr("os.access", lambda path, mode: False)
    with pytest.raises(afdb.AfdbError, match=r"afdb measure.*can be written"):
        corpus.sql("FROM measures")


def test_a_stale_run_says_so_wherever_it_comes_out(corpus, cli, tmp_path):
    commands = [
        ("sql", "FROM run_1.summary"),
        ("sql", "deviation-by-tumour"),
        ("query", "<+vowel>", "--where", "speaker_id IN (SELECT speaker_id FROM deviation.speakers)"),
        ("results", 1),
        ("rerun", 1),
        ("export", "tables", tmp_path / "out", "--overwrite"),
    ]

    def warnings():
        outcomes = [cli(command, corpus.path, *rest) for command, *rest in commands]
        assert [outcome.status for outcome in outcomes] == [0] * len(commands)
        return [outcome.err.count("Run 1 is stale") for outcome in outcomes]

    assert warnings() == [0] * len(commands)
    corpus.correct("p2", {"role": "control"})
    assert warnings() == [1] * len(commands)
    assert pl.read_csv(tmp_path / "out" / "runs.csv")["status"].to_list() == ["stale"]
    dictionary = pl.read_csv(tmp_path / "out" / "dictionary.csv").filter(table="run_1.summary")
    assert dictionary["table_description"].str.contains("stale").all()
    assert "stale" not in cli("sql", corpus.path, "SELECT 1 AS run_1, 2 AS summary").err


@pytest.mark.parametrize("table", ["alignments", "alignment_quality", "tiers", "timing_measures"])
def test_what_rests_on_a_stale_alignment_names_align(corpus, tmp_path, table):
    corpus.import_("texts", corpus.sql("FROM texts").with_columns(text=pl.lit("De kat.")), replace=True)
    for read in (
        lambda: corpus.sql(f"FROM {table}"),
        lambda: corpus.query("<+vowel>", where=f"recording_id IN (SELECT recording_id FROM {table})"),
        lambda: corpus.export_tables(tmp_path / "out", tables=[table]),
    ):
        with pytest.raises(afdb.AfdbError, match="afdb align"):
            read()


def test_alignments_are_not_read_in_part(corpus, tmp_path):
    text = pl.DataFrame({"text_id": "other", "language": "nl", "text": "De kat."})
    corpus.import_("texts", text)
    corpus.correct_recording("p2", {"text_id": "other"})
    with pytest.raises(afdb.AfdbError, match=r"p2: not aligned yet.*afdb align"):
        corpus.query("<+vowel>", where="recording_id IN (SELECT recording_id FROM alignment_quality)")
    files = corpus.export_tables(tmp_path / "out", tables=["alignment_quality"], where="role = 'control'")
    assert pl.read_csv(files[0]).height == 4
