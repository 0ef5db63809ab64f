"""Rating on scales: the order, the sound, and what becomes of the answers."""

import errno
import re
from collections import defaultdict

import numpy as np
import polars as pl
import pytest
import soundfile

from afdb import AfdbError
from afdb.acoustics.loudness import RATE, for_listening, loudness
from afdb.formats.audio import Audio

EASE = {"likert": "ease:1-9"}


def ratings(corpus):
    return {
        row[:3]: row[3] for row in corpus.sql("SELECT recording_id, rater, scale, value FROM ratings").rows()
    }


def sheet(*rows):
    return pl.DataFrame(rows, ["recording_id", "rater", "scale", "value"], orient="row")


def tone(dbfs, seconds, hertz=997, rate=RATE):
    return 10 ** (dbfs / 20) * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def test_loudness_is_that_of_the_standard():
    # BS.1770's calibration, and EBU Tech 3341's case 3, which has two channels and so 3.01 more.
    assert loudness(tone(0, 2)) == pytest.approx(-3.01, abs=0.02)
    gated = np.concatenate([tone(-36, 2), tone(-23, 12), tone(-36, 2)])
    assert loudness(gated) == pytest.approx(-26.01, abs=0.15)


def test_gain_rate_and_silence_round_an_item_do_not_show():
    plain = for_listening(Audio(np.pad(tone(-6, 1, rate=16000), 16000), 16000))
    other = for_listening(Audio(np.pad(tone(-66, 1, rate=44100), 5 * 44100), 44100))
    assert abs(len(plain) - len(other)) <= RATE // 5 and len(other) < 2 * RATE
    assert np.abs(other).max() == pytest.approx(np.abs(plain).max(), rel=0.02)
    assert not for_listening(Audio(np.zeros(4000), 16000)).any()


def test_each_rater_has_an_order_of_their_own_with_repeats_far_apart(aligned, rater):
    options = {**EASE, "sentences": "all", "repeat": 0.25}
    orders = [rater(aligned, code, **options).order for code in "AABC"]
    orders.append(rater(aligned, "A", seed=1, **options).order)
    assert orders[0] == orders[1] and len({tuple(order) for order in orders}) == 4
    for order in orders:
        assert len(set(order)) == 10 and len({key[:2] for key in order}) == 8
        gaps = [at - order.index((*key[:2], 1)) for at, key in enumerate(order) if key[2] == 2]
        assert len(gaps) == 2 and min(gaps) >= 3
    chosen = rater(aligned, "A", **EASE, sentences=2, where="role = 'patient'", repeat=0)
    assert sorted(chosen.order) == [("p1", 2, 1), ("p2", 2, 1)]


def test_ratings_follow_from_first_presentations_across_a_restart(study, rater, cli):
    study.import_("ratings", sheet(("p1", "old", "ease", 4)))
    options, values = {**EASE, "sentences": "all", "repeat": 0.5}, [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]
    sounds = rater(study, "A", **options).answer(*values[:5])
    again = rater(study, "A", **options)
    assert (again.state()["done"], again.state()["left"]) == (5, 7)
    sounds += again.answer(*values[5:])
    assert again.state() == {"done": 12, "left": 0}
    assert [loudness(sound) for sound in sounds] == pytest.approx([-26] * 12, abs=0.05)
    stored = study.sql("SELECT recording_id, sentence, presentation, value FROM trials ORDER BY trial")
    assert stored.rows() == [(*key, value) for key, value in zip(again.order, values, strict=True)]
    first = defaultdict(list)
    for recording_id, _, _, value in stored.filter(presentation=1).rows():
        first[recording_id, "A", "ease"].append(value)
    assert ratings(study) == {("p1", "old", "ease"): 4} | {key: np.mean(own) for key, own in first.items()}
    finished = cli("listen", study.path, "--rater=A", "--likert=ease:1-9", "--sentences=all", "--repeat=0.5")
    assert finished.status == 0 and "12 of 12" in finished.err and not finished.out
    assert study.check() == []


def test_what_is_set_aside_is_not_played(study, rater):
    options = {**EASE, "where": "speaker_id = 'c1'", "sentences": 2, "repeat": 0}
    whole = rater(study, "A", **options).hear()
    start_s = study.sql("SELECT min(start_s) FROM segments WHERE recording_id = 'c1' AND sentence = 2").item()
    aside = {"tier": "set_aside", "start_s": start_s + 0.2, "end_s": start_s + 0.7, "label": "clinician"}
    study.import_("segments", pl.DataFrame([{"recording_id": "c1", **aside}]))
    study.align()
    cut = rater(study, "A", **options).hear()
    assert (len(whole) - len(cut)) / RATE == pytest.approx(0.5, abs=0.11)
    assert np.corrcoef(whole[: RATE // 4], cut[: RATE // 4])[0, 1] > 0.999


def test_the_page_learns_nothing_and_reaches_nothing(aligned, rater):
    own = rater(aligned, "A", **EASE, repeat=1)
    routes = {rule.rule for rule in own.client.application.url_map.iter_rules()}
    assert routes == {
        "/",
        "/static/<path:filename>",
        "/api/trial",
        "/api/sound/<handle>",
        "/api/answer/<handle>",
    }
    state = own.state()
    assert set(state) == {"done", "left", "handle", "scales", "rate", "most_characters"}
    assert state["handle"] != rater(aligned, "A", **EASE, repeat=1).state()["handle"]
    for path in ("/", "/api/trial", f"/api/sound/{state['handle']}"):
        response = own.ask(path)
        shown = f"{response.headers} {'' if 'sound' in path else response.text}"
        assert not re.search(
            r"\b([pc][12]|patient|bakker|study|flac|ETag|Last-Modified)\b", shown.replace("-", "_")
        )
        assert response.headers["Cache-Control"] == "no-store"
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert own.client.get(path).status_code == 403
        assert own.client.get(f"{path}?token=secret", headers={"Host": "clinic.example"}).status_code == 400
    assert own.ask("/static/main.js").status_code == own.ask("/api/speakers").status_code == 404
    assert own.ask("/api/sound/p1").status_code == 409


def test_an_answer_that_was_not_heard_or_does_not_fit_is_not_stored(study, rater):
    own = rater(study, "A", **EASE)
    own.trial = own.state()
    assert own.send(3).status_code == 400
    own.hear()
    assert {own.send(value).status_code for value in (0, 10, 2.5, "3", None, True, [3])} == {409}
    assert study.sql("FROM trials").is_empty()


def test_a_second_window_overwrites_nothing(study, rater):
    one, other = rater(study, "A", **EASE), rater(study, "A", **EASE)
    other.hear()
    one.answer(2)
    refused = other.send(7)
    assert refused.status_code == 409 and "first answer stands" in refused.json["error"]
    assert one.send(2).status_code == 200
    assert study.sql("SELECT value FROM trials").rows() == [(2,)]


def test_a_full_disk_keeps_the_trial_open_and_tells_only_the_researcher_why(
    study, rater, monkeypatch, caplog
):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    own = rater(study, "A", **EASE)
    own.hear()
    with monkeypatch.context() as patch:
        patch.setattr("afdb.store.manifest.Manifest.write", full)
        failed = own.send(4)
    assert failed.status_code == 503 and "study" not in failed.text and "No space left" in caplog.text
    assert own.state() == own.trial and not ratings(study)
    assert own.send(4).status_code == 200 and list(ratings(study).values()) == [4]


def test_forget_remove_and_replace_take_the_trials_and_their_ratings(study, aligned, rater, tmp_path, caplog):
    study.import_("ratings", sheet(("c1", "old", "ease", 4)))
    rater(study, "A", **EASE, repeat=0).answer(5, 5, 5, 5)
    late = rater(study, "B", **EASE, where="speaker_id = 'p1'")
    late.hear()
    samples, rate = soundfile.read(aligned.path.with_name("sources") / "audio" / "c1.wav")
    soundfile.write(tmp_path / "c1.wav", samples[rate // 10 :], rate)
    study.ingest(tmp_path / "c1.wav", replace=True)
    assert "1 answers from `afdb listen`" in caplog.text
    study.remove("p2")
    study.forget("p1")
    assert "withdrawn" in late.send(3).json["error"] and late.state() == {"done": 0, "left": 0}
    assert study.sql("SELECT recording_id FROM trials").rows() == [("c2",)]
    assert ratings(study) == {("c1", "old", "ease"): 4, ("c2", "A", "ease"): 5}
    left = [
        pl.read_parquet(path) for name in ("trials", "ratings") for path in study.path.glob(f"*/{name}/*")
    ]
    assert left and not any("p1" in rows["recording_id"] for rows in left)
    assert study.check() == []
    with pytest.raises(AfdbError, match=r"c1.*afdb align"):
        study.listen("A", **EASE)


def test_sheets_and_trials_never_overwrite_each_other(study, rater):
    study.import_("ratings", sheet(("p1", "B", "ease", 4), ("p1", "B", "grade", 7)))
    rater(study, "A", **EASE, where="speaker_id = 'p1'").answer(5)
    study.import_("ratings", study.sql("FROM ratings"))
    for row, cause in [(("p1", "A", "ease", 6), "no sheet overwrites"), (("p2", "C", "ease", 80), "1 to 9")]:
        with pytest.raises(AfdbError, match=cause):
            study.import_("ratings", sheet(row), replace=True)
    for code, options, cause in [
        ("B", EASE, "imported ratings on this scale for p1"),
        ("a", EASE, "spells it A"),
        ("A", {"likert": "Ease:1-9"}, "spells it ease"),
        ("C", {"likert": "ease:1-7"}, '--likert "ease:1-9'),
        ("C", {"likert": "ease:1-9:very high:very low"}, "ease:1-9:very low:very high"),
        ("A", {**EASE, "sentences": "all"}, "without --sentences"),
        ("C", {"likert": "grade"}, "run from 7 to 7"),
        ("C", {"vas": "grade"}, "run from 7 to 7"),
    ]:
        with pytest.raises(AfdbError, match=cause):
            study.listen(code, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--likert and --vas, or else --transcribe"),
        ("--likert a --transcribe", "or else --transcribe"),
        ("--likert a:7-1", "lower end comes first"),
        ("--likert a:1-5:poor", "label both ends or every point"),
        ("--likert a:1:7", "as in effort:1-7"),
        ("--vas 0-10", "as in effort:1-7"),
        ("--likert a --vas A", "a name of its own"),
        ("--likert =a", "a name has up to"),
        ("--likert a --repeat 20", "share from 0 to 1"),
        ("--transcribe --repeat 0.2", "same words twice"),
        ("--likert a --sentences first", "such as 1,3"),
        ("--likert a --sentences 7", "lacks the sentences"),
        ("--likert a --task vowel", "task vowel"),
    ],
)
def test_bad_options_get_one_clear_error(aligned, cli, options, cause):
    outcome = cli("listen", aligned.path, "--rater", "A", *options.split())
    assert outcome.status == 1 and cause in outcome.err
