"""Stored runs, through `tumour` on a speakers sheet: it needs no audio."""

import json

import numpy as np
import polars as pl
import pytest

import afdb
from afdb.analyses.runs import side_by_side


def patients(numbers):
    return pl.DataFrame(
        {
            "speaker_id": f"p{number:02}",
            "role": "patient",
            "t_stage": f"T{number % 4 + 1}",
            "site": ("tonsil", "floor of mouth")[number % 3 == 0],
            "first": float(np.random.default_rng(number).normal(number % 4)),
            "second": float(-number),
        }
        for number in numbers
    )


@pytest.fixture
def corpus(tmp_path):
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.import_("speakers", patients(range(16)))
    corpus.run("tumour", score="first")
    return corpus


def test_a_run_records_how_it_was_made_and_is_open_to_sql(corpus, cli):
    printed = cli("run", corpus.path, "tumour", "--score", "second", "--seed", 7, "--format", "json").rows
    [row] = corpus.sql("FROM runs WHERE run_id = 2").to_dicts()
    assert (row["seed"], json.loads(row["parameters"])["score"]) == (7, "second")
    assert json.loads(row["versions"])["numpy"] == np.__version__
    assert printed == cli("sql", corpus.path, "FROM tumour.summary", "--format", "json").rows
    assert printed == cli("results", corpus.path, 2, "--format", "json").rows
    assert printed != cli("sql", corpus.path, "FROM run_1.summary", "--format", "json").rows


def test_a_run_reproduces_after_growth_and_compaction(corpus):
    before = corpus.results(1).summary
    corpus.import_("speakers", patients(range(16, 24)))
    corpus.compact()
    repeated = corpus.rerun(1)
    assert repeated.new is None and repeated.summary.equals(before)
    assert corpus.runs()["status"].to_list() == ["stale"]


def test_compaction_and_other_runs_leave_a_run_current(corpus):
    corpus.run("tumour", score="second")
    corpus.compact()
    assert corpus.runs()["status"].to_list() == ["current", "current"]


def test_set_keeps_the_snapshot_and_current_takes_todays(corpus, cli):
    corpus.import_("speakers", patients(range(16, 24)))

    def advanced(*options):
        rows = cli("rerun", corpus.path, 1, *options, "--format", "json").rows
        return next(row for row in rows if (row["factor"], row["level"]) == ("advanced", "true"))

    changed, today = advanced("--set", "score=second"), advanced("--current")
    assert (changed["n_old"], changed["n_new"], today["n_new"]) == (8, 8, 12)
    assert changed["auc_old"] == today["auc_old"] != changed["auc_new"]
    assert corpus.runs()["status"].to_list() == ["stale", "stale", "current"]


def test_a_result_that_differs_is_an_error(corpus, cli):
    with corpus.store.commit() as commit:
        commit.put_result("run_1.summary", corpus.results(1).summary.with_columns(pl.col("auc") + 0.001))
    outcome = cli("rerun", corpus.path, 1)
    assert outcome.status == 1
    assert "its table summary differs" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "tumour", "--seed", "x"], "--seed x: give a whole number"),
        (["run", "tumour", "--seed", "-1"], "from 0 to"),
        (["run", "tumour", "--score", "first", "--plot", "a.gif"], "must end in .png"),
        (["run", "tumour", "--score", "first", "-o", "a.doc"], "must end in .csv"),
        (["rerun", 1, "--set", "scoer=x"], "Did you mean score?"),
        (["rerun", 1, "--set", "score"], "KEY=VALUE"),
        (["results", 5], "there is no run 5"),
        (["results", 1, "--table", "sumary"], "Did you mean summary?"),
    ],
)
def test_bad_options_store_nothing(corpus, cli, arguments, message):
    outcome = cli(arguments[0], corpus.path, *arguments[1:])
    assert outcome.status == 1
    assert message in outcome.err
    assert corpus.runs().height == 1


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_figures_are_drawn_again_from_the_stored_tables(corpus, cli, tmp_path, suffix, magic):
    assert cli("results", corpus.path, "tumour", "--plot", tmp_path / f"figure.{suffix}").status == 0
    assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(magic)


def test_side_by_side_keeps_rows_that_only_one_run_has():
    old = pl.DataFrame({"measure": ["a", "b"], "value": [1, 2]})
    new = pl.DataFrame({"measure": ["b", "c"], "value": [3, 4]})
    assert side_by_side(old, new).rows() == [("a", 1, None), ("b", 2, 3), ("c", None, 4)]
