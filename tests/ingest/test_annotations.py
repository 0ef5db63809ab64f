import parselmouth
import polars as pl
import pytest
from parselmouth.praat import call
from pympi import Eaf

from afdb.formats.tiers.elan import read_elan
from afdb.formats.tiers.textgrid import read_textgrid
from tests.ingest.helpers import contents, counts, problems, rows, write_textgrid

TIERS = "SELECT tier, start_s, end_s, label FROM segments WHERE source = 'user' ORDER BY ALL"


def words(label):
    return [(0, 0.3, ""), (0.3, 0.7, label), (0.7, 1, " ")]


@pytest.mark.parametrize("label", ["ʃəː", "?", 'a "b"', "two\nlines", "a\tb", "1\t2\n3"])
def test_labels_come_back_exactly(tmp_path, label):
    path = write_textgrid(tmp_path / "a.TextGrid", 1, words=words(label), marks=[(0.5, "")])
    assert read_textgrid(path) == [*(("words", *each) for each in words(label)), ("marks", 0.5, 0.5, "")]


def test_binary_textgrids_and_repeated_names(tmp_path):
    call(
        parselmouth.TextGrid(0, 1, ["a", "a", "a_2"], []), "Save as binary file", str(tmp_path / "a.TextGrid")
    )
    assert [each.tier for each in read_textgrid(tmp_path / "a.TextGrid")] == ["a", "a_3", "a_2"]


def test_a_textgrid_without_tiers(sheet):
    assert read_textgrid(sheet('"ooTextFile"\n"TextGrid"\n0 1 <absent>', "a.TextGrid", "utf-16")) == []


def test_other_projects_textgrids_agree_with_praats_own_queries(shared_data):
    for path in (shared_data / "formats" / "textgrid").iterdir():
        grid, expected = parselmouth.read(str(path)), []
        for tier in range(1, call(grid, "Get number of tiers") + 1):
            kind, time = (
                ("interval", "start time") if call(grid, "Is interval tier", tier) else ("point", "time")
            )
            for item in range(1, call(grid, f"Get number of {kind}s", tier) + 1):
                expected.append([call(grid, f"Get {what} of {kind}", tier, item) for what in (time, "label")])
        found = read_textgrid(path)
        assert [each.label for each in found] == [label for _, label in expected], path
        assert [each.start_s for each in found] == pytest.approx([time for time, _ in expected], abs=1e-12)


def test_elan_annotations_without_times_share_their_parents(tmp_path):
    document = Eaf()
    document.add_linguistic_type("parts", "Symbolic_Subdivision", False)
    document.add_tier("words")
    document.add_tier("syllables", "parts", "words")
    document.add_annotation("words", 200, 800, "bakker")
    document.add_ref_annotation("syllables", "words", 300, "ba")
    document.add_ref_annotation(
        "syllables", "words", 300, "ker", prev=next(iter(document.tiers["syllables"][1]))
    )
    document.to_file(tmp_path / "a.eaf")
    assert read_elan(tmp_path / "a.eaf") == [
        ("words", 0.2, 0.8, "bakker"),
        ("syllables", 0.2, 0.5, "ba"),
        ("syllables", 0.5, 0.8, "ker"),
    ]


def test_a_real_elan_file(shared_data):
    found = read_elan(shared_data / "formats" / "eaf" / "pympi__sample_2.8.eaf")
    assert len(found) == 4788 + 3990
    assert all(0 <= each.start_s <= each.end_s for each in found)


def test_a_corrected_tier_replaces_the_old_one_and_outlives_a_rerun(study, sources, tmp_path):
    write_textgrid(sources / "audio" / "p1.textgrid", 1, words=words("kat"), marks=[(0.5, "")])
    assert counts(study.ingest(sources / "recordings.csv"), "segments") == (2, 0, 0, 0)
    corrected = write_textgrid(tmp_path / "p1.TextGrid", 1, words=words("kater"))
    assert counts(study.import_("segments", corrected), "segments") == (0, 1, 0, 0)
    assert rows(study, TIERS) == [("marks", 0.5, 0.5, ""), ("words", 0.3, 0.7, "kater")]
    before = contents(study)
    study.import_("segments", corrected)
    study.ingest(sources / "recordings.csv", replace=True)
    assert contents(study) == before
    study.import_("segments", write_textgrid(corrected, 1, words=words("")))
    assert rows(study, TIERS) == [("marks", 0.5, 0.5, "")]


def test_an_edited_file_beside_the_audio_needs_replace(study, sources, caplog):
    for label in ("kat", "kater"):
        write_textgrid(sources / "audio" / "p1.TextGrid", 1, words=words(label))
        study.ingest(sources / "audio")
        assert rows(study, TIERS) == [("words", 0.3, 0.7, "kat")]
    assert "keeps its own tiers" in caplog.text
    study.ingest(sources / "audio", replace=True)
    assert rows(study, TIERS) == [("words", 0.3, 0.7, "kater")]


def test_bad_annotations(study, sources, sheet, tmp_path):
    broken = [sheet("<not", name) for name in ("p1.TextGrid", "p2.eaf")]
    stranger = write_textgrid(tmp_path / "p9.TextGrid", 1, words=words("kat"))
    times = sheet(
        "recording_id,tier,start_s,end_s,label\nc1,a,0.5,0.2,x\nc1,a,0,99,x\nc1,a,-1,0,x\nc1,a,0,1,ok\n"
    )
    causes = [
        "Praat cannot read",
        "as an ELAN file",
        "unknown recording 'p9'",
        "before the start",
        "lasts",
        "range",
    ]
    found = problems(study.import_, "segments", *broken, stranger, times)
    assert [cause in line for cause, line in zip(causes, found, strict=True)] == [True] * 6
    study.import_("segments", *broken, stranger, times, skip_bad=True)
    assert rows(study, TIERS) == [("a", 0, 1, "ok")]
    broken[0].rename(sources / "audio" / "p1.TextGrid")
    assert "row 2" in problems(study.ingest, sources / "recordings.csv")[0]


def test_a_changed_text_drops_the_models_tiers_only(study, sources):
    study.import_("texts", sources / "texts.csv")
    study.import_("segments", pl.DataFrame({"recording_id": ["p1"], "tier": "t", "start": 0.1, "label": "x"}))
    with study.store.commit() as commit:
        commit.append("segments", commit.base.table("segments").with_columns(source=pl.lit("model")))
    other = pl.DataFrame({"text_id": ["text"], "language": "NL", "text": "De hond."})
    assert "--replace" in problems(study.import_, "texts", other)[0]
    assert "no language" in problems(study.import_, "texts", other.with_columns(language=pl.lit("zzz")))[0]
    study.import_("texts", other, replace=True)
    assert study.store.snapshot().table("segments")["source"].to_list() == ["user"]
