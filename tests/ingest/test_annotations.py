import parselmouth
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call
from pympi import Eaf

from afdb import AfdbError
from afdb.formats.tiers.elan import read_elan
from afdb.formats.tiers.textgrid import read_textgrid, textgrid_text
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


@pytest.mark.parametrize("form", ["binary", "text", "short text", "chronological text"])
def test_each_form_that_praat_writes(tmp_path, form):
    grid = parselmouth.TextGrid(0, 1, ["wörter", "marks"], ["marks"])
    call(grid, "Insert boundary", 1, 0.25)
    call(grid, "Set interval text", 1, 2, 'ʃ "𝄞"')
    call(grid, "Insert point", 2, 0.5, "H*")
    call(grid, f"Save as {form} file", str(tmp_path / "a.TextGrid"))
    expected = [("wörter", 0, 0.25, ""), ("wörter", 0.25, 1, 'ʃ "𝄞"'), ("marks", 0.5, 0.5, "H*")]
    assert read_textgrid(tmp_path / "a.TextGrid") == expected


HEADING = 'File type = "ooTextFile"\nObject class = "TextGrid"\n0 2 <exists> 1\n"IntervalTier" "t" 0 2 '


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(sheet, encoding):
    path = sheet(HEADING + '1\r\n0 2 "sœur ’t"\r\n', "a.TextGrid", encoding)
    assert read_textgrid(path) == [("t", 0, 2, "sœur ’t")]


@pytest.mark.parametrize(
    "intervals",
    [
        '2 0 0,5 "m" 0,5 1,25 "a"',
        '2 xmin=0 xmax=.5 text="m" xmin=.5 xmax=125E-2 text="a"',
        '3 0 0.5 "m" 0.5 0.5 "" 0.5 1.25 "a"',
        '1 0 0.5 "m" 0.5 1.25 "a"',
    ],
)
def test_textgrids_from_scripts_and_editors(sheet, intervals):
    assert read_textgrid(sheet(HEADING + intervals, "a.TextGrid")) == [
        ("t", 0, 0.5, "m"),
        ("t", 0.5, 1.25, "a"),
    ]


@pytest.mark.parametrize(
    ("intervals", "cause"),
    [
        ('2\n0 1 "m"', "line 5: expected a number, but the file ends"),
        ('1\n0 1.000,5 "m"', "line 5: expected a number, but found '1.000,5'"),
        ('1\n0 1 "a "b" c"', "line 5: expected a text"),
        ('1\n1 0.5 "m"', "line 5: an interval runs from 1 to 0.5 s"),
    ],
)
def test_a_damaged_textgrid_is_refused(sheet, intervals, cause):
    with pytest.raises(AfdbError, match=f"a.TextGrid.*{cause}"):
        read_textgrid(sheet(HEADING + intervals, "a.TextGrid"))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3), st.text('aʃ"! \n<1', max_size=4))))
def test_whatever_is_written_reads_back(tmp_path_factory, items):
    marks = [(start / 7, (start + length) / 7, f"x{label}") for start, length, label in items]
    path = tmp_path_factory.getbasetemp() / "written.TextGrid"
    path.write_text(textgrid_text({"t": marks}, 1), encoding="utf-8")
    assert sorted(each[1:] for each in read_textgrid(path) if each.label) == sorted(marks)


def test_trigraphs_are_read_as_praat_shows_them_but_x_sampa_stays(tmp_path):
    praat, sampa = [(0, 1, r"\sh\ic\ng"), (1, 2, r"a\:f")], [(0, 1, r"r\Et"), (1, 2, "J\\")]
    found = read_textgrid(write_textgrid(tmp_path / "a.TextGrid", 2, praat=praat, sampa=sampa))
    assert [each.label for each in found] == ["ʃɪŋ", "aː", r"r\Et", "J\\"]


def test_nothing_is_lost_where_times_coincide(study, tmp_path):
    phones = [(0, 0.5, "m"), (0.5, 0.5, "sp"), (0.5, 0.8, "a"), (0.8, 0.8, ""), (0.8, 1, "n")]
    for marks in ([(0.5, "H"), (0.5, "L")], [(0.5, "H"), (0.5, "H"), (0.5, "L")]):
        study.import_("segments", write_textgrid(tmp_path / "p1.TextGrid", 1, marks=marks, phones=phones))
        assert [row[3] for row in rows(study, TIERS)] == [*(label for _, label in marks), "m", "sp", "a", "n"]


@pytest.mark.parametrize(
    ("labels", "syllables", "rate"),
    [
        ("K AE1 T spn K AE1 T", 2, 2 / 0.6),
        ("<nib> k a t <usb> k a t", 2, 2 / 0.6),
        ("m O6 g @ n v i:6 h I@ D e@", 5, 5 / 1.1),
        ("Q a p f @ l C @ n", 3, 3 / 0.9),
    ],
)
def test_rates_count_known_phones_in_their_own_time(study, tmp_path, labels, syllables, rate):
    phones = [(index / 10, (index + 1) / 10, label) for index, label in enumerate(labels.split())]
    files = [
        write_textgrid(tmp_path / "p1.TextGrid", 2, phones=phones),
        write_textgrid(tmp_path / "p2.TextGrid", 2, phones=[(0, 1, "spn")]),
    ]
    study.import_("segments", *files)
    found = rows(study, "SELECT syllables, speaking_rate, articulation_rate FROM timing_measures")
    assert found == [pytest.approx((syllables, rate, rate))]
    assert "known phone" in rows(study, "SELECT problem FROM measured WHERE recording_id = 'p2'")[0][0]


def test_elan_times_are_those_of_the_linked_sound(tmp_path):
    document = Eaf()
    document.add_annotation("default", 200, 700, "kat")
    document.add_linked_file("file:///film.mp4", mimetype="video/mp4", time_origin=5000)
    document.add_linked_file("file:///a.wav", time_origin=1000)
    document.to_file(tmp_path / "b.eaf")
    assert read_elan(tmp_path / "b.eaf") == [("default", 1.2, 1.7, "kat")]
    document.add_linked_file("file:///room.wav")
    for name in ("a.eaf", "c.eaf"):
        document.to_file(tmp_path / name)
    assert read_elan(tmp_path / "a.eaf") == [("default", 1.2, 1.7, "kat")]
    with pytest.raises(AfdbError, match="TIME_ORIGIN 0, 1000"):
        read_elan(tmp_path / "c.eaf")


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
        "as a TextGrid",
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
