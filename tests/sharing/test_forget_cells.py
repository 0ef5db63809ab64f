"""What `forget` does to other people's cells, to other spellings of an id, and to a whole column."""

import io
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import afdb
from afdb.store.forgotten import _hash, id_key
from testbed.faults.residue import residue

SPEAKERS = "FROM speakers LEFT JOIN tumours USING (speaker_id) ORDER BY speaker_id"


def study(path, **columns):
    corpus = afdb.open(path / "study", create=True)
    corpus.import_("speakers", pl.DataFrame(columns))
    return corpus


def changed_cells(before, after):
    old = {row["speaker_id"]: row for row in before.to_dicts()}
    return {
        (row["speaker_id"], column): value
        for row in after.to_dicts()
        for column, value in row.items()
        if value != old[row["speaker_id"]][column]
    }


@pytest.mark.parametrize("first", [1, 10_301])
def test_no_measurement_changes_and_the_question_lists_each_cell_that_does(tmp_path, cli, monkeypatch, first):
    ids, gone = list(range(first, first + 130)), first + 103
    measured = [gone if at in (3, 4, 5) else each for at, each in enumerate(ids)]
    corpus = study(
        tmp_path,
        speaker_id=list(map(str, ids)),
        **dict.fromkeys(["weight_kg", "pain_control", "impairment", "matched_weight", "pair"], measured),
        dose=[each + 0.5 * (at == 0) for at, each in enumerate(measured)],
        platelets=["haemolysed", *map(str, measured[1:])],
        remark=[f"dose of {gone} cGy", f"brother of {gone}", *[None] * 128],
        matched_to=[gone] * 12 + [None] * 117 + [first],
    )
    before = corpus.sql(SPEAKERS)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    question = cli("forget", corpus.path, gone).err
    expected = {(str(each), "matched_to"): None for each in ids[:12]}
    if first > 10_000:
        expected[str(ids[1]), "remark"] = "brother of [forgotten 1]"
    assert changed_cells(before, corpus.sql(SPEAKERS)) == expected
    listed = [line.split(":")[0].strip() for line in question.splitlines() if line.startswith("    ")]
    named = {*expected, (str(ids[1]), "remark")}
    assert sorted(listed) == sorted(f"speakers.{column} of {speaker}" for speaker, column in named)


def test_a_remark_that_may_mean_the_speaker_stays_and_is_named(tmp_path):
    remarks = [None, "same as 104", "weighs 104 kg", "was 104.5", "see 1040"]
    corpus = study(tmp_path, speaker_id=["104", "1", "2", "3", "4"], remark=remarks, kg=[70, 104, 80, 81, 82])
    before, erasure = corpus.sql(SPEAKERS), corpus.forget("104")
    assert list(map(str, erasure.remarks)) == ["speakers.remark of 1: 'same as 104' stays"]
    assert erasure.doubtful == ["speakers.remark"] and changed_cells(before, corpus.sql(SPEAKERS)) == {}


@pytest.mark.parametrize(
    ("ids", "gone", "column", "cells"),
    [
        ([f"G{n}" for n in range(1, 9)], "G2", "grade", ["G1", "G2", "G3", "G2"] * 2),
        ([f"p{n}" for n in range(11, 19)], "p16", "pathology", ["tonsil, p16 positive"] * 8),
    ],
)
def test_a_finding_that_is_spelt_like_the_id_stays(tmp_path, ids, gone, column, cells):
    corpus = study(tmp_path, speaker_id=ids, **{column: cells})
    before = corpus.sql(SPEAKERS)
    assert corpus.forget(gone).cells == [] and changed_cells(before, corpus.sql(SPEAKERS)) == {}


def test_the_question_lists_cells_that_only_a_runs_snapshot_holds(tmp_path):
    stages = {"role": "patient", "t_stage": ["T1", "T4"] * 4, "score": [float(n) for n in range(8)]}
    corpus = study(tmp_path, speaker_id=list("abcdefgh"), remark=["twin of Zq4711", *[None] * 7], **stages)
    corpus.run("tumour", score="score", where="speaker_id <> 'Zq4711'")
    corpus.correct("a", {"remark": "none"})
    corpus.import_("speakers", pl.DataFrame({"speaker_id": ["Zq4711"]}))
    plan = corpus.forget("Zq4711", dry_run=True)
    assert {("speakers", "a", "remark"), ("runs", "run 1", "where")} <= {
        (c.table, c.row, c.column) for c in plan.cells
    }
    assert corpus.forget("Zq4711") == plan and residue(corpus.path, ["Zq4711"]) == []


@pytest.mark.parametrize("stored_by", ["today", "0.1.0"])
@pytest.mark.parametrize(
    ("gone", "spellings", "others"),
    [
        ("007", ["7", "7.0", "07", "7,00"], ["70", "7.5", "p7"]),
        ("7", ["007", "7.0"], ["17"]),
        ("7.0", ["7", "007"], ["70"]),
        ("P07", ["p07", "P7", "p007"], ["P70", "C07", "7"]),
    ],
)
def test_no_spelling_brings_a_forgotten_speaker_back(tmp_path, stored_by, gone, spellings, others):
    corpus = study(tmp_path, speaker_id=[gone, "stays"])
    corpus.forget(gone)
    if stored_by == "0.1.0":
        manifest = json.loads((corpus.path / "manifest.json").read_text())
        salt = manifest["settings"]["forgotten"]["salt"]
        manifest["settings"]["forgotten"] = {
            "salt": salt,
            "erasures": 1,
            "hashes": {_hash(salt, "speaker", gone): 1},
        }
        (corpus.path / "manifest.json").write_text(json.dumps(manifest))
    corpus.import_("speakers", pl.DataFrame({"speaker_id": [*spellings, *others]}))
    assert set(corpus.sql("FROM speakers")["speaker_id"]) == {"stays", *others}
    corpus.readmit(spellings[0])
    corpus.import_("speakers", pl.DataFrame({"speaker_id": [gone]}))
    assert gone in corpus.sql("FROM speakers")["speaker_id"]


def test_visits_go_with_the_speaker_and_do_not_bring_them_back(tmp_path):
    corpus = study(tmp_path, speaker_id=["007", "8"])
    visits = pl.DataFrame({"speaker_id": ["007", "8"], "visit": "before", "mood": ["Zerknirscht", "calm"]})
    corpus.import_("visits", visits)
    corpus.forget("007")
    corpus.import_("visits", visits.with_columns(speaker_id=pl.Series([7, 8])))
    assert residue(corpus.path, ["Zerknirscht"]) == [] and corpus.sql("FROM visits").height == 1


def test_a_speaker_with_another_spelling_of_the_id_stays_and_is_named(tmp_path, cli):
    corpus = study(tmp_path, speaker_id=["007", "7", "8"], matched_to=["8", "8", "7"])
    assert "Did you mean 007?" in cli("forget", corpus.path, "07", "--absent", "--yes").err
    assert "speaker 7, who stays" in cli("forget", corpus.path, "007", "--yes").out
    assert corpus.sql("SELECT speaker_id, matched_to::INT FROM speakers ORDER BY 1").rows() == [
        ("7", 8),
        ("8", 7),
    ]


@given(st.integers(0, 10**12), st.integers(0, 10**12), st.integers(0, 15), st.sampled_from(["", ".0", ",00"]))
def test_numbers_share_a_key_only_if_they_are_equal(number, other, width, decimals):
    key = id_key(str(number).zfill(width) + decimals)
    assert key == id_key(str(number)) and (key == id_key(str(other))) == (number == other)


@pytest.fixture
def housed(tmp_path):
    """Run 1 ignores the column `ward`, run 2 filters on it, and run 3 compares its values."""
    corpus = study(
        tmp_path,
        speaker_id=[f"p{n}" for n in range(16)],
        role="patient",
        t_stage=["T1", "T4"] * 8,
        score=[float(n) for n in range(16)],
        ward=["Zonnehof"] * 8 + ["Maanweide"] * 8,
        treatment="by Dr Quaedvlieg",
    )
    corpus.run("tumour", score="score")
    corpus.run("tumour", score="score", where="ward = 'Zonnehof'")
    corpus.run("tumour", score="score", factors="ward")
    return corpus


def test_a_column_goes_from_history_runs_and_disk(housed, cli, monkeypatch):
    wards, others = ["Zonnehof", "Maanweide"], housed.sql(SPEAKERS).drop("ward")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    declined = cli("forget", housed.path, "--column", "Ward")
    assert "speakers.ward" in declined.err and "runs: 2, 3" in declined.err and residue(housed.path, wards)
    for _ in range(2):  # As after a crash.
        assert cli("forget", housed.path, "--column", "Ward", "--yes").status == 0
    assert residue(housed.path, wards) == [] and housed.check() == []
    assert housed.sql(SPEAKERS).equals(others)
    assert (
        housed.runs()["status"].to_list() == ["current", "erased", "erased"] and housed.rerun(1).new is None
    )
    with pytest.raises(afdb.AfdbError, match="forgotten"):
        housed.rerun(2, current=True)

    sheet = pl.DataFrame({"speaker_id": ["p1", "new"], "role": "patient", "Ward": "Zonnehof"})
    housed.import_("speakers", sheet)
    assert residue(housed.path, wards) == []
    assert cli("forget", housed.path, "--column", "ward", "--readmit", "--yes").status == 0
    housed.import_("speakers", sheet)
    assert housed.sql("SELECT count(ward) FROM speakers").item() == 2


def test_a_column_of_afdbs_own_is_emptied_and_an_id_is_refused(housed, cli):
    housed.forget_column("treatment")
    assert residue(housed.path, ["Quaedvlieg"]) == []
    assert housed.sql("SELECT count(treatment) FROM tumours").item() == 0
    for arguments in (["--column", "ward", "--column", "speaker_id"], ["p1", "--column", "ward"], []):
        assert cli("forget", housed.path, *arguments, "--yes").status == 1
    assert "ward" in housed.sql("FROM speakers").columns
