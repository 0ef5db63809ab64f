"""Sounds that are not the speaker's reading change no number, and a wrong text gives none."""

import shutil

import numpy as np
import polars as pl
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import afdb
from afdb.acoustics.intrusions import find_intrusions, with_breaths
from afdb.acoustics.spectrum import log_mel, resample
from afdb.acoustics.stretches import runs_of
from afdb.alignment.warping.assessment import Reading, align_recording
from afdb.alignment.warping.tracks import Track
from afdb.cohort.paces import reading_paces
from afdb.demo.voices import speak
from afdb.errors import AfdbError
from afdb.formats.audio import Audio
from afdb.recordings.posteriors import stored_posteriors
from afdb.recordings.scores import stored_scores
from afdb.recordings.speech import SetAside
from testbed.corpora import spoken_sources
from testbed.intrusions import (
    at_peak,
    beep,
    buzz,
    cleared_throat,
    click,
    cough,
    inserted,
    mixed,
    rustle,
    tune,
)
from testbed.readings import made_up_text, read, silence

PASSAGE = (
    "De kat pakt een koek van de tafel. De bakker kijkt toe en lacht. "
    "Buiten spelen de kinderen met een grote rode bal. Daarna gaan ze allemaal naar huis."
)
TALK = "Neemt u rustig plaats, dan zet ik nu het apparaat aan en mag u zo beginnen met voorlezen."
EVENTS = ("cough", "beep", "click", "first", "interrupted", "after")


def said(text, variant="f2"):
    return speak(text, "nl", variant=variant, words_per_minute=165).samples


def add(corpus, folder, sounds, rate, text_id="text"):
    for name, samples in sounds.items():
        soundfile.write(folder / f"{name}.wav", samples / abs(samples).max() / 2, rate, "PCM_24")
    corpus.ingest(*(folder / f"{name}.wav" for name in sounds), text_id=text_id)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three clean readers, and copies of c1 that are named for what was added to them."""
    folder = spoken_sources(
        tmp_path_factory.mktemp("aside") / "sources", patients=0, controls=3, text=PASSAGE
    )
    corpus = afdb.open(folder.parent / "study", create=True)
    corpus.ingest(folder / "recordings.csv", texts=folder / "texts.csv")
    corpus.align()
    clean, rate = soundfile.read(folder / "audio/c1.wav")
    words = corpus.sql("FROM tiers WHERE recording_id = 'c1' AND tier = 'words' ORDER BY start_s")
    pause = round((words["end_s"][13] + words["start_s"][14]) / 2 * rate)
    phrase = slice(pause, round(words["end_s"][17] * rate))
    talk = np.pad(said(TALK), rate // 4)
    sounds = {
        "cough": mixed(clean, at_peak(cough(rate), clean, 26), rate),
        "beep": mixed(clean, at_peak(beep(rate), clean, 14), 3 * rate),
        "click": mixed(clean, at_peak(click(rate), clean, 30), 2 * rate),
        "first": inserted(clean, np.tile(talk, 3), 0),
        "interrupted": inserted(clean, talk, pause),
        "after": inserted(clean, talk, len(clean)),
        "stopped": inserted(clean[:pause], np.tile(talk, 2), pause),
        "hesitant": inserted(clean, np.pad(clean[phrase], (0, rate)), pause),
    }
    add(corpus, folder, sounds, rate)
    corpus.align()
    return corpus


@pytest.fixture
def corpus(study, tmp_path):
    return afdb.open(shutil.copytree(study.path, tmp_path / "study"))


def paces(corpus, name="speaking_rate"):
    rows = corpus.store.read(lambda snapshot: reading_paces(snapshot, snapshot.table("recordings")))
    return dict(rows["recording_id", name].rows())


def column(corpus, table, name):
    return dict(corpus.sql(f"SELECT recording_id, {name} FROM {table}").rows())


def assert_as_clean(values, tolerance=0.05):
    assert {name: values[name] for name in EVENTS} == pytest.approx(
        dict.fromkeys(EVENTS, values["c1"]), rel=tolerance
    )


def test_each_event_is_found_and_clean_or_hesitant_reading_counts_in_full(study):
    kinds = dict(zip(EVENTS, ["noise", "tone", "noise", "talk", "talk", "talk"], strict=True))
    found = study.sql("SELECT recording_id, kind FROM set_aside").rows()
    assert sorted(found) == sorted([*kinds.items(), ("stopped", "talk")])
    assert study.sql("SELECT bool_and(aligned) FROM alignment_quality").item()


def test_pace_rates_and_pitch_are_those_of_the_clean_reading(study):
    pace = paces(study)
    assert_as_clean(pace)
    assert_as_clean(paces(study, "words_per_minute"))
    assert pace["hesitant"] < 0.85 * pace["c1"]
    assert_as_clean(column(study, "timing_measures", "speaking_rate"))
    assert_as_clean(column(study, "timing_measures", "articulation_rate"))
    assert_as_clean(column(study, "pitch_measures", "pitch_mean_hz"), 0.02)


def test_talk_after_an_early_stop_is_not_the_rest_of_the_text(study):
    coverage, words = study.sql(
        "SELECT coverage, words FROM alignment_quality WHERE recording_id = 'stopped'"
    ).row(0)
    assert (coverage, words) == (pytest.approx(0.42, abs=0.08), 14)


def test_stored_scores_have_the_speakers_own_level_for_as_long_as_a_louder_voice_is_set_aside(tmp_path):
    clean = resample(*speak(TALK, "nl", variant="m1", words_per_minute=150))
    loud = inserted(clean, np.pad(1.6 * clean[-80000:-32000], (0, 16000)), 0)
    corpus = afdb.open(tmp_path / "study", create=True)
    add(corpus, tmp_path, {"clean": clean, "loud": loud}, 16000)

    def stored(name):
        [(_, scores)] = stored_scores(corpus.store.snapshot(), [name])
        [posteriors] = stored_posteriors(corpus.store.snapshot(), [name])
        return np.hstack([scores, np.exp(posteriors.log)])

    def marked(label):
        mark = {"recording_id": "loud", "tier": "set_aside", "start_s": 0.0, "end_s": 3.5, "label": label}
        corpus.import_("segments", pl.DataFrame([mark]), replace=True)
        return stored("loud")

    own, first, mended = stored("clean")[100:], stored("loud"), marked("clinician")
    for part in (slice(28), slice(28, None)):
        assert abs(mended[500:] - own)[:, part].mean() < abs(first[500:] - own)[:, part].mean() / 3
    assert np.array_equal(mended[:350], first[:350])
    counted = corpus.sql("SELECT count_if(manner_null < 0.5) / 100 FROM frames WHERE recording_id = 'loud'")
    assert column(corpus, "recordings", "speech_s")["loud"] == pytest.approx(counted.item())
    assert abs(marked("keep") - first).mean() < 1e-4


def test_an_exported_textgrid_has_the_tier_to_correct(study, tmp_path):
    study.export_textgrids(tmp_path, where="recording_id = 'beep'", audio=False, tiers=["set_aside"])
    assert '"tone"' in (tmp_path / "beep.TextGrid").read_text()


def test_other_tasks_are_not_aligned(corpus, tmp_path):
    rate = speak("a", "nl", variant="m1", words_per_minute=165).rate
    corpus.import_("texts", pl.DataFrame({"text_id": ["chat"], "task": ["free"]}))
    add(corpus, tmp_path, {"chat": said(TALK)}, rate, "chat")
    assert "chat" not in corpus.align()["recording_id"]
    assert corpus.sql("FROM set_aside WHERE recording_id = 'chat'").is_empty()


def test_counts_and_clip_features_leave_the_events_out(study):
    counts = study.count("<+vowel>", by="recording_id")
    assert_as_clean(dict(counts["recording_id", "per_minute"].rows()), 0.08)
    # The speech under a beep goes with it.
    assert_as_clean(dict(counts["recording_id", "speech_s"].rows()), 0.15)
    spans = column(study, "clip_features WHERE feature = 'timing.span'", "exp(value)")
    assert_as_clean(spans, 0.15)


def test_no_aligned_frame_and_no_token_lies_in_what_is_set_aside(study):
    for table, time in (("alignments", "(frame + 0.5) / 100"), ("token_labels", "(t.start_s + t.end_s) / 2")):
        inside = (
            f"FROM {table} t JOIN set_aside a USING (recording_id) WHERE {time} BETWEEN a.start_s AND a.end_s"
        )
        assert study.sql(inside).is_empty()


def test_the_reference_begins_with_the_text_though_all_its_readers_have_talk_first(corpus):
    length = corpus.sql("SELECT frame_count FROM reference_axes").item()
    corpus.remove(*set(column(corpus, "recordings", "1")) - {"first"})
    corpus.align(rebuild=True)
    assert corpus.sql("SELECT frame_count FROM reference_axes").item() == pytest.approx(length, rel=0.15)
    assert paces(corpus)["first"] == pytest.approx(1, abs=0.03)


def test_a_tier_keeps_what_was_set_aside_and_sets_more_aside(corpus):
    before = paces(corpus)
    marks = {
        "recording_id": ["interrupted", "c2"],
        "start_s": [0.0, 1.0],
        "end_s": [15.0, 2.0],
        "label": ["Keep", "door"],
    }
    corpus.import_("segments", pl.DataFrame(marks).with_columns(tier=pl.lit("Set aside")))
    with pytest.raises(AfdbError, match="afdb align"):
        corpus.sql("FROM timing_measures")
    corpus.align()
    rows = corpus.sql("FROM set_aside WHERE recording_id IN ('interrupted', 'c2')").rows()
    assert rows == [("c2", 1.0, 2.0, "door", "user")]
    assert paces(corpus)["interrupted"] < 0.75 * before["interrupted"]
    assert corpus.sql("FROM alignments WHERE recording_id = 'c2' AND frame BETWEEN 100 AND 199").is_empty()


def test_a_wrong_text_gives_no_word_based_number_until_it_is_corrected(corpus, caplog):
    def retype(text):
        corpus.import_(
            "texts", pl.DataFrame({"text_id": "text", "language": "nl", "text": text}), replace=True
        )
        return corpus.align()

    corpus.remove(*EVENTS, "stopped")
    quality = retype("Zeven vogels vliegen hoog.")
    assert quality["reason"].to_list() == ["wrong text"] * 4
    assert "do not say the words of the text text" in caplog.text
    assert corpus.sql("FROM timing_measures").is_empty()
    assert corpus.sql("FROM clip_phones WHERE position IS NOT NULL").is_empty()
    assert paces(corpus)["c1"] == pytest.approx(1, abs=0.15)
    assert retype(PASSAGE)["words"].to_list() == [len(PASSAGE.split())] * 4


def test_a_sole_reader_of_a_wrong_text_and_one_reader_of_another_short_sentence(tmp_path):
    sentence, other = "De bakker kijkt naar de kat.", "Wij fietsen morgen door het bos."
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.import_("texts", pl.DataFrame({"text_id": ["short", "sole"], "language": "nl", "text": sentence}))
    rate = speak("a", "nl", variant="m1", words_per_minute=165).rate
    readings = {
        "a": said(sentence, "m1"),
        "b": said(sentence),
        "c": said(sentence, "m3"),
        "other": said(other, "m3"),
    }
    add(corpus, tmp_path, readings, rate, "short")
    add(corpus, tmp_path, {"long": said(TALK)}, rate, "sole")
    reasons = dict(corpus.align()["recording_id", "reason"].rows())
    assert reasons == {"a": None, "b": None, "c": None, "other": "another text", "long": "wrong text"}


@pytest.mark.parametrize("kind", ["talk", "restart", "stutter", "filler"])
def test_only_other_words_inside_a_reading_are_talk(kind):
    text = made_up_text(0)
    reference, reading = read(text, 0), read(text, 1)
    at = round(100 * reading.onsets[20]) - 5
    extra = {
        "talk": read(made_up_text(5, 6), 2).scores,
        "restart": read(text[20:25], 3, tempo=1.3).scores,
        "stutter": np.tile(read(text[20:21], 4).scores, (4, 1)),
        "filler": read([["e"] * 12], 5).scores,
    }[kind]
    scores = np.concatenate([reading.scores[:at], extra, silence(20), reading.scores[at:]])
    talk = align_recording(Reading(scores), Track.of(reference.scores)).talk
    assert np.diff(talk).sum() == pytest.approx(len(extra) * (kind == "talk"), abs=40)


@pytest.mark.parametrize(
    ("kind", "add", "make"),
    [
        ("overlap", mixed, lambda: resample(*speak(TALK, "nl", variant="f3"))[:32000]),
        ("noise", inserted, lambda: rustle(16000, 2) / 2),
        ("noise", inserted, lambda: cleared_throat(16000)),
        ("machine", inserted, lambda: buzz(16000, 4)),
        # Under speech, a buzzer can pass for a second voice.
        ("machine overlap", mixed, lambda: buzz(16000, 3, 210)),
        ("machine", mixed, lambda: tune(16000, [262, 330, 294, 392] * 2, 0.25, fading=0.4)),
    ],
)
def test_a_sound_no_louder_than_the_speech_is_found(kind, add, make):
    speech = resample(*speak(PASSAGE, "nl", variant="m1", words_per_minute=150))
    sound = at_peak(make(), speech, -4)
    samples, first, end = add(speech, sound, 500 * 160), 500, 500 + len(sound) // 160
    found = find_intrusions(samples, np.ones(len(samples) // 160, dtype=bool))
    assert np.any(found, axis=0)[first:end].mean() > 0.8
    assert max(getattr(found, name)[first:end].mean() for name in kind.split()) > 0.5
    assert not np.delete(np.any(found, axis=0), slice(first - 60, end + 60)).any()


def test_real_impaired_voices_count_in_full(shared_data):
    for path in sorted((shared_data / "saarbruecken" / "audio").iterdir())[1::2]:
        samples = resample(*soundfile.read(path))
        found = find_intrusions(samples, np.ones(len(samples) // 160, dtype=bool))
        assert not (found.overlap | found.machine).any(), path.name


def test_a_steady_voice_a_whisper_and_a_lone_tone_are_no_intrusions():
    times, random = np.arange(48000) / 16000, np.random.default_rng(0)
    syllables = np.sin(4 * np.pi * times) ** 2
    vowel = sum(np.sin(2 * np.pi * 220 * n * times) / (1 + abs(n - 3)) ** 2 for n in range(1, 12))
    for sound in (vowel, vowel * syllables, random.normal(size=48000) * syllables, beep(16000, 3)):
        assert not np.any(find_intrusions(sound.astype(np.float32), np.ones(300, dtype=bool)))


@pytest.mark.parametrize("left_over", [40, 131])
def test_a_click_in_the_last_samples_is_found_and_leaves_the_level_alone(left_over):
    speech = resample(*speak(TALK, "nl", variant="m1", words_per_minute=165))[: 200 * 160 + left_over]
    clicked = mixed(speech, at_peak(click(16000), speech, 30), len(speech) - 32)
    spectra = log_mel(clicked)
    assert spectra[:190] == pytest.approx(log_mel(speech)[:190], abs=0.1)
    assert find_intrusions(clicked, np.ones(len(spectra), dtype=bool))[0].nonzero()[0][0] > 185


def test_a_double_cough_takes_its_breaths_and_a_click_leaves_a_long_pause_alone():
    speech, noises = np.ones((2, 900), dtype=bool)
    speech[100:260] = speech[500:800] = noises[:] = False
    noises[140:170] = noises[190:220] = noises[640:655] = True
    assert runs_of(with_breaths(noises, speech)).tolist() == [[120, 240], [640, 655]]


@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 20)), max_size=5))
def test_the_mask_the_cut_and_the_clock_agree(spans):
    aside = SetAside().with_spans((first, first + length) for first, length in spans)
    mask = np.array([any(first <= frame < first + length for first, length in spans) for frame in range(100)])
    assert np.array_equal(aside.mask(100), mask)
    assert aside.seconds_before(np.arange(1, 101) / 100) == pytest.approx(np.cumsum(mask) / 100)
    frames = np.repeat(np.arange(1.0, 101, dtype=np.float32), 160)
    assert aside.cut_from(Audio(frames, 16000)).samples[80::160] == pytest.approx(1 + np.flatnonzero(~mask))
