import numpy as np
import polars as pl
import pytest

from afdb.ingest.tables import frames as frame_import
from afdb.recordings.scores import stored_scores
from testbed.corpora import frames_corpus, frames_table, synthetic_scores
from tests.ingest.helpers import contents, counts, problems, rows

SCORES = {"007": synthetic_scores(5), "b": synthetic_scores(5, seed=1)}


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_frames_in_any_order_and_over_several_files(corpus, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(frame_import, "_BATCH_ROWS", 50)
    shuffled = frames_table(SCORES).sample(fraction=1, shuffle=True, seed=0)
    files = [tmp_path / f"part[{number}]{suffix}" for number in (1, 2)]
    for file, part in zip(files, (shuffled[:70], shuffled[70:]), strict=True):
        part.write_parquet(file) if suffix == ".parquet" else part.write_csv(
            file, separator=";", decimal_comma=True
        )
    corpus.import_("frames", *files)
    stored = dict(stored_scores(corpus.store.snapshot(), SCORES))
    assert all(np.array_equal(stored[name], np.floor(scores * 256) / 256) for name, scores in SCORES.items())
    assert rows(corpus, "SELECT speaker_id, text_id, duration_s FROM recordings ORDER BY 1") == [
        (name, "text", len(scores) / 100) for name, scores in SCORES.items()
    ]
    assert corpus.check() == []
    before = contents(corpus)
    assert counts(corpus.import_("frames", frames_table(SCORES)), "recordings") == (0, 0, 2, 0)
    assert contents(corpus) == before


def test_flooring_keeps_the_threshold(corpus):
    edge = pl.Series([0.5 - 1e-12, 0.5, 1.0, 0.0])
    corpus.import_("frames", frames_table({"a": np.zeros((4, 28))}).with_columns(manner_stop=edge))
    assert corpus.sql("FROM frames ORDER BY frame")["manner_stop"].to_list() == [127 / 256, 0.5, 1, 0]


def at_row_3(column, value):
    return pl.when(pl.int_range(pl.len()) == 2).then(pl.lit(value)).otherwise(column).alias(column)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (at_row_3("place_low", 1.5), "row 3: place_low is not a number in the range 0 to 1"),
        (at_row_3("place_low", float("nan")), "row 3: place_low"),
        (at_row_3("place_low", None), "row 3: place_low"),
        (at_row_3("frame", 2.5), "row 3: frame is not a whole number"),
        (at_row_3("frame", 1), "frames of '007' are missing or duplicate"),
        (pl.col("frame") + 1, "must be numbered from 0"),
        (at_row_3("speaker_id", "b"), "duplicate recording_id '007'"),
        (at_row_3("recording_id", None), "row 3: recording_id is empty"),
    ],
)
def test_bad_frames(corpus, change, cause):
    assert cause in problems(corpus.import_, "frames", frames_table(SCORES).with_columns(change))[0]
    assert not corpus.path.exists()


def test_a_csv_file_names_the_row_as_a_spreadsheet_shows_it(corpus, sheet):
    header, rest = frames_table(SCORES).with_columns(at_row_3("place_low", 2.0)).write_csv().split("\n", 1)
    path = sheet(f"{header}\n\n{rest}\n", encoding="utf-8-sig")
    assert problems(corpus.import_, "frames", path) == [
        f"{path}, row 5: place_low is not a number in the range 0 to 1"
    ]


def test_changed_frames_unknown_speakers_and_audio(tmp_path, sources):
    corpus = frames_corpus(tmp_path / "study", SCORES, speakers={"speaker_id": list(SCORES)})
    assert "unknown speaker 'z'" in problems(corpus.import_, "frames", frames_table({"z": SCORES["b"]}))[0]
    assert (
        "need the columns static_static"
        in problems(corpus.import_, "frames", frames_table(SCORES).drop("static_static"))[0]
    )
    assert "takes no audio" in problems(corpus.ingest, sources / "audio")[0]
    assert "no audio to estimate" in problems(corpus.reestimate, "paper")[0]
    shorter = frames_table({"b": SCORES["b"][:30]})
    assert "--replace" in problems(corpus.import_, "frames", shorter)[0]
    corpus.import_("frames", shorter, replace=True)
    assert rows(corpus, "SELECT count(*) FROM frames WHERE recording_id = 'b'") == [(30,)]
    assert corpus.check() == []


def test_ratings_long_and_wide(study, sheet):
    study.import_("ratings", sheet("recording_id;rater;scale;value\np1;01;clarity;7,5\np2;01;clarity;\n"))
    wide = sheet("File,Listener,Clarity,Voice quality,Remark\naudio/p1.wav,01,7.5,2,fine\np2.wav,02,3,,\n")
    assert counts(study.import_("ratings", wide), "ratings") == (2, 0, 1, 0)
    assert rows(study, "FROM ratings ORDER BY ALL") == [
        ("p1", "01", "clarity", 7.5),
        ("p1", "01", "voice_quality", 2),
        ("p2", "02", "clarity", 3),
    ]


def test_bad_ratings(study, sheet):
    path = sheet("recording_id,rater,scale,value\np9,1,a,1\np1,1,a,good\np2,1,a,1\np2,1,a,2\n")
    found = problems(study.import_, "ratings", path)
    causes = ["row 2: unknown recording 'p9'", "row 3: value 'good' is not a number", "row 5: duplicate"]
    assert [cause in line for cause, line in zip(causes, found, strict=True)] == [True] * 3


def test_a_column_of_ids_is_no_scale(corpus, sheet, caplog):
    corpus.import_("frames", frames_table(SCORES))
    corpus.import_("ratings", sheet("ID,TrialID,Participant,recording,Speech clarity\n1,2,007,007,4\n"))
    assert rows(corpus, "SELECT scale, value FROM ratings") == [("speech_clarity", 4)]
    corpus.import_("ratings", sheet("recording,scale,value\nb,Speech clarity,3\n"))
    assert "values of scale: 'speech_clarity' and 'Speech clarity'" in caplog.text
