"""`clarity` on synthetic speech with planted impairments, events and wrong texts."""

import numpy as np
import polars as pl
import pytest
import soundfile

import afdb
from afdb.cohort.resolver import Resolver
from afdb.demo.impairment import Severity, impaired
from afdb.demo.voices import speak, speak_phones
from testbed.corpora import frames_corpus, synthetic_scores

TEXT = "De kapitein pakt de koekjes op. Otto tikt op de kapotte ketel. Peter kijkt uit het open luik."
DOSES = (0, 0.35, 0.7)
TEXTS = {
    "text_id": ["text", "short", "talk", "ah"],
    "language": "nl",
    "text": [TEXT, "Ja, zo.", "Vertel over uw vakantie.", None],
    "task": ["reading", "reading", "free", "vowel"],
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, spoken = tmp_path_factory.mktemp("clarity"), speak_phones(TEXT)
    plain, rate = spoken[0]
    remark = speak("Wilt u nu de volgende zinnen voorlezen?", variant="f2").samples
    sounds = {f"dose{dose}": (impaired(*spoken, Severity(dose, dose)).samples, "text") for dose in DOSES}
    sounds |= {
        "slow": (speak(TEXT, words_per_minute=115).samples, "text"),
        "remark": (np.r_[remark, np.zeros(rate // 2), plain], "text"),
        "misfiled": (plain * 0.9, "short"),
        "free": (plain * 0.8, "talk"),
        "textless": (plain * 0.7, None),
        "vowel": (speak("aaaa", words_per_minute=80).samples, "ah"),
    }
    for name, (samples, _) in sounds.items():
        padded = np.pad(samples, rate // 4)
        noise = np.random.default_rng(0).normal(0, 3e-4, len(padded))
        soundfile.write(folder / f"{name}.wav", padded + noise, rate)
    rows = [(str(folder / f"{name}.wav"), name, name, text) for name, (_, text) in sounds.items()]
    corpus = afdb.open(folder / "study", create=True)
    sheet = pl.DataFrame(rows, ["file", "recording_id", "speaker_id", "text_id"], orient="row")
    corpus.ingest(sheet, texts=pl.DataFrame(TEXTS))
    span = {"start_s": 0.0, "end_s": len(remark) / rate + 0.4}
    aside = {"recording_id": ["remark"], "tier": "set_aside", "label": "clinician", **span}
    corpus.import_("segments", pl.DataFrame(aside))
    return corpus


@pytest.fixture(scope="module")
def found(corpus):
    return corpus.sql("FROM clarity_measures").rows_by_key("recording_id", named=True, unique=True)


@pytest.mark.parametrize("column", ["clarity", "clarity_without_text"])
def test_it_falls_with_each_dose_but_hardly_with_pace_or_another_voice(found, column):
    healthy, mild, severe = (found[f"dose{dose}"][column] for dose in DOSES)
    assert healthy > mild > severe + 1
    assert found["slow"][column] == pytest.approx(healthy, abs=(healthy - severe) / 2)
    assert found["remark"][column] == pytest.approx(healthy, abs=0.5)


def test_only_a_text_that_was_read_is_used(found):
    assert found["dose0"]["uses_text"] and "vowel" not in found
    for name in ("free", "textless", "misfiled"):
        assert not found[name]["uses_text"]
        assert found[name]["clarity"] == pytest.approx(found["dose0"]["clarity_without_text"], abs=0.5)


def test_it_is_an_outcome_of_imported_frames_too(tmp_path):
    scores = {f"s{seed}": synthetic_scores(seed=seed) for seed in range(10)}
    for blurred in list(scores.values())[:5]:
        blurred[20:-20] = 0.7 * blurred[20:-20] + 0.3 * blurred[20:-20].mean(axis=0)
    speakers = {"speaker_id": list(scores), "role": ["patient"] * 5 + ["control"] * 5}
    corpus = frames_corpus(tmp_path / "study", scores, speakers=speakers)
    assert corpus.run("groups", score="clarity").summary["high"].item() < 0


def test_scores_with_and_without_a_text_are_never_compared(corpus):
    outcomes = corpus.store.read(lambda snapshot: _clarities(snapshot, snapshot.table("cohort")))
    assert {"dose0", "free"} <= outcomes and not {"textless", "misfiled"} & outcomes
    alone = corpus.sql("FROM cohort WHERE recording_id = 'textless'")
    assert corpus.store.read(lambda snapshot: _clarities(snapshot, alone)) == {"textless"}


def _clarities(snapshot, rows):
    return set(Resolver(snapshot).number("clarity", "--score").read(snapshot, rows)["recording_id"])
