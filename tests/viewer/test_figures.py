"""What goes into a paper: figures, Table 1 and the report's tables."""

import re
from dataclasses import replace
from itertools import combinations

import docx
import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from python_calamine import CalamineWorkbook

import afdb
from afdb.views.run_figures import draw_run
from afdb.views.style import house_style
from testbed.corpora import frames_corpus, synthetic_scores
from tests.viewer.pages import text_of

CLINICS = ["base of tongue and posterior pharyngeal wall", "Zungengrundkarzinom nach Radiochemotherapie"]
PATIENTS = [f"p{number:02}" for number in range(10)]
CONTROLS = [f"c{number}" for number in range(6)]
# Their names' order is not their order in time.
VISITS = {"intake": -7, "follow-up": 180}
TWO_CLINICS = {"by": "clinic", "groups": CLINICS, "visit": "intake"}


@pytest.fixture(scope="module")
def clinics(tmp_path_factory):
    rows = [(f"{each}_{days}", each, visit, days) for each in PATIENTS for visit, days in VISITS.items()]
    rows += [(each, each, None, None) for each in CONTROLS]
    recordings = pl.DataFrame(
        rows, ["recording_id", "speaker_id", "visit", "days_since_treatment"], orient="row"
    )
    corpus = frames_corpus(
        tmp_path_factory.mktemp("clinics") / "study",
        {name: synthetic_scores(seed=seed) for seed, name in enumerate(recordings["recording_id"])},
        speakers={
            "speaker_id": PATIENTS + CONTROLS,
            "role": ["patient"] * 10 + ["control"] * 6,
            "clinic": CLINICS * 5 + [None] * 6,
            "t_stage": ["T1"] * 5 + ["T4"] * 5 + [None] * 6,
        },
        recordings=recordings,
    )
    corpus.import_("recordings", recordings.select("recording_id", grip_kg=pl.int_range(pl.len()) ** 1.5))
    corpus.align()
    corpus.run("contrast", pattern="vowel-plosive", **TWO_CLINICS)
    corpus.run("groups", score="grip_kg,deviation", **TWO_CLINICS)
    corpus.run("separability", permutations=19, draws=1, **TWO_CLINICS)
    corpus.run("deviation", permutations=19, **TWO_CLINICS)
    corpus.run("tumour", score="grip_kg,deviation", visit="intake", factors="clinic,advanced")
    corpus.run("change", score="grip_kg", where="clinic IS NOT NULL", factors="clinic")
    corpus.run("deviation", permutations=19, each_visit=True)
    return corpus


def labelled(figure):
    """The texts that a figure shows, each with its box."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    with house_style():
        figure.draw_without_rendering()
        texts = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
        for axes in figure.axes:
            texts += [axes.title, *axes.texts]
            for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
                low, high = sorted(axis.get_view_interval())
                ticks = axis.get_major_ticks(len(axis.get_majorticklocs()))
                texts += [axis.label, *(tick.label1 for tick in ticks if low <= tick.get_loc() <= high)]
        return [
            (text, text.get_window_extent(renderer))
            for text in texts
            if text.get_visible() and text.get_text()
        ]


def assert_legible(figure):
    texts = labelled(figure)
    page = figure.bbox.padded(1)
    assert [text for text, box in texts if not (page.contains(*box.p0) and page.contains(*box.p1))] == []
    # A slanted label's box is mostly empty.
    upright = [(text, box.padded(-1)) for text, box in texts if text.get_rotation() % 90 == 0]
    assert [(a, b) for (a, one), (b, other) in combinations(upright, 2) if one.overlaps(other)] == []
    assert min(text.get_fontsize() for text, _ in texts) >= 6
    return " ".join(" ".join(text.get_text().split()) for text, _ in texts)


@pytest.mark.parametrize("run_id", range(1, 7))
def test_figures_carry_words_and_long_names_that_fit(clinics, run_id):
    compares_clinics = "by" in clinics.results(run_id).parameters
    words = " ".join(assert_legible(figure) for figure in clinics.figures(run_id).values())
    assert "_" not in words
    assert all(name in words for name in CLINICS)
    assert not compares_clinics or not re.search(
        "patient|control", words.replace("SDs of the controls", ""), re.I
    )


def test_one_interval_is_drawn(clinics):
    run = clinics.results(1)
    for places, kind in (("controls", PolyCollection), ("pooled", LineCollection)):
        [axes] = draw_run(replace(run, parameters=run.parameters | {"places": places}))["curves"].axes
        assert [isinstance(each, kind) for each in axes.collections] == [True, True]
    assert axes.get_ylabel() == "Plosive score (0 to 1)"


def test_change_shows_the_controls_although_where_leaves_them_out(clinics):
    values = np.arange(20, 26) ** 1.5
    np.testing.assert_allclose(clinics.results(6).table("controls")["score"], values)
    [band] = clinics.figures(6)["course"].axes[0].patches
    np.testing.assert_allclose(band.get_bbox().intervaly, np.percentile(values, [2.5, 97.5]))


def test_change_has_room_for_long_names_of_many_visits(clinics):
    run = clinics.results(6)
    later = pl.DataFrame({"later": [f"{months} months after the radiotherapy" for months in (3, 6, 12)]})
    tables = dict(run.tables)
    for name in ("summary", "visits"):
        rows = tables[name].filter(visit="follow-up").join(later.with_row_index(), how="cross")
        rows = rows.with_columns(pl.col("^visit_number$") + pl.col("index").cast(pl.Int32), visit="later")
        tables[name] = pl.concat([tables[name].filter(visit="intake"), rows.drop("index", "later")])
    assert "12 months after the radiotherapy" in assert_legible(
        draw_run(replace(run, tables=tables))["course"]
    )


def test_heat_maps_name_100_patients_and_keep_their_visits_together(clinics):
    run = clinics.results(7)
    copies = pl.DataFrame({"copy": list("abcdefghij")})
    tables = dict(run.tables)
    for name in ("speakers", "features", "classes", "words"):
        rows = tables[name].join(copies, how="cross")
        tables[name] = rows.with_columns(pl.col("speaker_id", "recording_id") + pl.col("copy"))
    figures = draw_run(replace(run, tables=tables))
    pages = [figure for name, figure in figures.items() if name.startswith("profile")]
    assert len(pages) == 2
    assert_legible(pages[0])
    patients = []
    for page in pages:
        assert page.get_figheight() < 13
        rows = [label.get_text().split(", ") for label in page.axes[0].get_yticklabels()]
        patients += [speaker for speaker, _ in rows[::2]]
        assert rows == [[speaker, visit] for speaker, _ in rows[::2] for visit in VISITS]
    assert len(set(patients)) == 100


def test_runs_are_listed_by_what_they_asked(clinics, cli, api):
    asked = '--score grip_kg --where "clinic IS NOT NULL" --factors clinic'
    assert clinics.runs()["asked"][-2:].to_list() == [asked, "--each-visit --permutations 19"]
    listing = cli("results", clinics.path).out
    assert asked in listing and "seed" not in listing
    assert f"change {asked}" in api(clinics)("runs")["rows"][1]


def test_the_report_calls_groups_by_their_names(clinics, tmp_path, monkeypatch):
    monkeypatch.setattr("afdb.views.report.cohort.embedded_figures", lambda run: [])
    page = clinics.report(tmp_path / "report.html").read_text(encoding="utf-8")
    sections = dict(re.findall(r'(?s)<section id="run-(\d+)"(.*?)</section>', page))
    for run_id in "1234":
        headers = " ".join(re.findall(r"<th[^>]*>([^<]*)", sections[run_id]))
        assert f"n {CLINICS[1]}" in headers and not re.search("patient|control", headers)
    assert "On which outcomes" in sections["2"] and "<td>Deviation</td>" in sections["2"]
    assert "<td>T3–T4</td>" in sections["5"] and "<td>true</td>" not in sections["5"]
    assert "<h3>Confound checks</h3>" in sections["3"]
    assert "Deviation --each-visit --permutations 19" in text_of(tmp_path / "report.html")


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    """Only the visits have ages. Patient `a` has three visits, and `c` was not weighed at the first."""
    corpus = afdb.open(tmp_path_factory.mktemp("sheets") / "study", create=True)
    speakers = {
        "speaker_id": list("abcd"),
        "role": ["patient"] * 3 + ["control"],
        "n_stage": ["N0", "N2b", None, None],
        "treatment": ["surgery", "Surgery", "=1+1", None],
        "smoker": [True, False, True, False],
    }
    corpus.import_("speakers", pl.DataFrame(speakers))
    visits = {
        "speaker_id": list("aaabccd"),
        "visit": ["12m", "6m", "pre", "pre", "pre", "6m", "pre"],
        "age": [51, 50, 50, 60, None, 70, 40],
        "weight_kg": [60.0, 65, 70.5, 80.5, None, 50, 90],
    }
    corpus.import_("visits", pl.DataFrame(visits))
    return corpus


def cells_of(path):
    if path.suffix == ".docx":
        return [[cell.text for cell in row.cells] for row in docx.Document(path).tables[0].rows]
    return CalamineWorkbook.from_path(str(path)).get_sheet_by_index(0, load_merged_cells=False).to_python()


@pytest.mark.parametrize("suffix", [".docx", ".xlsx"])
def test_table_1_counts_each_speaker_once_and_keeps_text(sheets, tmp_path, suffix):
    rows = cells_of(sheets.report(tmp_path / f"table{suffix}"))
    assert rows[0] == ["", "Patients", "Controls"]
    for row in (
        ["all", "3", "1"],
        ["mean (SD)", "60.0 (10.0)", ""],
        ["range", "50–70", "40"],
        ["N category", "", ""],
        ["N2b", "1 (33%)", ""],
        ["surgery", "2 (67%)", ""],
        ["=1+1", "1 (33%)", ""],
    ):
        assert row in rows


def test_table_1_takes_any_columns_and_groups(sheets, cli, tmp_path):
    path = tmp_path / "table.docx"
    cli("report", sheets.path, "-o", path, "--columns", "Weight_kg,smoker", "--where", "role = 'patient'")
    assert cells_of(path)[4:] == [
        ["Weight (kg)", ""],
        ["mean (SD)", "75.5 (7.1)"],
        ["median (quartiles)", "75.5 (73.0–78.0)"],
        ["range", "70.5–80.5"],
        ["unknown", "1 (33%)"],
        ["Smoker", ""],
        ["no", "1 (33%)"],
        ["yes", "2 (67%)"],
    ]
    assert "visit pre: weight (kg)" in docx.Document(path).paragraphs[-1].text
    assert cells_of(sheets.report(path, by="smoker"))[0] == ["", "smoker: no", "smoker: yes"]


def test_table_1_groups_lose_nobody_and_keep_the_controls_apart(tmp_path):
    corpus = afdb.open(tmp_path / "study", create=True)
    treatments = ["no treatment", "surgery", "surgery", "Surgery", "<r>a & b</r>", None, None, None]
    speakers = {"speaker_id": list("abcdefgh"), "role": ["patient"] * 6 + ["control"] * 2}
    corpus.import_("speakers", pl.DataFrame(speakers | {"treatment": treatments}))
    names, _, counts, *_ = cells_of(corpus.report(tmp_path / "table.xlsx", by="treatment"))
    assert dict(zip(names[1:], map(int, counts[1:]), strict=True)) == {
        "treatment: <r>a & b</r>": 1,
        "no treatment": 1,
        "surgery": 3,
        "treatment unknown": 1,
        "Controls": 2,
    }
    assert ["<r>a & b</r>", "1 (17%)", ""] in cells_of(corpus.report(tmp_path / "table.xlsx"))


@pytest.mark.parametrize("column", ["grip_kg", "grade"])
def test_table_1_takes_no_later_visit_for_a_missed_first_one(tmp_path, column):
    """`c` missed the first visit, and `d`'s visits have no names."""
    when = [("pre", -7), ("post", 90), ("pre", -5), ("post", 80), (None, -3), (None, 70)]
    recordings = pl.DataFrame(when, ["visit", "days_since_treatment"], orient="row").with_columns(
        recording_id=pl.Series(list("uvwxyz")), speaker_id=pl.Series(list("aabcdd"))
    )
    corpus = frames_corpus(
        tmp_path / "study",
        {name: synthetic_scores(3) for name in "uvwxyz"},
        speakers={"speaker_id": list("abcd"), "role": ["patient"] * 4},
        recordings=recordings,
    )
    values = recordings.select("recording_id", value=pl.Series([10, 70, 20, 80, 30, 90]))
    corpus.import_("recordings", values.rename({"value": "grip_kg"}))
    corpus.import_("ratings", values.with_columns(rater=pl.lit("r"), scale=pl.lit("grade")))
    rows = cells_of(corpus.report(tmp_path / "table.xlsx", columns=column))
    assert ["mean (SD)", "20.0 (10.0)"] in rows and ["unknown", "1 (25%)"] in rows


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--columns", "smokr"], "smoker"), (["--by", "rol"], "role"), (["--speaker", "a"], ".html")],
)
def test_a_bad_table_is_not_written(sheets, cli, tmp_path, options, message):
    outcome = cli("report", sheets.path, "-o", tmp_path / "table.docx", *options)
    assert outcome.status == 1 and message in outcome.err
    assert not (tmp_path / "table.docx").exists()
