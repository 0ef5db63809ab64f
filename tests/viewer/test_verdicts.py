import errno
import time

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy import stats

from afdb import AfdbError
from afdb.articulation.features import FEATURES
from afdb.store.library import resolve
from tests.viewer.study import PATTERN, scores


def verdicts(matches, verdict):
    return [{"handle": each["handle"], "verdict": verdict} for each in matches]


def stored(corpus):
    return dict(corpus.sql("SELECT verdict, count(*) FROM verdicts GROUP BY ALL").rows())


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_verdicts_survive_an_ingest_and_filter_matches(study):
    ids = study.query(PATTERN)["match_id"]
    study.judge(PATTERN, dict.fromkeys(ids[:20], "accepted") | dict.fromkeys(ids[20:25], "rejected"))
    frames = pl.DataFrame(scores("control1")[5:], list(FEATURES)).with_row_index("frame")
    study.import_("frames", frames.with_columns(recording_id=pl.lit("again"), speaker_id=pl.lit("control1")))
    study.compact()
    assert study.query(PATTERN, verdicts="accepted")["match_id"].to_list() == ids[:20].to_list()
    assert study.query(PATTERN, verdicts="not-rejected").height == len(ids) + 7 - 5
    overall = study.precision("{+vowel, –plosive} - {+plosive, –vowel}").row(0, named=True)
    assert (overall["role"], overall["judged"], overall["precision"]) == ("all", 25, 0.8)
    assert study.precision().equals(study.sql("pattern-precision"))
    assert study.precision("<+nasal>").is_empty()


def test_a_later_verdict_replaces_an_earlier_one_and_files_stay_few(study, monkeypatch):
    monkeypatch.setattr("afdb.store.commit._MOST_SMALL_FILES", 3)
    ids = study.query(PATTERN)["match_id"]
    for match_id in ids[:6]:
        study.judge(PATTERN, {match_id: "accepted"})
    study.judge(PATTERN, {ids[0]: "rejected", ids[1]: None})
    assert stored(study) == {"accepted": 4, "rejected": 1}
    assert len(study.store.snapshot().manifest.tables["verdicts"]) <= 3
    assert study.check() == []
    assert set(study.runs()["status"]) == {"current"}


def test_verdicts_on_earlier_scores_do_not_count(study):
    """Re-estimating keeps the verdicts, but changes the recordings' hashes."""
    study.judge(PATTERN, dict.fromkeys(study.query(PATTERN)["match_id"][:3], "accepted"))
    with study.store.commit() as commit:
        commit.replace("recordings", commit.base.table("recordings").with_columns(frames_hash=pl.lit("new")))
    assert stored(study) == {"accepted": 3}
    assert study.precision().is_empty()


def test_a_bad_verdict_stores_nothing(study):
    match_id = study.query(PATTERN)["match_id"][0]
    with pytest.raises(AfdbError, match="accepted or rejected"):
        study.judge(PATTERN, {match_id: "yes"})
    with pytest.raises(AfdbError, match="abc is not a match"):
        study.judge(PATTERN, {match_id: "accepted", "abc": "accepted"})
    assert stored(study) == {}


def test_verdicts_are_given_blind_only(api, study):
    viewer = api(study)
    assert viewer.request("verdicts", verdicts(viewer.search()[1], "accepted")).status_code == 409


def test_verdicts_wait_for_another_writer(api, study, monkeypatch):
    monkeypatch.setattr("afdb.views.viewer.verdict_queue._PATIENCE_S", 0)
    viewer = api(study)
    _, listed = viewer.search(blind=True)
    with study.store.locked():
        viewer("verdicts", verdicts(listed[:10], "accepted"))
        until(lambda: "Another command" in str(viewer("verdicts", [])["problem"]))
        assert viewer("verdicts", verdicts(listed[7:12], "rejected"))["waiting"] == 12
        assert [each["verdict"] for each in viewer.search(blind=True)[1][6:8]] == ["accepted", "rejected"]
    until(lambda: viewer("status")["saving"] == {"given": 12, "waiting": 0, "lost": 0, "problem": None})
    assert stored(study) == {"accepted": 7, "rejected": 5}


def test_a_verdict_that_the_tab_has_not_seen_is_never_overwritten(api, study):
    """The second server hears of the first one's verdict only when it commits."""
    one, other = api(study), api(study)
    [mine], [theirs] = (each.search(blind=True)[1][:1] for each in (one, other))
    number = study.store.snapshot().number
    with study.store.locked():
        one("verdicts", [{"handle": mine["handle"], "verdict": "accepted", "seen": None}])
        again = one("verdicts", [{"handle": mine["handle"], "verdict": "rejected", "seen": None}])
        assert again["refused"] == [mine["handle"]]
        other("verdicts", [{"handle": theirs["handle"], "verdict": "rejected", "seen": None}])
    for each in (one, other):
        each.queue.close()
    [verdict] = stored(study)
    assert [each.search(blind=True)[1][0]["verdict"] for each in (one, other)] == [verdict] * 2
    assert study.store.snapshot().manifest.revisions["verdicts"] == number + 1
    assert [each.queue.status().lost for each in (one, other)] == [
        verdict != "accepted",
        verdict != "rejected",
    ]


@pytest.mark.parametrize("mended", [True, False])
def test_a_corpus_that_cannot_be_written_is_reported(api, study, monkeypatch, mended):
    def refuse(*arguments):
        raise OSError(errno.EROFS, "Read-only file system")

    viewer = api(study)
    monkeypatch.setattr("afdb.store.store.Store.locked", refuse)
    viewer("verdicts", verdicts(viewer.search(blind=True)[1][:3], "accepted"))
    until(lambda: "Read-only" in str(viewer("verdicts", [])["problem"]))
    if mended:
        monkeypatch.undo()
        until(lambda: stored(study) == {"accepted": 3})
    else:
        with pytest.raises(AfdbError, match=r"Read-only.*lost: 3"):
            viewer.queue.close()


def test_a_late_verdict_does_not_bring_back_an_erased_speaker(api, study):
    viewer = api(study)
    _, listed = viewer.search(blind=True, where="speaker_id IN ('patient2', 'patient3')")
    study.forget("patient2")
    viewer("verdicts", verdicts(listed, "accepted"))
    viewer.queue.close()
    assert set(study.sql("FROM verdicts")["recording_id"]) == {"patient3-pre"}
    assert study.check() == []


def precision_of(accepted):
    """`accepted` is (patterns, speakers, verdicts)."""
    patterns, speakers, _ = np.indices(accepted.shape).reshape(3, -1)
    with duckdb.connect() as connection:
        given = {
            "pattern": patterns,
            "recording_id": speakers,
            "frames_hash": 0,
            "accepted": accepted.ravel(),
        }
        connection.register("given", pl.DataFrame(given))
        connection.execute("""
            CREATE VIEW verdicts AS SELECT *, if(accepted, 'accepted', 'rejected') AS verdict FROM given;
            CREATE VIEW cohort AS
            SELECT DISTINCT recording_id, frames_hash, recording_id AS speaker_id, 'patient' AS role
            FROM given""")
        return connection.sql(resolve("pattern-precision", "sql")).pl().filter(role="all")


def test_with_a_verdict_a_speaker_the_interval_is_wilsons():
    found = precision_of((np.arange(141) < 122).reshape(1, -1, 1))
    expected = stats.binomtest(122, 141).proportion_ci(method="wilson")
    assert found["precision", "low", "high"].row(0) == pytest.approx((122 / 141, *expected), abs=0.002)


def test_one_speaker_gives_no_interval():
    assert precision_of(np.ones((1, 1, 9), bool))["precision", "low", "high"].row(0) == (1, None, None)


@pytest.mark.parametrize(("speakers", "each", "likeness"), [(12, 20, 0.2), (40, 3, 0.1), (6, 10, 0.001)])
def test_the_interval_covers_although_speakers_differ(speakers, each, likeness):
    random = np.random.default_rng(0)
    size = 1 / likeness - 1
    own = random.beta(0.85 * size, 0.15 * size, (600, speakers, 1))
    found = precision_of(random.random((600, speakers, each)) < own)
    assert 0.925 < ((found["low"] <= 0.85) & (found["high"] >= 0.85)).mean() < 0.999
