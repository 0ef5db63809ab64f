"""`afdb align` on a corpus."""

import numpy as np
import polars as pl
import pytest

import afdb
from afdb.alignment import pending, results, stages
from afdb.alignment.erase import drop_references
from afdb.alignment.trajectories import aligned_frames, aligned_scores, alignment_status, reference_labels
from afdb.errors import AfdbError
from afdb.views.path import draw_path
from testbed.corpora import frames_corpus
from testbed.readings import carried, made_up_text, read, silence

TEXT = made_up_text(1, 20)
READINGS = {f"r{seed}": read(TEXT, seed, tempo=0.8 + seed / 8) for seed in range(5)}
SCORES = {name: reading.scores for name, reading in READINGS.items()}
TABLES = ("alignments", "alignment_quality", "alignment_stretches", "reference_frames", "reference_sources")


@pytest.fixture
def corpus(tmp_path):
    return frames_corpus(tmp_path / "study", SCORES)


def contents(corpus, tables=TABLES):
    return [corpus.store.snapshot().sql(f"FROM {table} ORDER BY ALL").rows() for table in tables]


def frames_of(corpus, *names):
    return aligned_frames(corpus.store.snapshot(), "text", names)


def mark(corpus, *anchors):
    rows = [(name, "Anchors", seconds, seconds, label) for name, seconds, label in anchors]
    corpus.import_(
        "segments", pl.DataFrame(rows, ["recording_id", "tier", "start_s", "end_s", "label"], orient="row")
    )


def set_text_id(corpus, recording_id, text_id):
    with corpus.store.commit() as commit:
        is_it = pl.col("recording_id") == recording_id
        changed = pl.when(is_it).then(pl.lit(text_id)).otherwise("text_id").alias("text_id")
        commit.replace("recordings", commit.base.table("recordings").with_columns(changed))


def test_align_carries_words_between_speakers_and_says_who_is_left_out(tmp_path, cli):
    strays = {
        "other": read(made_up_text(4, 20), 1).scores,
        "quiet": silence(300),
        "short": SCORES["r1"][:500],
    }
    corpus = frames_corpus(tmp_path / "study", SCORES | strays)
    outcome = cli("align", corpus.path, "--format", "json")
    rows = {row["recording_id"]: row for row in outcome.rows}
    assert {name: row["reason"] for name, row in rows.items() if not row["aligned"]} == {
        "other": "another text",
        "quiet": "no speech",
    }
    assert "another text: other" in outcome.err
    assert rows["short"]["coverage"] == pytest.approx(500 / len(SCORES["r1"]), abs=0.06)
    first, second, other = frames_of(corpus, "r0", "r4", "other")
    assert carried(READINGS["r0"].onsets, first, second) == pytest.approx(READINGS["r4"].onsets, abs=0.04)
    assert np.all(other == -1)
    [trajectory] = aligned_scores(corpus.store.snapshot(), "text", ["short"])
    [short] = frames_of(corpus, "short")
    assert np.array_equal(trajectory[short >= 0], strays["short"][short[short >= 0]])
    assert np.isnan(trajectory[short < 0]).all()
    assert reference_labels(corpus.store.snapshot(), "text")["word"].null_count() == len(short)
    assert corpus.check() == []
    assert "not read" in [
        text.get_text() for text in draw_path(corpus.store.snapshot(), "short").axes[0].get_legend().texts
    ]
    with pytest.raises(AfdbError, match="no path to draw: another text"):
        draw_path(corpus.store.snapshot(), "other")


def test_a_new_recording_aligns_without_redoing_the_rest(tmp_path, cli):
    corpus = frames_corpus(tmp_path / "study", {"r0": SCORES["r0"]})
    corpus.align()
    [before] = frames_of(corpus, "r0")
    assert np.array_equal(before, np.arange(len(SCORES["r0"])))
    frames_corpus(corpus.path, {name: SCORES[name] for name in ("r1", "r2", "r3")})
    with pytest.raises(AfdbError, match=r"r1 \(and 2 more\): not aligned yet. Run `afdb align`"):
        frames_of(corpus, "r0", "r1", "r2", "r3")
    outcome = cli("align", corpus.path)
    assert "aligned: 3. References built: 0" in outcome.err
    assert "--rebuild` is worth it" in outcome.err
    assert np.array_equal(frames_of(corpus, "r0")[0], before)

    snapshot = corpus.store.snapshot().number
    corpus.align()
    assert corpus.store.snapshot().number == snapshot
    assert "worth it" not in cli("align", corpus.path, "--rebuild").err
    assert corpus.sql("FROM reference_sources").height == 4
    assert corpus.check() == []


def test_the_axis_knows_neither_roles_nor_ids(tmp_path, corpus):
    names = dict(zip(SCORES, "edcba", strict=True))
    roles = pl.DataFrame({"speaker_id": list("abcde"), "role": ["control"] * 2 + ["patient"] * 3})
    renamed = frames_corpus(
        tmp_path / "renamed", {names[name]: SCORES[name] for name in SCORES}, speakers=roles
    )
    corpus.align()
    renamed.align()
    assert np.array_equal(frames_of(corpus, *names), frames_of(renamed, *names.values()))


def test_the_start_hardly_moves_the_axis(corpus):
    axes, references = [], []
    for start in ("r0", "r4"):
        corpus.align(start=start)
        references += contents(corpus, ["reference_frames"])
        axes.append(np.searchsorted(frames_of(corpus, "r2")[0], 100 * READINGS["r2"].onsets))
    assert references[0] != references[1]
    assert axes[0] == pytest.approx(axes[1], abs=5)


def test_anchors_bind_even_against_the_sound_and_their_change_is_noticed(corpus):
    corpus.align()
    untouched = frames_of(corpus, "r2")
    good, wrong = READINGS["r0"].onsets[7], READINGS["r1"].onsets[7] + 0.3
    mark(corpus, ("r0", good, "here"), ("r1", wrong, "Here"), ("r3", 5.0, "@4.5"))
    with pytest.raises(AfdbError, match="Run `afdb align`"):
        frames_of(corpus, "r1")
    corpus.align()
    first, second, third = frames_of(corpus, "r0", "r1", "r3")
    assert np.any((first == round(good * 100)) & (second == round(wrong * 100)))
    assert third[450] == 500
    assert np.array_equal(frames_of(corpus, "r2"), untouched)
    assert corpus.sql("FROM alignment_stretches WHERE anchor = 'user'").height == 3


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ([("r0", 1, "a"), ("r0", 5, "b"), ("r1", 5, "a"), ("r1", 1, "b")], "different order"),
        ([("r0", 1, "@5"), ("r0", 5, "@1")], "out of order"),
        ([("r0", 1, "p"), ("r0", 5, "p"), ("r1", 5, "p")], "'p' stands 2 times in r0 and 1 in r1"),
        ([("r0", 1, "@600")], "after the end"),
    ],
)
def test_unclear_anchors_are_refused_and_nothing_changes(corpus, anchors, message):
    mark(corpus, *anchors)
    snapshot = corpus.store.snapshot().number
    with pytest.raises(AfdbError, match=message):
        corpus.align()
    assert corpus.store.snapshot().number == snapshot


def test_a_changed_text_id_is_never_served_stale(corpus):
    corpus.align()
    set_text_id(corpus, "r1", "second")
    set_text_id(corpus, "r2", None)
    for name in ("r1", "r2"):
        with pytest.raises(AfdbError, match="Run `afdb align`"):
            alignment_status(corpus.store.snapshot(), [name])
    assert corpus.align().filter(recording_id="r1")["text_id"].to_list() == ["second"]
    assert alignment_status(corpus.store.snapshot(), ["r2"])["reason"].to_list() == ["no text_id"]
    assert corpus.sql("FROM alignments WHERE recording_id = 'r2'").is_empty()
    assert corpus.check() == []


def test_work_is_redone_if_its_inputs_change_before_the_commit(corpus, monkeypatch):
    align_group = stages.Stages.align_group

    def with_another_writer(self, group):
        align_group(self, group)
        set_text_id(corpus, "r1", "second")

    monkeypatch.setattr(stages.Stages, "align_group", with_another_writer)
    corpus.align()
    assert alignment_status(corpus.store.snapshot(), list(SCORES))["aligned"].all()
    assert corpus.sql("SELECT text_id FROM reference_sources WHERE recording_id = 'r1'").rows() == [
        ("second",)
    ]


def test_many_texts_in_small_groups_give_the_same_rows(corpus, monkeypatch):
    for text in range(4):
        scores = {f"t{text}-{seed}": read(made_up_text(text, 4), seed).scores for seed in range(1 + text % 3)}
        frames_corpus(corpus.path, scores, text_id=f"t{text}")
    corpus.align()
    whole = contents(corpus)
    monkeypatch.setattr(pending, "_GROUP_FRAMES", 500)
    monkeypatch.setattr(results, "_HELD_FRAMES", 700)
    corpus.align(rebuild=True)
    assert contents(corpus) == whole
    assert not list(corpus.path.glob("staging/*"))


def test_erasing_a_source_removes_its_reference_alone(corpus):
    frames_corpus(corpus.path, {"lone": read(made_up_text(2, 4), 0).scores}, text_id="second")
    corpus.align()
    with corpus.store.commit() as commit:
        assert drop_references(commit, ["r3"]) == ["text"]
    assert {rows[0][0] for rows in contents(corpus)} == {"lone", "second"}
    assert corpus.store.snapshot().sql("SELECT DISTINCT recording_id FROM alignments").rows() == [("lone",)]
    assert corpus.align()["aligned"].sum() == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--start", "r9"], "no such recording"),
        (["--start", "r1", "--start", "r2"], "already starts"),
        (["--rebuild", "--text", "txet"], "Did you mean text?"),
        (["--text", "text"], "needs --rebuild"),
    ],
)
def test_bad_options_are_explained(corpus, cli, options, message):
    outcome = cli("align", corpus.path, *options)
    assert outcome.status == 1
    assert message in outcome.err


def test_the_reference_keeps_the_last_words_where_few_readers_trail_off(shared_data, tmp_path):
    folder, corpus = shared_data / "stella", afdb.open(tmp_path / "study", create=True)
    corpus.import_("texts", folder / "texts.csv")
    corpus.ingest(*(folder / f"audio/english{n}.flac" for n in (84, 17, 80, 56, 8)), text_id="stella")
    corpus.align()
    assert corpus.sql("SELECT max(beyond_s) FROM alignment_quality").item() < 0.5
    assert corpus.sql("FROM set_aside WHERE kind = 'talk'").is_empty()
