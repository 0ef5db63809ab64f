import polars as pl
import pytest

from tests.ingest.helpers import counts, problems, rows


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
        "ypT2 N1 M0": ("T2", False, "pathological"),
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
