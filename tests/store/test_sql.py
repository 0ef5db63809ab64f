from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import afdb
from afdb.store import registry, schema
from afdb.store.library import named_queries
from afdb.store.sql import checked_condition, identifier, literal


@pytest.fixture
def corpus(tmp_path):
    corpus = afdb.open(tmp_path / "study", create=True)
    with corpus.store.commit() as commit:
        commit.append("speakers", pl.DataFrame({"speaker_id": ["007", "b"], "age": [30, 61]}))
    return corpus


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM texts",
        "SELECT 1; DROP VIEW speakers",
        "COPY speakers TO '{file}'",
        "WITH done AS (COPY speakers TO '{file}') SELECT 1",
        "WITH gone AS (DELETE FROM texts RETURNING *) FROM gone",
        "EXPLAIN ANALYZE COPY speakers TO '{file}'",
        "FROM enable_logging(storage = 'file', storage_path = '{file}.csv')",
        "FROM query('FROM speakers')",
        "ATTACH '{file}.db'",
        "SET enable_external_access = true",
        "INSTALL json",
        "FROM '{outside}'",
        "SELEC 1",
        "",
    ],
)
def test_sql_can_only_read_the_corpus(corpus, cli, tmp_path, statement):
    outside = tmp_path / "outside.csv"
    outside.write_text("a\n1\n")
    [file] = corpus.path.rglob("*.parquet")
    before = sorted(tmp_path.rglob("*"))
    outcome = cli("sql", corpus.path, statement.format(file=file, outside=outside))
    assert (outcome.status, outcome.out) == (1, "")
    assert outcome.err.startswith("Error: ")
    assert sorted(tmp_path.rglob("*")) == before
    assert corpus.check() == []


@pytest.mark.parametrize(
    "where", ["true) OR (true", "true; SELECT 1", "true UNION SELECT 1", "true ORDER BY 1"]
)
def test_a_filter_is_one_expression(where):
    with pytest.raises(afdb.AfdbError):
        checked_condition(where)


def test_threads_may_query_at_once(corpus):
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(
            lambda number: corpus.sql(f"SELECT {number} FROM speakers LIMIT 1").item(), range(100)
        )
        assert list(answers) == list(range(100))


def test_a_filter_may_end_in_a_comment(corpus):
    condition = checked_condition("age > 40 -- the older ones")
    assert corpus.sql(f"SELECT speaker_id FROM speakers WHERE {condition} AND true").rows() == [("b",)]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1))
def test_quoted_text_stays_text(corpus, text):
    assert corpus.sql(f"SELECT {literal(text)} AS {identifier(text)}").to_dicts() == [{text: text}]


def test_results_are_plain_values(corpus, cli):
    query = "SELECT min(speaker_id) AS id, sum(2) AS id, 1.5 AS half, INTERVAL 2 DAY AS gap FROM speakers"
    rows = cli("sql", corpus.path, query, "--format", "json").rows
    assert rows == [{"id": "007", "id_1": 4, "half": 1.5, "gap": "2 days"}]


def test_a_sum_past_64_bits_is_not_lost(corpus):
    assert corpus.sql("SELECT sum(9e18::BIGINT) FROM speakers").item() == 1.8e19


def test_the_table_format_lines_up_and_keeps_small_numbers(corpus, cli):
    query = "SELECT speaker_id || chr(27) AS id, age / 7 AS x, 0.000123 AS p FROM speakers ORDER BY ALL"
    assert cli("sql", corpus.path, query).out.splitlines() == [
        "id        x        p",
        "----  -----  -------",
        "007   4.286  0.00012",
        "b     8.714  0.00012",
    ]


def test_named_queries_are_listed_and_suggested(corpus, cli):
    listed = cli("sql", corpus.path, "--format", "json").rows
    assert [row["name"] for row in listed] == list(named_queries("sql"))
    assert all(row["description"] for row in listed)
    assert "Did you mean recording-quality?" in cli("sql", corpus.path, "recording-qualty").err


@pytest.mark.parametrize("name", [table.name for table in registry.tables()])
def test_every_column_is_described(name):
    table = schema.table(name)
    assert registry.entries()[name].description
    assert registry.entries()[name].columns == tuple(table.types)
    assert list(table.comments) == list(table.types)
