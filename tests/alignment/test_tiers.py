"""The model's word and phone tiers, and what rests on them."""

import shutil

import numpy as np
import polars as pl
import pytest

import afdb
from afdb.alignment.trajectories import aligned_frames, reference_labels
from afdb.errors import AfdbError
from testbed.corpora import TEXT, spoken_corpus
from testbed.readings import carried

WORDS = TEXT.replace(".", "").split()


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    corpus = spoken_corpus(tmp_path_factory.mktemp("tiers") / "study", patients=1, controls=2)
    corpus.align()
    return corpus


@pytest.fixture
def corpus(aligned, tmp_path):
    return afdb.open(shutil.copytree(aligned.path, tmp_path / "study"))


def words_of(corpus, recording_id):
    return corpus.sql("FROM tiers WHERE tier = 'words' AND recording_id = ? ORDER BY start_s", [recording_id])


def test_every_recording_gets_words_and_phones_and_the_axis_their_labels(aligned):
    words = words_of(aligned, "p1")
    assert words["label"].to_list() == WORDS
    assert words["position"].to_list() == list(range(1, 10))
    assert words["sentence"].to_list() == [1] * 5 + [2] * 4
    phones = aligned.sql(
        "FROM segments WHERE tier = 'phones' AND recording_id = 'p1' AND position = 2 ORDER BY start_s"
    )
    assert "".join(phones["label"]) == "kɑt"
    labels = reference_labels(aligned.store.snapshot(), "text").drop_nulls("word")
    assert labels.unique("position", maintain_order=True)["word"].to_list() == WORDS


def test_places_from_the_text_are_its_vowel_plosive_joints(aligned):
    places = aligned.query('<+vowel>-<+plosive,word="kat">', aligned=True, places="text")
    stops = aligned.sql(
        "FROM segments WHERE tier = 'phones' AND position = 2 AND label <> 'ɑ' ORDER BY recording_id, start_s"
    )
    assert places["anchor_s"].to_numpy() == pytest.approx(stops["start_s"].to_numpy(), abs=0.06)


def test_a_changed_text_redoes_the_tiers_and_spares_the_users(corpus):
    own = {"recording_id": "c1", "tier": "words", "start_s": 0.3, "end_s": 1.0, "label": "mine"}
    corpus.import_("segments", pl.DataFrame([own]))
    with corpus.store.commit() as commit:
        commit.replace(
            "texts", commit.base.table("texts").with_columns(pl.col("text").str.replace("kat", "kap"))
        )
    with pytest.raises(AfdbError, match="Run `afdb align`"):
        reference_labels(corpus.store.snapshot(), "text")
    corpus.align()
    assert words_of(corpus, "p1")["label"].to_list() == [word.replace("kat", "kap") for word in WORDS]
    assert words_of(corpus, "c1")["label"].to_list() == ["mine"]


def test_a_text_with_one_recording_gets_its_tiers(tmp_path):
    corpus = spoken_corpus(tmp_path / "study", patients=1, controls=0)
    assert corpus.align()["words"].to_list() == [len(WORDS)]


def test_a_cluster_gives_the_same_rows(aligned, corpus):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        corpus.align(rebuild=True, scheduler=cluster.scheduler_address)
    for table in ("alignments", "segments", "reference_frames"):
        assert corpus.sql(f"FROM {table} ORDER BY ALL").equals(aligned.sql(f"FROM {table} ORDER BY ALL"))


def test_real_onsets_are_carried_between_speakers(shared_data, tmp_path):
    times = pl.read_csv(shared_data / "stella/word-times.csv").sort("recording_id", "position")
    names = times["recording_id"].unique().sort().to_list()[::11]
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.ingest(*(shared_data / f"stella/audio/{name}.flac" for name in names), text_id="stella")
    corpus.align()
    first, *others = aligned_frames(corpus.store.snapshot(), "stella", names)
    source, *targets = (times.filter(recording_id=name)["start_s"].to_numpy() for name in names)
    assert np.mean(abs(carried(source, first, np.array(others)) - targets) < 0.051) > 0.85
