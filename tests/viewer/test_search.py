import base64
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afdb.articulation.features import FEATURES
from afdb.formats.audio import Audio
from afdb.patterns.search import Search
from afdb.views.viewer.listing import PAGE_SIZE, MatchListing, shuffled_range
from afdb.views.viewer.sound import sound
from tests.viewer.study import LEADS, MARKUP, MATCHES_PER_RECORDING, PATTERN, RECORDINGS, frames_only, scores


def decoded(text, dtype):
    return np.frombuffer(base64.b64decode(text), dtype)


@pytest.mark.parametrize("where", [None, "age > 58"])
def test_the_pages_hold_the_matches_of_the_query(api, full_study, where, monkeypatch):
    monkeypatch.setattr("afdb.views.viewer.listing._FIRST_SECONDS", 1)
    viewer = api(full_study)
    search, listed = viewer.search(where=where)
    expected = full_study.query(PATTERN, where=where)
    assert [(each["recording_id"], each["anchor_s"]) for each in listed] == expected[
        "recording_id", "anchor_s"
    ].rows()
    assert [each["word"] for each in listed[:3]] == [MARKUP, "mik", "fup"]
    counts = viewer(f"searches/{search}/counts", by="sex")
    assert counts["total"] == expected.height
    by_sex = full_study.count(PATTERN, where=where, by="sex")
    assert [(row[0], int(row[-3])) for row in counts["counts"]["rows"]] == by_sex["sex", "matches"].rows()


def test_group_curves_are_means_of_speakers_means(api, full_study):
    viewer = api(full_study)
    curves = viewer(f"searches/{viewer.search()[0]}/curves", by="role")
    assert (curves["feature"], curves["before"]) == ("manner_stop", "manner_vowel")
    patients = full_study.query(PATTERN, where="visit = 'presurgery'")
    at_55_ms = [
        scores(recording)[round(100 * time) + 5, 4]
        for recording, time in patients["recording_id", "anchor_s"].rows()
    ]
    expected = (
        patients.with_columns(score=pl.Series(at_55_ms)).group_by("speaker_id").agg(pl.mean("score"))["score"]
    )
    [group] = [each for each in curves["groups"] if each["name"] == "patient, presurgery"]
    index = curves["times_ms"].index(55)
    assert group["speakers"] == 4
    assert group["mean"][index] == pytest.approx(expected.mean() - 1 / 512, abs=0.002)
    assert group["high"][index] - group["mean"][index] == pytest.approx(3.182 * expected.std() / 2, abs=0.002)


@pytest.mark.parametrize("nth", [0, 3])
def test_sound_spectrogram_and_tracks_share_one_time_axis(api, full_study, nth):
    """The first match's scene begins before the recording does."""
    viewer = api(full_study)
    scene = viewer(f"matches/{viewer.search()[1][nth]['handle']}")["scenes"][0]
    sound, stop = scene["sound"], np.array(scene["tracks"]["manner_stop"], dtype=float) >= 0.5
    assert stop[round(100 * (scene["match"]["anchor_s"] - scene["start_s"])) + np.arange(-1, 1)].tolist() == [
        False,
        True,
    ]
    samples = decoded(sound["samples"], "<i2").astype(float)
    assert np.array_equal(samples.reshape(len(stop), -1).std(axis=1) > 5000, stop)
    levels = decoded(sound["spectrogram"]["levels"], np.uint8).reshape(-1, sound["spectrogram"]["columns"])
    loudest = levels.mean(axis=1).argmax()
    assert sound["top_hz"] * (1 - loudest / (len(levels) - 1)) == pytest.approx(2000, abs=50)
    centres = ((np.arange(len(stop)) + 0.5) * levels.shape[1] / len(stop)).astype(int)
    assert np.array_equal(levels[loudest, centres] > 200, stop)


def test_a_loud_sound_that_is_set_aside_does_not_drown_the_speech():
    samples = np.sin(np.arange(16000, dtype=np.float32)) * np.repeat(np.float32([0.01, 1]), 8000)
    played = decoded(sound(Audio(samples, 16000), 0, 1, [(0.5, 1)])["samples"], "<i2").astype(float)
    assert played[:20000].std() == pytest.approx(played[-20000:].std(), rel=0.05)


def test_the_most_alike_control_is_shown_at_the_same_place(api, full_study):
    viewer = api(full_study)
    _, listed = viewer.search(where="recording_id = 'patient1-pre'")
    own, control = viewer(f"matches/{listed[2]['handle']}")["scenes"]
    assert (control["title"], control["detail"]) == (
        "Speaker control4",
        "m, age 55, recording control4, at the same place",
    )
    later_s = (LEADS["control4"] - LEADS["patient1-pre"]) / 100
    assert control["match"]["anchor_s"] == pytest.approx(own["match"]["anchor_s"] + later_s, abs=0.021)
    assert control["end_s"] - control["start_s"] == pytest.approx(own["end_s"] - own["start_s"])


def test_a_stretch_of_a_recording_is_shown_beside_the_recording_asked_for(api, full_study):
    answer = api(full_study)("recording/scenes", recording="patient3-pre", beside="control2", start_s=0.7)
    own, control = answer["scenes"]
    assert (own["start_s"], control["title"]) == (0.7, "Speaker control2")
    later_s = (LEADS["control2"] - LEADS["patient3-pre"]) / 100
    assert control["start_s"] == pytest.approx(0.7 + later_s, abs=0.021)


def test_a_clicked_word_is_whole_in_the_controls_pane_however_long_it_is_there(api, study):
    words = {"tier": "words", "start_s": [0.1, 0.3], "end_s": [0.3, 2.4], "label": ["sat", "Mik"]}
    study.import_("segments", pl.DataFrame({"recording_id": "control4", **words}))
    own, control = api(study)("recording/scenes", recording="patient1-pre", word=1)["scenes"]
    assert own["match"]["start_s"] == pytest.approx(LEADS["patient1-pre"] / 100 + 0.3)
    assert (control["match"]["start_s"], control["match"]["end_s"]) == (0.3, 2.4)
    assert control["start_s"] <= 0.3 and control["end_s"] >= 2.4


def test_a_control_who_is_not_aligned_yet_hides_no_other(api, study):
    frames = pl.DataFrame(scores("control1")[5:], list(FEATURES)).with_row_index("frame")
    new = frames.with_columns(
        recording_id=pl.lit("again"), speaker_id=pl.lit("control4"), text_id=pl.lit("text")
    )
    study.import_("frames", new)
    _, control = api(study)("recording/scenes", recording="patient1-pre")["scenes"]
    assert "recording control4," in control["detail"]


def test_the_counts_say_which_recordings_lack_a_tier(api, tmp_path):
    corpus = frames_only(tmp_path / "study")
    word = {"recording_id": ["control1"], "tier": "words", "start_s": 0.0, "end_s": 0.5, "label": "sat"}
    corpus.import_("segments", pl.DataFrame(word))
    viewer = api(corpus)
    answer = viewer(f"searches/{viewer.search('<+stop,word=sat>')[0]}/counts")
    assert answer["counts"]["rows"] == [
        ["control", "", "1", "2.4", "25"],
        *(["patient", visit, "0", "0", ""] for visit in ("followup", "presurgery")),
    ]
    assert "no tier 'words' in 10 of the recordings" in answer["notes"][0]


def test_speakers_are_found_by_any_of_their_data_and_shown_as_imported(api, tmp_path):
    corpus = frames_only(tmp_path / "study")
    corpus.import_(
        "speakers", pl.DataFrame({"speaker_id": ["patient2"], "weight_kg": 102.5, "diagnosis": "Polyp"})
    )
    viewer = api(corpus)
    assert viewer("speaker", speaker="patient2")["about"]["weight_kg"] == "102.5"
    found = {
        find: [row[0] for row in viewer("speakers", find=find)["rows"]]
        for find in ("polyp", "oropharynx t4", "1-POST", "patient2")
    }
    assert list(found.values()) == [["patient2"], ["patient4"], ["patient1"], ["patient2", "patient1"]]
    counts = viewer(f"searches/{viewer.search()[0]}/counts", by="weight_kg")["counts"]
    assert counts["rows"][0][0] == "102.5"


def test_while_judging_no_answer_tells_who_speaks(api, study):
    study.judge(PATTERN, dict.fromkeys(study.query(PATTERN)["match_id"], "accepted"))
    viewer = api(study)
    search, listed = viewer.search(blind=True)
    scenes = [viewer(f"matches/{each['handle']}") for each in listed[:6]]
    for answer in scenes:
        [scene] = answer["scenes"]
        assert scene["match"]["anchor_s"] == 0
        assert [tier["name"] for tier in scene["tiers"]] == ["words"]
        del scene["sound"]
    told = json.dumps([listed, scenes, viewer(f"searches/{search}/precision")])
    for clue in ("patient", "control", "presurgery", "followup", "hoarse", "age", "match_id"):
        assert clue not in told
    for groups in ("counts", "curves"):
        assert viewer.request(f"searches/{search}/{groups}").status_code == 409


def test_the_shuffle_is_reproducible_and_holds_each_match_once(api, study):
    def order(seed):
        viewer = api(study, seed)
        return [each["word"] for each in viewer.search(blind=True)[1]]

    viewer = api(study)
    _, listed = viewer.search(blind=True)
    assert order(0) == [each["word"] for each in listed] != order(1)
    viewer("verdicts", [{"handle": each["handle"], "verdict": "accepted"} for each in listed])
    viewer.queue.close()
    assert len(listed) == viewer("searches/1/total")["total"] == MATCHES_PER_RECORDING * len(RECORDINGS)
    assert sorted(study.sql("FROM verdicts")["match_id"]) == sorted(study.query(PATTERN)["match_id"])


def test_a_shuffle_opens_anywhere_in_any_recording(bare_study, monkeypatch):
    monkeypatch.setattr("afdb.views.viewer.listing._OPENING_SECONDS", 6)
    openings = [
        MatchListing(bare_study.store, Search(PATTERN), blind=True, seed=seed).page(0)[0]
        for seed in range(15)
    ]
    assert all(opening.height < PAGE_SIZE for opening in openings)
    drawn = pl.concat(openings)
    assert set(drawn["recording_id"]) == set(RECORDINGS)
    assert drawn["anchor_s"].mean() == pytest.approx(bare_study.query(PATTERN)["anchor_s"].mean(), abs=0.25)


def test_a_match_is_listed_with_the_word_that_holds_its_frames_centre(api, tmp_path):
    corpus = frames_only(tmp_path / "study")
    anchor_s = corpus.query(PATTERN, where="recording_id = 'control1'")["anchor_s"][0]
    edge = anchor_s + 0.004
    rows = [("control1", "words", 0.0, edge, "before"), ("control1", "words", edge, edge + 0.1, "after")]
    columns = ["recording_id", "tier", "start_s", "end_s", "label"]
    corpus.import_("segments", pl.DataFrame(rows, columns, orient="row"))
    _, listed = api(corpus).search('<+vowel>-<+plosive,word="after">')
    assert [(each["anchor_s"], each["word"]) for each in listed] == [(anchor_s, "after")]


@given(st.integers(0, 300), st.text())
def test_a_shuffled_range_is_a_permutation(count, seed):
    assert sorted(shuffled_range(count, seed)) == list(range(count))


def test_every_order_is_as_likely_as_another():
    orders = pl.Series([str(list(shuffled_range(3, str(seed)))) for seed in range(3000)])
    assert orders.value_counts()["count"].to_list() == pytest.approx([500] * 6, abs=70)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"pattern": "<+vowl>"}, "vowel"),
        ({"pattern": '<tone="H">'}, "tier"),
        ({"pattern": PATTERN, "where": "agee > 4"}, "agee"),
        ({"pattern": PATTERN, "where": "true; DROP TABLE speakers"}, "SELECT"),
        ({"pattern": PATTERN, "verdicts": "maybe"}, "accepted"),
        ({"pattern": PATTERN, "where": "age > 5 AND T_stage IN (3, 4)"}, "as in t_stage = 'T3'"),
        ({"pattern": 4}, "pattern"),
    ],
)
def test_a_bad_search_gets_a_message(api, bare_study, search, message):
    response = api(bare_study).request("searches", search)
    assert response.status_code == 400
    assert message in response.json["error"]


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize("search", [{"pattern": "<+vowel,+plosive>"}, {"where": "age > 200"}])
def test_a_search_may_find_nothing(api, bare_study, search, blind):
    viewer = api(bare_study)
    number, listed = viewer.search(**search, blind=blind)
    assert listed == []
    assert blind or viewer(f"searches/{number}/curves")["remark"] == "There are no matches to draw."


def test_words_are_not_searched_while_an_alignment_is_stale(api, study):
    study.import_("texts", pl.DataFrame({"text_id": ["text"], "language": ["nl"], "text": ["De kat."]}))
    response = api(study).request("searches", {"pattern": '<word="mik">'})
    assert response.status_code == 400
    assert "afdb align" in response.json["error"]


def test_what_a_corpus_lacks_is_said(api, bare_study, tmp_path):
    viewer = api(bare_study)
    answer = viewer(f"matches/{viewer.search()[1][0]['handle']}")
    assert "imported" in answer["scenes"][0]["silent_because"]
    assert "afdb align" in answer["remark"]
    assert viewer("runs")["total"] == 0
    assert (
        "role control"
        in api(frames_only(tmp_path / "s", controls=False))("recording/scenes", recording="control1")[
            "remark"
        ]
    )


def test_the_matrix_holds_each_pair_in_its_cell(api, full_study):
    matrix = api(full_study)("runs/1")["matrix"]
    cells = {
        (patient["speaker_id"], control["speaker_id"], value)
        for control, row in zip(matrix["controls"], matrix["values"], strict=True)
        for patient, value in zip(matrix["patients"], row, strict=True)
    }
    assert cells == set(full_study.sql("SELECT patient_id, control_id, separability FROM run_1.pairs").rows())
    assert all(each["recording_id"].endswith("-pre") for each in matrix["patients"])


def test_a_page_of_an_old_search_does_not_name_an_erased_speaker(api, study):
    ask = api(study)
    number, _ = ask.search()
    study.forget("patient4")
    assert "patient4" not in str(ask(f"searches/{number}/matches", offset=60))


def test_a_visits_columns_are_shown_and_found(api, study):
    visit = {"speaker_id": "patient1", "visit": "followup", "weight_kg": 102.5, "diet": "puree"}
    study.import_("visits", pl.DataFrame([visit]))
    ask = api(study)
    assert {"102.5", "puree"} <= set(ask("speaker", speaker="patient1")["recordings"]["rows"][1])
    assert [row[0] for row in ask("speakers", find="puree 102.5")["rows"]] == ["patient1"]


@pytest.mark.parametrize("where", ["t_stage > 2", "2 < t_stage"])
def test_a_stage_beside_a_number_gets_its_spelling(api, bare_study, where):
    refusal = api(bare_study).request("searches", {"pattern": PATTERN, "where": where})
    assert "t_stage > 'T2'" in refusal.json["error"]
