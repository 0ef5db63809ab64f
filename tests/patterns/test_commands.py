import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from afdb.articulation.features import FEATURES
from tests.patterns.corpora import corpus_of, spelt


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    scores = {"a": spelt("__VVVPPP" * 5), "b": spelt("VVPP" * 3), "c": spelt("VVVV"), "d": spelt("____")}
    segments = [("a", "words", 0.02, 0.08, "$a_b$", "user")]
    return corpus_of(tmp_path_factory.mktemp("corpus"), scores, segments=segments)


@pytest.fixture
def query(cli, corpus):
    return lambda *arguments: cli("query", corpus.path, *arguments, "--format", "json")


def test_listing(query):
    rows = query("vowel-plosive", "--where", "role = 'control'").rows
    assert (
        " ".join(rows[0]) == "match_id recording_id speaker_id start_s anchor_s end_s word phone role visit"
    )
    assert [(row["speaker_id"], row["anchor_s"]) for row in rows] == [("sb", 0.02), ("sb", 0.06), ("sb", 0.1)]


def test_counts_include_zeros(query):
    assert query("vowel-plosive", "--count").rows == [
        {"speaker_id": "sa", "matches": 5, "speech_s": 0.3, "per_minute": 1000},
        {"speaker_id": "sb", "matches": 3, "speech_s": 0.12, "per_minute": 1500},
        {"speaker_id": "sc", "matches": 0, "speech_s": 0.04, "per_minute": 0},
        {"speaker_id": "sd", "matches": 0, "speech_s": 0, "per_minute": None},
    ]


@pytest.mark.parametrize("by", [("--by", "role", "--by", "sex"), ("--by", "Role, sex,role")])
def test_counts_by_columns(query, by):
    rows = query("vowel-plosive", "--count", *by).rows
    assert [list(row.values())[:4] for row in rows] == [
        ["control", None, 3, 0.12],
        ["patient", None, 5, 0.34],
    ]


def test_a_speakers_visits_are_added_up_only_on_request(tmp_path, cli):
    corpus = corpus_of(tmp_path, {"a": spelt("VVPP" * 5), "b": spelt("VVPP" * 3), "c": spelt("VVPP" * 2)})
    visits = {"recording_id": ["a", "c"], "visit": ["pre", "post"]}
    corpus.import_("recordings", pl.DataFrame(visits))

    def counted(*options):
        rows = cli("query", tmp_path, "vowel-plosive", "--count", *options, "--format", "json").rows
        return [tuple(row.values())[:-2] for row in rows]

    assert counted("--by", "role") == [("control", 3), ("patient", 7)]
    corpus.correct_recording("c", {"speaker_id": "sa"})
    assert counted() == [("sa", "post", 2), ("sa", "pre", 5), ("sb", None, 3)]
    assert counted("--by", "role") == [("control", None, 3), ("patient", "post", 2), ("patient", "pre", 5)]
    assert counted("--by", "role", "--pool-visits") == [("control", 3), ("patient", 7)]
    assert counted("--where", "visit = 'pre'") == [("sa", 5)]
    titles = [axes.get_title().partition("\n")[0] for axes in corpus.plot_matches("vowel-plosive").axes]
    assert titles == ["Controls", "Patients, visit: pre", "Patients, post"]


@pytest.mark.parametrize("options", [(), ("--count",), ("--measures", "--where", "role = 'patient' -- only")])
@pytest.mark.parametrize("pattern", ["vowel-plosive", '<vowel>0.7>-0..30ms-<word!="x",+stop>'])
def test_explained_sql_gives_the_same_rows(cli, corpus, query, pattern, options):
    sql = query(pattern, *options, "--explain").out
    assert cli("sql", corpus.path, sql, "--format", "json").rows == query(pattern, *options).rows != []


def test_every_named_pattern_runs(query):
    named = query().rows
    assert {"vowel-plosive", "vowel-velar", "nasalised-vowel"} <= {row["name"] for row in named}
    for row in named:
        assert row["description"]
        assert len(query(row["name"], "--count").rows) == 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("vowel-plosive", "--by", "rol"), "Did you mean role?"),
        (("vowel-plosive", "--by", "speech_s"), "of their own"),
        (("vowel-plosive", "--where", "rol = 1"), "rol"),
        (("vowel-plosive", "--where", "true; DROP VIEW cohort"), "Only one SELECT"),
        (("vowel-plosive", "--count", "--measures"), "does not go with"),
        (("vowel-plosive", "--plot", "figure.bmp"), ".png"),
        (("nasalised-vowel", "--plot", "figure.png"), "Nothing matches"),
        (('<word~"a">', "--plot", "figure.png"), "no feature to draw"),
        (('<phone="a">',), "afdb align"),
    ],
)
def test_bad_requests(query, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = query(*arguments)
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in outcome.err
    assert not list(tmp_path.iterdir())


def test_overlay_shows_each_groups_mean(corpus):
    controls, patients = corpus.plot_matches("vowel-plosive").axes
    assert controls.get_title() == "Controls\n3 matches, 1 speaker"
    stop = next(line for line in patients.lines if line.get_label() == "Plosive")
    curve = dict(zip(np.round(stop.get_xdata()), stop.get_ydata(), strict=True))
    assert [curve[ms] for ms in (-5, 5, 25, 35)] == [1 / 16, 7 / 8, 7 / 8, 1 / 16]


def test_counting_and_drawing_together(query, tmp_path):
    assert len(query("vowel-plosive", "--count", "--by", "role", "--plot", tmp_path / "a.svg").rows) == 2
    assert "Plosive" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_tracks(corpus):
    words, tracks = corpus.plot("a", start_s=0.02, end_s=0.1).axes
    names = [label.get_text() for label in tracks.get_yticklabels()]
    assert len(set(names)) == len(FEATURES) and names[FEATURES.index("manner_stop")] == "plosive"
    assert [label.get_text() for label in words.texts] == ["$a_b$"]
    times, vowel = tracks.lines[FEATURES.index("manner_vowel")].get_data()
    np.testing.assert_allclose(times[vowel > vowel.min()], [0.025, 0.035, 0.045])


def test_plot_command(cli, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "There is no recording 'x'" in cli("plot", corpus.path, "x").err
    assert "outside the recording" in cli("plot", corpus.path, "a", "--start", 5).err
    assert "must come after" in cli("plot", corpus.path, "a", "--end", "nan").err
    assert cli("plot", corpus.path, "a").status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


def test_a_query_loads_no_heavy_library(corpus):
    program = """import sys
from afdb.cli.main import invoke
status = invoke(["query", sys.argv[1], "vowel-plosive", "--by", "role", "--where", "age IS NULL"])
sys.exit(status or " ".join({"numpy", "pyarrow", "rich", "pandas", "matplotlib"} & set(sys.modules)) or 0)"""
    done = subprocess.run([sys.executable, "-c", program, corpus.path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_empty_result_says_why(query):
    assert "Nothing matches" in query("nasalised-vowel", "--where", "role = 'patient'").err
    outcome = query("vowel-plosive", "--count", "--where", "role = 'Patient'")
    assert outcome.rows == []
    assert "No recording meets" in outcome.err
