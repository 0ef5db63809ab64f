import io
import os
import re

import numpy as np
import polars as pl
import pytest
import soundfile

import afdb
from afdb.demo.voices import speak
from afdb.store.snapshot import Snapshot
from afdb.views.report.coloured_text import coloured_text
from testbed.corpora import frames_corpus, spoken_sources, synthetic_scores
from tests.viewer.pages import embedded, text_of
from tests.viewer.study import MARKUP, copy_of, frames_only

TEXT = "Kees koopt een kaars. De kok kijkt naar de maan. Koen kan koken."
CONTROLS = [f"c{number}" for number in range(1, 9)]
RATE = 16000


def section(text, start, end):
    return text[text.index(start) : text.index(end)]


def held_vowel(hnr_db, seed):
    """Harmonics under a formant, with white noise so far below them."""
    random = np.random.default_rng(seed)
    pitch, time = random.uniform(110, 130), np.arange(round(random.uniform(1.4, 1.8) * RATE)) / RATE
    harmonics = pitch * np.arange(1, 25)
    levels = sum(1 / (1 + ((harmonics - formant) / 130) ** 2) for formant in (120, 750, 1200))
    voice = levels @ np.sin(2 * np.pi * harmonics[:, None] * time)
    voice = voice / voice.std() + random.normal(0, 10 ** (-hnr_db / 20), len(time))
    return 0.1 * np.pad(voice, RATE // 4) + random.normal(0, 1e-4, len(time) + RATE // 2)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """After treatment p1 says /s/ for /k/, has a noisy voice, and a higher handicap index."""
    folder = spoken_sources(tmp_path_factory.mktemp("clinic") / "sheets", patients=1, controls=8, text=TEXT)
    rows = [(f"audio/{name}.wav", name, "text", "reading", None) for name in CONTROLS]
    for visit, said in {"before": TEXT, "after": TEXT.lower().replace("k", "s")}.items():
        samples, rate = speak(said, "nl", variant="m1", words_per_minute=172)
        samples = np.pad(samples, rate // 4)
        noise = np.random.default_rng(0).normal(0, 3e-4, len(samples))
        soundfile.write(folder / f"audio/{visit}.wav", samples + noise, rate)
        rows.append((f"audio/{visit}.wav", "p1", "text", "reading", visit))
    vowels = [(name, None, 28 + index % 4) for index, name in enumerate(CONTROLS[:6])]
    for seed, (name, visit, hnr_db) in enumerate([*vowels, ("p1", "before", 30), ("p1", "after", 16)]):
        soundfile.write(folder / f"audio/a{seed}.wav", held_vowel(hnr_db, seed), RATE)
        rows.append((f"audio/a{seed}.wav", name, None, "vowel", visit))
    columns = ["file", "speaker_id", "text_id", "task", "visit"]
    pl.DataFrame(rows, columns, orient="row").write_csv(folder / "recordings.csv")
    corpus = afdb.open(folder.with_name("study"), create=True)
    corpus.ingest(folder / "recordings.csv", speakers=folder / "speakers.csv", texts=folder / "texts.csv")
    visits = {
        "speaker_id": ["p1", "p1", *CONTROLS],
        "visit": ["before", "after", *["once"] * 8],
        "shi": [4, 61, 0, 2, 3, 5, 8, 1, 4, 6],
    }
    corpus.import_("visits", pl.DataFrame(visits))
    corpus.align()
    return corpus


@pytest.fixture(scope="module")
def patient(clinic, tmp_path_factory):
    return clinic.report(tmp_path_factory.mktemp("page") / "p1.html", speaker="p1", audio=True)


def test_the_page_opens_with_the_sound_what_it_became_and_the_words(patient):
    findings = section(text_of(patient), "What stands out", "What has changed")
    assert re.match(r"What stands out last visit: after /k/ is heard as \[s\]", findings)
    assert "(a fricative)" in findings
    assert re.search(r"\(a fricative\) in [kK]\w+, [kK]\w+", findings)
    assert re.findall(r"/(\w)/ is heard", findings) == ["k"]
    assert "/k/ is worse" in text_of(patient)


def test_the_voice_is_that_of_the_held_vowel(patient):
    text = text_of(patient)
    assert "The voice is noisier" in section(text, "What stands out", "What has changed")
    fall = re.search(r"Harmonics to noise \(dB\), held vowel: fell from ([\d.]+) to ([\d.]+)", text)
    assert [float(each) for each in fall.groups()] == pytest.approx([30, 16], abs=1.5)


def test_clarity_pace_and_questionnaires_stand_against_the_controls_range(patient, clinic):
    text = text_of(patient)
    rates = "SELECT speaking_rate FROM timing_measures WHERE recording_id = 'after'"
    assert re.search(rf"with pauses reading [\d.]+ {clinic.sql(rates).item():.2f} [\d.]+ to [\d.]+", text)
    assert "Speech is less clear" in text
    # The controls' mean of 3.625, and t(7) = 2.365 times their SD of 2.669 times the root of 9/8.
    assert "shi 4 61 0 to 10.3" in text
    assert "shi: rose from 4 to 61" in text


def test_a_healthy_reader_has_no_sound_named(clinic, patient, tmp_path):
    text = text_of(clinic.report(tmp_path / "c1.html", speaker="c1"))
    assert "against 7 controls" in text
    assert "/ is heard as" not in text


def test_audio_is_the_speakers_own_and_only_on_request(clinic, patient):
    durations = clinic.sql("SELECT duration_s FROM recordings WHERE speaker_id = 'p1' ORDER BY 1")
    heard = sorted(soundfile.info(io.BytesIO(each)).duration for each in embedded(patient, "audio"))
    assert heard == pytest.approx(list(durations["duration_s"]), abs=0.1)
    assert not re.search(r"\bc\d\b", text_of(patient))


def test_a_corpus_that_cannot_be_written_still_gives_the_scores(clinic, tmp_path, monkeypatch):
    corpus = copy_of(clinic, tmp_path)
    with corpus.store.commit() as commit:
        commit.replace("measured", commit.base.table("measured").clear())
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    text = text_of(corpus.report(speaker="p1"))
    assert "cannot be written" in text
    assert "Deviation score" in text


def study_of(path, readings, recordings, controls=8, **patient):
    """The speaker `pat` with these readings, and controls who read the same text."""
    names = [f"ctl{number}" for number in range(controls)]
    scores = {name: synthetic_scores(seed=seed) for seed, name in enumerate(names)}
    own = pl.DataFrame({"recording_id": list(readings), "speaker_id": "pat", **recordings})
    rows = pl.concat([own, pl.DataFrame({"recording_id": names, "speaker_id": names})], how="diagonal")
    speakers = [{"speaker_id": "pat", "role": "patient", **patient}]
    speakers += [{"speaker_id": name, "role": "control"} for name in names]
    corpus = frames_corpus(
        path / "study", scores | readings, speakers=pl.DataFrame(speakers), recordings=rows
    )
    corpus.align()
    return corpus


def test_reading_less_of_the_text_is_no_change(tmp_path):
    whole = synthetic_scores(seed=99)
    cut = round(0.57 * len(whole))
    whole[: cut - 40] = synthetic_scores(seed=99, noise=0.2)[: cut - 40]
    corpus = study_of(tmp_path, {"a": whole, "b": whole[:cut]}, {"visit": ["before", "after"]})
    text = text_of(corpus.report(speaker="pat"))
    before, after = map(float, re.search(r"Deviation score (\S+) (\S+)", text).groups())
    assert after - before > 1
    assert float(re.search(r"changed by (\S+)", text)[1]) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize(
    ("when", "course"),
    [
        ({"days_since_treatment": [180, -7]}, "From day -7 to day 180"),
        ({"recording_date": ["2024-09-01", "2024-02-15"]}, "From 2024-02-15 to 2024-09-01"),
    ],
)
def test_dated_recordings_need_no_visit_names(tmp_path, when, course):
    readings = {"a": synthetic_scores(seed=98, noise=0.2), "b": synthetic_scores(seed=99)}
    corpus = study_of(tmp_path, readings, {})
    corpus.import_("recordings", pl.DataFrame({"recording_id": list(readings), **when}))
    text = text_of(corpus.report(speaker="pat"))
    assert float(re.search(rf"{course} the deviation score changed by (\S+)", text)[1]) > 1


def test_an_undated_recording_is_not_taken_for_the_later_one(tmp_path):
    readings = {"a": synthetic_scores(seed=98, noise=0.2), "b": synthetic_scores(seed=99)}
    text = text_of(study_of(tmp_path, readings, {"visit": [None, "before"]}).report(speaker="pat"))
    assert "The order of the visits is unknown" in text and "changed by" not in text


def test_no_cell_shows_another_speakers_id_and_markup_stays_text(tmp_path):
    readings = {"ctl1-like": synthetic_scores(seed=98), "b": synthetic_scores(seed=99)}
    visits = {"visit": ["with CTL2", MARKUP], "days_since_treatment": [1, 2]}
    corpus = study_of(tmp_path, readings, visits, treatment=f"as ctl3, {MARKUP}", remark="brother of ctl4")
    corpus.import_("speakers", pl.DataFrame({"speaker_id": ["70412"], "role": ["patient"]}))
    sheet = {"speaker_id": ["pat"], "visit": [MARKUP], "roommate": [70412], "pain_by_ctl5": [3]}
    corpus.import_("visits", pl.DataFrame(sheet))
    path = corpus.report(speaker="pat")
    assert not re.search("ctl|70412|<img", path.read_text("utf-8"), re.IGNORECASE)
    assert f"as [another speaker], {MARKUP}" in text_of(path)
    assert "pain_by_[another speaker]" in text_of(path)
    assert "with [another speaker]" in text_of(path)


def test_the_scores_are_those_of_deviation_and_a_run_lends_its_settings(bare_study, cli, tmp_path):
    study = copy_of(bare_study, tmp_path)
    study.align()
    before = study.store.snapshot().number
    assert cli("report", study.path, "--speaker", "patient1", "-o", tmp_path / "p.html").status == 0
    assert study.store.snapshot().number == before
    computed = text_of(tmp_path / "p.html")
    assert "It differs in the plosives" in computed
    for options in ({}, {"features": "manner", "where": "speaker_id <> 'patient3'"}):
        run = study.run("deviation", each_visit=True, permutations=19, **options)
        scores = dict(run.table("speakers").filter(speaker_id="patient1")["visit", "score"].rows())
        text = text_of(study.report(speaker="patient1")) if options else computed
        assert f"Deviation score {scores['presurgery']:.1f} {scores['followup']:.1f}" in text
        assert f"changed by {scores['followup'] - scores['presurgery']:+.1f}" in text
    assert "From stored run 2" in text
    assert "patient3" not in text


def test_more_texts_cost_no_more_queries_and_each_keeps_its_score(tmp_path, monkeypatch):
    names = ["pat", *(f"ctl{number}" for number in range(5))]
    keys = [(f"{name}-{text}", name, f"t{text}") for text in range(6) for name in names]
    scores = {
        key: synthetic_scores(12, text_seed=int(text[1:]), seed=seed)
        for seed, (key, _, text) in enumerate(keys)
    }
    recordings = pl.DataFrame(keys, ["recording_id", "speaker_id", "text_id"], orient="row")
    speakers = {"speaker_id": names, "role": ["patient"] + ["control"] * 5}
    corpus = frames_corpus(tmp_path / "study", scores, speakers=speakers, recordings=recordings)
    corpus.align()
    queries, relation = [], Snapshot.relation
    monkeypatch.setattr(
        Snapshot,
        "relation",
        lambda self, query, *a, **k: queries.append(query) or relation(self, query, *a, **k),
    )
    text = text_of(corpus.report(speaker="pat"))
    assert sum("FROM frames" in query for query in queries) == 1
    run = corpus.run("deviation", text="t4", permutations=19)
    assert f"text t4, score {run.table('speakers').filter(speaker_id='pat')['score'].item():.1f}" in text


def test_a_large_study_gives_the_controls_most_like_the_speaker(tmp_path):
    corpus = study_of(tmp_path, {"a": synthetic_scores(seed=99)}, {}, controls=36, sex="f", age=70)
    names = [f"ctl{number}" for number in range(36)]
    corpus.import_("speakers", pl.DataFrame({"speaker_id": names, "sex": "f", "age": range(30, 66)}))
    text = text_of(corpus.report(speaker="pat"))
    run = corpus.run("deviation", where="age >= 36", permutations=19)
    assert "30 controls" in text
    assert f"Deviation score {run.table('speakers').filter(speaker_id='pat')['score'].item():.1f}" in text


def test_the_text_keeps_its_punctuation_and_its_unread_words():
    words = pl.DataFrame(
        {"position": [1, 4], "word": ["De", "de"], "z": [0.3, 3.5], "flagged": [False, True]}
    )
    text = "De bakker zei: “de kat!”\nKlaar."
    pieces = coloured_text(words, text, "nl")
    assert "".join(piece.before + piece.word for piece in pieces) == text
    assert [(piece.word, piece.shade) for piece in pieces[:5]] == [
        ("De", 0),
        ("bakker", None),
        ("zei", None),
        ("de", 2),
        ("kat", None),
    ]


def test_what_a_page_lacks_is_said(bare_study, tmp_path):
    assert "afdb align" in text_of(bare_study.report(tmp_path / "b.html", speaker="patient1"))
    uncontrolled = frames_only(tmp_path / "study", controls=False)
    assert "needs 4 controls" in text_of(uncontrolled.report(speaker="patient1"))
