"""Typed transcription: its score, and that nobody transcribes the same words twice."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afdb.articulation.pronunciation import pronounce
from afdb.articulation.transcription import words_right
from testbed.corpora import TEXT

BY_SENTENCE = {"transcribe": True, "sentences": "all"}


@pytest.mark.parametrize(
    ("text", "language", "typed", "right"),
    [
        ("Please call Stella.", "en", "please CALL stella!!", 3),
        ("Please call Stella.", "en", "please,call (stella)", 3),
        ("Please call Stella.", "en", "police ... xxx tall [unclear] stella", 1),
        ("Please call Stella.", "en", "stella call please", 1),
        ("Please call Stella.", "en", "[please] *call* <stella?>", 3),
        ("Ask her to bring these things", "en", "ask-her-to-bring-these!things", 6),
        ("A well-to-do man", "en", "a well-to-do man", 3),
        ("Please call Stella.", "en", "", 0),
        ("We don't meet her", "en", "we dont meat her", 4),
        ("Six spoons of snow peas", "en", "6 spoon of snowpeas", 4),
        ("IT COST 25 POUNDS", "en", "it cost twenty five pounds", 4),
        ("an ice-cream cone", "en", "an ice cream cone", 3),
        ("Ask Dr. Brown", "en", "ask doctor brown", 3),
        ("the big bag", "en", "the the pig back", 1),
        ("Hij wordt één", "nl", "hei word 1", 3),
        ("Die große Straße", "de", "die grosse strasse", 3),
    ],
)
def test_a_word_is_right_by_its_letters_or_its_sounds(text, language, typed, right):
    assert words_right(pronounce(text, language), typed, language) == right


@given(st.lists(st.sampled_from(["keep", "drop", "other"]), min_size=7, max_size=7), st.text(max_size=30))
def test_each_word_that_is_kept_counts_once_and_any_text_can_be_scored(fates, anything):
    words = pronounce("Seven small frogs jumped into that pond", "en")
    typed = [
        {"keep": word.text, "drop": "", "other": "marmalade"}[fate]
        for word, fate in zip(words, fates, strict=True)
    ]
    assert words_right(words, " ".join(typed), "en") == fates.count("keep")
    assert 0 <= words_right(words, anything, "en") <= 7


def test_raters_share_out_the_readings_and_none_gets_the_same_words_again(study, rater):
    for code in "ABCD":
        own = rater(study, code, **BY_SENTENCE)
        assert "bakker" not in own.ask("/api/trial").text and own.state()["left"] == 2
        own.answer(*({1: "de kat pakt een boek", 2: "bakker"}[sentence] for _, sentence, _ in own.order))
    trials = study.sql("SELECT recording_id, sentence, value FROM trials")
    assert trials.n_unique() == 8 and set(trials["sentence", "value"].rows()) == {(1, 0.8), (2, 0.25)}
    assert rater(study, "A", **BY_SENTENCE).state() == {"done": 2, "left": 0}
    # Neither as a whole, nor under another text's name, nor once the recordings are gone.
    assert not rater(study, "A", transcribe=True).order
    heard = study.sql("SELECT DISTINCT recording_id FROM trials WHERE rater = 'A'")["recording_id"]
    study.remove(heard[0])
    study.forget(heard[1])
    study.import_("texts", pl.DataFrame({"text_id": "copy", "language": "nl", "text": TEXT.upper()}))
    study.correct_recording(study.sql("SELECT min(recording_id) FROM recordings").item(), {"text_id": "copy"})
    study.align()
    assert not rater(study, "A", **BY_SENTENCE).order
    assert len(rater(study, "E", **BY_SENTENCE).order) == 2


def test_two_experiments_at_once_take_the_same_words_only_once(study, rater):
    one, other = (rater(study, "A", transcribe=True, where=f"speaker_id = '{name}'") for name in ("p1", "p2"))
    other.hear()
    one.answer("")
    assert other.send("de kat").status_code == 409
    assert study.sql("SELECT recording_id, value, words FROM trials").rows() == [("p1", 0, 9)]


def test_sentences_weigh_by_their_words_and_follow_a_corrected_text(study, rater):
    def rating(text=None):
        if text:
            study.import_(
                "texts", pl.DataFrame({"text_id": "text", "language": "nl", "text": text}), replace=True
            )
        return study.sql("SELECT value FROM ratings WHERE scale = 'words_right'").item()

    own = rater(study, "A", **BY_SENTENCE, where="speaker_id = 'p1'")
    own.answer(*({1: "de kat pakt een boek", 2: "bakker"}[sentence] for _, sentence, _ in own.order))
    assert rating() == pytest.approx(5 / 9)
    assert rating("Hallo. De kat pakt een boek. De bakker kijkt toe.") == pytest.approx(6 / 9)
    assert rating("De kat pakt een boek. Het regent al dagen.") == 1
    assert study.sql("SELECT typed FROM trials WHERE value IS NULL").item() == "bakker"
    assert rating(TEXT) == pytest.approx(5 / 9)


@pytest.mark.parametrize("correction", [("bakker", "bakkers"), (". De", ", de")])
def test_a_corrected_sentence_does_not_come_to_its_rater_again(study, rater, correction):
    rater(study, "A", transcribe=True, sentences=2).answer("de bakker")
    text = pl.DataFrame({"text_id": "text", "language": "nl", "text": TEXT.replace(*correction)})
    study.import_("texts", text, replace=True)
    study.align()
    left = rater(study, "A", **BY_SENTENCE).state()["left"]
    assert left == text["text"].item().count(".") - 1


def test_forget_leaves_no_hash_of_a_speakers_own_words(study, rater):
    study.import_(
        "texts",
        pl.DataFrame(
            [
                {
                    "text_id": "story",
                    "task": "free",
                    "language": "nl",
                    "text": "Ik heet Jan. De kat pakt een koek.",
                }
            ]
        ),
    )
    study.correct_recording("p1", {"text_id": "story"})
    rater(study, "A", transcribe=True, task="free").answer("ik heet jan")
    assert study.sql("FROM transcribed").height == 3
    study.forget("p1")
    assert study.sql("FROM transcribed").height == 1
    study.align()
    assert [sentence for _, sentence, _ in rater(study, "A", **BY_SENTENCE).order] == [2]
