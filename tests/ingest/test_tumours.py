import polars as pl
import pytest

from afdb.ingest.clinical.sites import read_place
from afdb.ingest.clinical.tnm import read_tnm
from afdb.store import schema
from tests.ingest.helpers import as_released, counts, problems, rows


def read(corpus, columns, **sheet):
    ids = [f"{number:02}" for number in range(len(next(iter(sheet.values()))))]
    corpus.import_("speakers", pl.DataFrame({"id": ids, **sheet}))
    return rows(corpus, f"SELECT {columns} FROM tumours ORDER BY speaker_id")


def test_t_categories(corpus, caplog):
    expected = {
        "T3": ("T3", True, None),
        "pT4a": ("T4a", True, "pathological"),
        "3": ("T3", True, None),
        "2.0": ("T2", False, None),
        "3-4": ("T3-4", True, None),
        "T1/T2": ("T1-2", False, None),
        "T2–3": ("T2-3", None, None),
        "ct1b": ("T1b", False, "clinical"),
        "ypT2 N1 M0": ("ypT2", None, "pathological"),
        "Tis": ("Tis", False, None),
        "Tx": ("TX", None, None),
        "2024-04-03 00:00:00": ("T3-4", True, None),
        "01-Feb": ("T1-2", False, None),
        "T5": ("T5", None, None),
        "large": ("large", None, None),
    }
    found = read(corpus, "t_stage_original, t_stage, advanced, t_basis", t_stage=list(expected))
    assert {cell: tuple(rest) for cell, *rest in found} == expected
    assert "row 15: t_stage 'large' is not a spelling" in caplog.text
    assert "turned into a date" in caplog.text


@pytest.mark.parametrize("header", ["Stage", "t_stage"])
def test_stage_three_is_not_t3(corpus, header):
    found = read(corpus, "t_stage, advanced, overall_stage", **{header: ["III", "Stage IVa", "T3"]})
    assert found == [(None, None, "III"), (None, None, "IVA"), ("T3", True, None)]


def test_a_number_under_stage_is_not_guessed(corpus, caplog):
    assert read(corpus, "t_stage, advanced, overall_stage", Stage=["3"]) == [(None, None, "3")]
    assert "call the column t_stage" in caplog.text


def test_clinical_and_pathological_stay_apart(corpus):
    sheet = {"cTNM": ["T2N0M0", "T4aN2bM0"], "pT": ["3", None], "TNM edition": ["8th", "AJCC 7"]}
    assert read(
        corpus, "t_stage, t_basis, clinical_t, pathological_t, n_stage, m_stage, tnm_edition", **sheet
    ) == [
        ("T3", "pathological", "T2", "T3", "N0", "M0", "8"),
        ("T4a", "clinical", "T4a", None, "N2b", "M0", "7"),
    ]


def test_a_basis_in_brackets(corpus):
    sheet = {"T stage (clinical)": ["2"], "T stage (pathological)": ["3"]}
    assert read(corpus, "t_stage, clinical_t", **sheet) == [("T3", "T2")]


def test_advanced_may_stand_alone(corpus):
    assert read(corpus, "t_stage, advanced", advanced=["yes"]) == [(None, True)]
    assert "--replace" in problems(read, corpus, "advanced", advanced=["no"])[0]


def test_sites_and_codes(corpus, caplog):
    expected = {
        "palatum molle": ("oropharynx", "soft palate"),
        "Tongue basis": ("oropharynx", "base of tongue"),
        "tongue (mobile part)": ("oral", "mobile tongue"),
        "Left tonsil": ("oropharynx", "tonsil"),
        "C01": ("oropharynx", "base of tongue"),
        "C01.9": ("oropharynx", "base of tongue"),
        "C02.1": ("oral", "mobile tongue"),
        "c024": ("oropharynx", "base of tongue"),
        "C05.0": ("oral", "hard palate"),
        "C05.1": ("oropharynx", "soft palate"),
        "C05.2 Uvula": ("oropharynx", "soft palate"),
        "C09.9": ("oropharynx", "tonsil"),
        "C32.9": ("larynx", None),
        **{cell: (None, cell) for cell in ("C02", "C02.9", "C05.8", "tongue", "C01, C04.0", "knee")},
    }
    found = read(corpus, "site_original, location, site", site=list(expected))
    assert {cell: tuple(rest) for cell, *rest in found} == expected
    assert caplog.text.count("is not a spelling") == 6


def test_location_settles_a_shared_name_and_a_contradiction_is_reported(corpus, caplog):
    sheet = {
        "location": ["Oral cavity", "oropharyngeal", "oral", "tonsil"],
        "site": ["tongue", "tongue", "tonsil", None],
    }
    assert read(corpus, "location, site", **sheet) == [
        ("oral", "mobile tongue"),
        ("oropharynx", "base of tongue"),
        ("oral", "tonsil"),
        ("oropharynx", "tonsil"),
    ]
    assert "row 3: site 'tonsil' is oropharynx, but the row's location stays oral" in caplog.text


def test_a_hospital_is_no_tumour_site(corpus):
    sheet = {"role": ["patient", "control"], "Site": ["Goes", "Elst"], "Tumour location": ["oral", None]}
    assert read(corpus, "location, site", **sheet) == [("oral", None)]
    assert rows(corpus, "SELECT speaker_site FROM speakers") == [("Goes",), ("Elst",)]


def test_rows_conflict_in_meaning_not_in_spelling(corpus, sheet):
    assert (
        "t_stage 'T2' here and 'T3' in" in problems(corpus.import_, "speakers", sheet("id,T\na,T3\na,2\n"))[0]
    )
    corpus.import_("speakers", sheet("id,T,site\na,pT3,floor\na,T3,floor of mouth\nb,,\n"))
    assert counts(corpus.import_("speakers", sheet("id,T,site\na,3,FOM\n")), "tumours") == (0, 0, 1, 0)
    corpus.import_("speakers", sheet("id,T\na,TX\n"), replace=True)
    query = "SELECT speaker_id, t_stage, advanced, t_basis, t_stage_original, site FROM tumours"
    assert rows(corpus, query) == [("a", "TX", None, None, "TX", "floor of mouth")]


def test_the_papers_table(corpus, shared_data):
    corpus.import_("speakers", shared_data / "table24.csv")
    query = """SELECT count(*), count_if(advanced), count_if(location = 'oral'),
        count_if(site = 'mobile tongue'), count(DISTINCT site), sum(rank)
        FROM tumours JOIN speakers USING (speaker_id)"""
    assert rows(corpus, query) == [(51, 25, 21, 10, 5, 51 * 52 // 2)]


def test_an_n_column_that_differs_from_the_tnm_is_reported(corpus, caplog):
    assert read(corpus, "n_stage", TNM=["T2N1M0", "T2N2M0"], N=["0", "2b"]) == [("N0",), ("N2b",)]
    assert caplog.text.count("the row's TNM has") == 1


def test_the_stage_is_the_extent_before_treatment(corpus, caplog):
    expected = {
        ("T4a", "pTX", "N2", "NX"): ("T4a", True, "TX", "N2"),
        ("T4", "ypT0", "2b", "0"): ("T4", True, "ypT0", "N2b"),
        ("T3", "not operated", "1", "0"): ("T3", True, None, "N1"),
        ("4", "0", None, None): ("T4", True, None, None),
        ("3", "9", None, None): ("T3", True, None, None),
        ("T3", "pT0", "N1", "N0"): ("T3", True, "T0", "N0"),
        ("T2", "pT3", "N0", "N1"): ("T3", True, "T3", "N1"),
        ("T1", "rpT4a", "N0", "N2"): ("T1", False, "rpT4a", "N0"),
        (None, "ypT1", None, "0"): ("ypT1", None, "ypT1", "ypN0"),
    }
    sheet = dict(zip(["cT", "pT", "cN", "pN"], zip(*expected, strict=True), strict=True))
    assert read(corpus, "t_stage, advanced, pathological_t, n_stage", **sheet) == list(expected.values())
    assert "pT '0' is not" in caplog.text and "pT '9' is not" in caplog.text


def test_a_later_sheet_or_correction_keeps_the_extent_before_treatment(corpus):
    query = "t_stage, n_stage, pathological_t, pathological_n"
    read(corpus, query, cTNM=["T4N2M0"])
    assert read(corpus, query, TNM=["ypT0N0"]) == [("T4", "N2", "ypT0", "ypN0")]
    corpus.correct("00", {"pT": "ypT1"})
    assert rows(corpus, f"SELECT {query} FROM tumours") == [("T4", "N2", "ypT1", "ypN0")]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("cT1N0 (p16+)", "T1 N0"),
        ("pT3N1M0 R0", "T3 N1 M0"),
        ("pT2 pN0 (0/24) cM0 L0 V0 Pn1", "T2 N0 M0"),
        ("cT2cN2cM0", "T2 N2c M0"),
        ("cT4N2 / ypT0 N0", "T4 N2 ypT0 ypN0"),
        ("T3NOMO", "T3 N0 M0"),
        ("T2-N1-M0", "T2 N1 M0"),
        ("T1N2/3", "T1 N2-3"),
        ("T3 (recurrence)", "rT3"),
        *((cell, "") for cell in ("T2?", "T2 or larger", "not T4", "T12", "T2.5")),
    ],
)
def test_tnm_with_remarks(cell, expected):
    assert " ".join(category.name for category in read_tnm(cell)) == expected


def test_sides_remarks_and_french():
    expected = {
        "tonsil": [
            "tonsil li",
            "Tonsille links",
            "amygdale G",
            "oropharynx (tonsil)",
            "Tonsil (p16+, biopsy)",
        ],
        "base of tongue": ["base de la langue", "tongue, base", "Zungengrundkarzinom re."],
        "floor of mouth": ["plancher buccal", "mondbodem re", "oral cavity: floor of the mouth"],
        "mobile tongue": ["langue mobile", "Tongue - lateral", "oral cavity (tongue)"],
        "soft palate": ["voile du palais"],
    }
    assert {
        site: [cell for cell in cells if read_place(cell).site == site] for site, cells in expected.items()
    } == expected
    assert read_place("Tonsil/BOT") == ("oropharynx", None, True)
    assert not any(map(read_place, ["tonsil?", "tonsil + floor of mouth", "C13-14", "left", "base of skull"]))


def test_an_unknown_site_never_lands_in_location(corpus):
    found = read(corpus, "location, site, location_original", location=["knee", "tongue", "larynx"])
    assert found == [(None, "knee", "knee"), (None, "tongue", "tongue"), ("larynx", None, "larynx")]


def released(corpus, tumours, **speakers):
    """A corpus with these rows, as release 0.1.0 stored them."""
    old = {name: dtype for name, dtype in schema.table("tumours").types.items() if not name.endswith("l_n")}
    people = schema.conform("speakers", pl.DataFrame({"speaker_id": list(tumours), **speakers}))
    found = pl.DataFrame([{"speaker_id": name, **row} for name, row in tumours.items()], old)
    return as_released(corpus, speakers=people, tumours=found)


def stage(t_stage, cell, basis, advanced, **rest):
    slot = {f"{basis}_t": t_stage} if basis else {}
    return {
        "t_stage": t_stage,
        "t_stage_original": cell,
        "t_basis": basis,
        "advanced": advanced,
        **slot,
        **rest,
    }


def test_a_released_corpus_is_mended_where_its_cells_settle_it(corpus):
    old = {
        "responded": stage(
            "T0", "ypT0N0", "pathological", False, clinical_t="T4", n_stage="N0", n_stage_original="ypT0N0"
        ),
        "unknown": stage("TX", "x", "pathological", None, clinical_t="T3", location="tonsil li"),
        "no cT": stage("T2", "ypT2", "pathological", False),
        "remark": stage("pT3N1M0 R0", "pT3N1M0 R0", None, None),
        "corrected": stage("T0", "T0", None, False, clinical_t="T4"),
        "stated": stage("TX", "TX", "clinical", True),
        "sound": stage("T3", "pT3", "pathological", True, clinical_t="T2", location="oral"),
    }
    study = released(corpus, old, name=["Anna"] * 7)
    study.correct("sound", {"age": 60})
    assert rows(study, "SELECT t_stage, advanced, n_stage, location FROM tumours") == [
        ("T4", True, "ypN0", None),
        ("T3", True, None, "oropharynx"),
        ("ypT2", None, None, None),
        ("T3", True, "N1", None),
        ("T0", False, None, None),
        ("TX", True, None, None),
        ("T3", True, None, "oral"),
    ]
    notes = dict(rows(study, "SELECT speaker_id, note FROM upgrade_notes"))
    assert notes.keys() == {"responded", "unknown", "no cT", "remark", None}
    assert [name for name, note in notes.items() if "Import their sheet again" in note] == [
        "responded",
        "no cT",
    ]
    assert "t_stage 'T0' is now 'T4'" in notes["responded"] and "speakers.name" in notes[None]
    study.import_(
        "speakers", pl.DataFrame({"id": ["responded", "no cT"], "cTNM": ["T4N2", "T3N0"]}), replace=True
    )
    assert rows(study, "SELECT t_stage, n_stage FROM tumours WHERE clinical_n IS NOT NULL") == [
        ("T4", "N2"),
        ("T3", "N0"),
    ]


def test_released_ticks_are_no_stages(corpus):
    ticks = {
        name: stage(f"T{tick}", tick, "clinical", False, m_stage=f"M{tick}", m_stage_original=tick)
        for name, tick in ("a1", "b0")
    }
    assert released(corpus, ticks, f=[0, 1]).sql("FROM tumours").is_empty()
