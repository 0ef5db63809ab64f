import polars as pl
import pyreadstat
import pytest

import afdb

STUDY = {
    "speakers": "SELECT speaker_id, role, sex, age, remark, pack_years FROM speakers ORDER BY 1",
    "tumours": "SELECT speaker_id, location, site, t_stage, advanced FROM tumours ORDER BY 1",
    "texts": "FROM texts",
    "ratings": "FROM ratings ORDER BY ALL",
    "frames": "FROM frames ORDER BY 1, 2",
}


@pytest.mark.parametrize("format", ["csv", "tsv", "xlsx", "sav"])
def test_afdb_reads_its_own_tables_back_unchanged(small_original, tmp_path, format):
    small_original.export_tables(tmp_path / "out", format=format)
    small_original.export_tables(tmp_path / "frames", tables=["frames"])
    copy = afdb.open(tmp_path / "copy", create=True)
    copy.import_("speakers", tmp_path / "out" / f"speakers.{format}", tmp_path / "out" / f"tumours.{format}")
    copy.import_("frames", tmp_path / "frames" / "frames.csv")
    for kind in ("texts", "ratings"):
        copy.import_(kind, tmp_path / "out" / f"{kind}.{format}")
    for query in STUDY.values():
        assert copy.sql(query).rows() == small_original.sql(query).rows()


def test_the_dictionary_describes_every_column_of_every_file(small_original, cli, tmp_path):
    assert cli("export", small_original.path, "tables", tmp_path, "--format", "parquet").status == 0
    dictionary = pl.read_parquet(tmp_path / "dictionary.parquet")
    files = {path.stem: pl.read_parquet(path) for path in tmp_path.iterdir() if path.stem != "dictionary"}
    assert {"cohort", "speakers", "tumours", "recordings", "segments", "ratings"} <= set(files)
    assert set(dictionary["table", "column"].rows()) == {
        (name, c) for name in files for c in files[name].columns
    }
    assert not dictionary["description"].has_nulls()
    assert dictionary.filter(table="cohort", column="age")["description"].item() == "In years"
    assert files["speakers"].equals(small_original.sql(STUDY["speakers"]))


def test_spss_files_carry_the_descriptions(small_original, tmp_path):
    small_original.export_tables(tmp_path, tables=["cohort"], format="sav")
    _, meta = pyreadstat.read_sav(tmp_path / "cohort.sav", output_format="polars")
    assert meta.column_names_to_labels["advanced"] == "True for T3 or T4"


def test_a_filter_leaves_no_row_of_anybody_else(small_original, tmp_path):
    for path in small_original.export_tables(tmp_path, format="parquet", where="speaker_id = '007'"):
        rows = pl.read_parquet(path)
        for column in {"speaker_id", "recording_id"} & set(rows.columns):
            assert set(rows[column]) == {"007"}, path.name


def test_a_filter_limits_the_measuring_and_without_one_the_table_is_whole(small, tmp_path):
    small.export_tables(tmp_path / "some", tables=["measures"], where="speaker_id = '007'")
    assert small.store.snapshot().row_count("pitch_measures") == 1
    small.export_tables(tmp_path / "all")
    heights = [pl.read_csv(tmp_path / folder / "measures.csv").height for folder in ("some", "all")]
    assert heights == [1, 4]
