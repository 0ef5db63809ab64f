"""A held vowel, repeated syllables and free speech: their measures, and that nothing pools them."""

import shutil

import numpy as np
import parselmouth
import polars as pl
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

import afdb
from afdb.acoustics.spectrum import HOP, RATE, resample
from afdb.acoustics.syllables import interval_cv
from afdb.acoustics.tasks import Performance
from afdb.cohort.resolver import Resolver
from afdb.cohort.selection import Selection, select_scored
from afdb.demo.impairment import Severity, impaired
from afdb.demo.sounds import cough, held_vowel, resonated
from afdb.demo.voices import speak, speak_phones
from testbed.intrusions import at_peak, beep, mixed, tune
from testbed.tasks import in_room, made_syllables, repeated

STORY = "Op een koude dag liep Kees met zijn dochter naar de bakker. Ze kochten koeken en een pak boter."
# 22 syllables.
TALK = "Gisteren ben ik naar de markt geweest. Daar was het nogal druk, maar wel gezellig."
SPEAKERS = {"c1": "m1", "c2": "m3", "c3": "f2", "p1": "m6", "p2": "f1", "p3": "m7"}
TEXTS = pl.DataFrame(
    {
        "text_id": ["story", "a", "pataka", "talk"],
        "task": [None, "vowel", "syllables", "free"],
        "language": ["nl", None, None, None],
        "text": [STORY, None, None, None],
    }
)


def said(text, **voice):
    samples = resample(*speak(text, **voice))
    return samples / samples.std()


def pataka(rate=5.5, leak=0.0, seed=0, count=24):
    rng = np.random.default_rng(seed)
    return repeated(made_syllables(rng, 100 + seed % 7 * 20), rate, count, rng, leak)


def performed(sound):
    samples = in_room(sound, np.random.default_rng(0))
    return Performance(samples, np.zeros(len(samples) // HOP, bool))


def ingested(folder, sounds, **options):
    """`sounds` are by speaker and text."""
    rows = []
    for (speaker, text), sound in sounds.items():
        rows.append({"file": str(folder / f"{speaker}_{text}.wav"), "speaker_id": speaker, "text_id": text})
        soundfile.write(rows[-1]["file"], in_room(sound, np.random.default_rng(len(rows))), RATE)
    corpus = afdb.open(folder / "study", create=True)
    corpus.ingest(pl.DataFrame(rows), texts=TEXTS, **options)
    return corpus


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Patients differ in their vowels' noise and their syllables. `x` has every file under a wrong task."""
    rng, sounds = np.random.default_rng(0), {}
    for number, (speaker, variant) in enumerate(SPEAKERS.items()):
        is_patient = speaker[0] == "p"
        sounds[speaker, "story"] = said(STORY, variant=variant)
        sounds[speaker, "a"] = held_vowel(2, rng, 110 + 10 * number, 12 if is_patient else 28)
        sounds[speaker, "pataka"] = pataka(4 if is_patient else 5.5, 0.4 * is_patient, number)[0]
    sounds["c1", "talk"] = np.concatenate([said(TALK), np.zeros(RATE), said(TALK)])
    sounds["x", "story"], sounds["x", "a"] = held_vowel(3, rng), said(STORY)
    sounds["x", "pataka"], sounds["x", "talk"] = said(TALK), pataka()[0]
    names = [*SPEAKERS, "x"]
    roles = ["control" if name[0] == "c" else "patient" for name in names]
    corpus = ingested(
        tmp_path_factory.mktemp("tasks"), sounds, speakers=pl.DataFrame({"speaker_id": names, "role": roles})
    )
    corpus.align()
    return corpus


@given(rate=st.floats(2, 8), leak=st.sampled_from([0, 0.2, 0.4, 0.55]), seed=st.integers(0, 999))
def test_the_syllable_rate_is_within_3_percent(rate, leak, seed):
    sound, onsets = pataka(rate, leak, seed)
    [train] = performed(sound).repetitions
    assert np.diff(train.onsets).mean() / 100 == pytest.approx(np.diff(onsets).mean(), rel=0.03)


def test_a_syllable_whose_vowel_is_no_louder_than_the_closure_before_it_is_counted():
    rng = np.random.default_rng(0)
    syllables = made_syllables(rng)
    syllables[1] = syllables[1][0], resonated(syllables[1][1], [(250, 300)])
    sound, onsets = repeated(syllables, 6, 24, rng, leak=0.65)
    heard = performed(sound)
    [train] = heard.whole_repetitions()
    assert sum(len(each.peaks) for each in heard.repetitions) < len(train.peaks) == 24
    assert np.diff(train.onsets).mean() / 100 == pytest.approx(np.diff(onsets).mean(), rel=0.03)
    assert 0 < train.dips_db.mean() < 5


def test_weak_closures_do_not_make_an_uneven_rhythm_even():
    rng = np.random.default_rng(0)
    sound, onsets = repeated(made_syllables(rng), 4, 24, rng, leak=0.55, unevenness=0.2)
    intervals = np.diff(onsets)
    found = interval_cv(performed(sound).whole_repetitions())
    assert found == pytest.approx(intervals.std(ddof=1) / intervals.mean(), abs=0.02)


@pytest.mark.parametrize("pace", [90, 160, 240])
def test_every_spoken_syllable_is_counted(pace):
    for text in ("pataka" * 8, "pa ta ka " * 8, "ka " * 24):
        trains = performed(said(text, words_per_minute=pace)).repetitions
        assert [len(train.peaks) for train in trains] == [24]


def test_a_loud_aspiration_is_no_syllable():
    rng = np.random.default_rng(0)
    puff, gap = resonated(rng.normal(size=640), [(900, 400)]), 0.1 * rng.normal(size=480)
    syllable = np.concatenate([np.zeros(960), puff, gap, held_vowel(0.09, rng)])
    assert [len(train.peaks) for train in performed(np.tile(syllable, 20)).repetitions] == [20]


def test_a_vowel_ends_where_the_room_a_cough_or_the_clinician_takes_over():
    rng = np.random.default_rng(0)
    vowel, fan = held_vowel(3, rng), 0.2 * resonated(rng.normal(size=7 * RATE), [(500, 900)])
    for sound in (
        np.pad(vowel, 2 * RATE) + fan,
        np.concatenate([vowel, 2 * cough(rng)]),
        np.concatenate([2 * said(TALK), np.zeros(RATE), vowel, np.zeros(1600), said(TALK, variant="f2")]),
    ):
        assert np.ptp(performed(sound).held_vowel) == pytest.approx(300, abs=10)


def test_a_ring_does_not_shorten_a_vowel_and_a_buzzer_is_not_measured_for_it(tmp_path):
    vowel, time = held_vowel(4.5, np.random.default_rng(0)), np.arange(5 * RATE) / RATE
    ring = 2 * np.sin(2 * np.pi * np.cumsum(np.where(time[:RATE] * 16 % 2 < 1, 1000, 1300)) / RATE)
    buzz = resonated(130 * time % 1 - 0.5, [(700, 300)])
    sounds = {
        "ring": vowel + np.pad(ring, (2 * RATE, RATE * 3 // 2)),
        "buzzer": np.concatenate([buzz, np.zeros(RATE), vowel]),
        "electrolarynx": np.concatenate([said(TALK), np.zeros(RATE), buzz]),
    }
    corpus = ingested(tmp_path, {(name, "a"): sound for name, sound in sounds.items()})
    times = dict(corpus.sql("SELECT recording_id, phonation_time_s FROM vowel_measures").rows())
    assert times == pytest.approx({"ring_a": 4.5, "electrolarynx_a": 5}, abs=0.06)
    assert "a buzzer" in corpus.sql("SELECT problem FROM measured WHERE recording_id = 'buzzer_a'").item()


def test_a_ring_over_a_vowel_gives_its_whole_length_or_the_true_reason(tmp_path):
    vowel = held_vowel(4, np.random.default_rng(0))
    low = at_peak(beep(RATE, 1.5, 440) + beep(RATE, 1.5, 480), vowel, 3)
    sounds = {
        "low": mixed(vowel, low, 2 * RATE),
        "beyond": mixed(np.pad(vowel, (0, RATE)), low, RATE * 13 // 4),
        "most": mixed(vowel[: 2 * RATE], at_peak(tune(RATE, [1000, 1300] * 12, 0.06), vowel, 4), RATE // 4),
    }
    corpus = ingested(tmp_path, {(name, "a"): sound for name, sound in sounds.items()})
    times = dict(corpus.sql("SELECT recording_id, phonation_time_s FROM vowel_measures").rows())
    assert times == pytest.approx({"low_a": 4, "beyond_a": 4}, rel=0.05)
    assert "a ring" in corpus.sql("SELECT problem FROM measured WHERE recording_id = 'most_a'").item()


def test_an_interviewers_turns_are_set_aside_for_as_long_as_the_task_is_free(tmp_path):
    answer, pause = said(TALK, words_per_minute=120), np.zeros(RATE // 2)
    question = said("En wat heeft u daar allemaal gedaan?", variant="f2", words_per_minute=180)
    turns = {
        "alone": [answer, answer],
        "alike": [answer, answer, question],
        "fainter": [question / 4, answer, answer],
        "tiring": [answer, answer / 4],
        "louder": [answer, answer, question * 4],
        "unclear": [answer, said(TALK, variant="f2", words_per_minute=100)],
    }
    sounds = {(name, "talk"): np.hstack([np.r_[turn, pause] for turn in own]) for name, own in turns.items()}
    corpus = ingested(tmp_path, sounds | {("silent", "talk"): np.random.default_rng(0).normal(size=RATE)})
    rows = corpus.sql("FROM free_measures JOIN pitch_measures USING (recording_id) ORDER BY recording_id")
    assert (rows["other_voice_s"] > 0).to_list() == [True, False, True, True, False]
    for name in ("span_s", "pitch_mean_hz"):
        assert rows[name].to_list() == pytest.approx([rows[name][1]] * 5, rel=0.02)
    # The question would add 11. The estimator mishears a few of the speaker's own.
    assert rows["syllables"].to_list() == pytest.approx([44] * 5, abs=6)
    problems = corpus.sql("SELECT problem FROM measured WHERE recording_id = 'unclear_talk'").to_series()
    assert ["two voices" in problem for problem in problems] == [True, True]

    mark = {"recording_id": "unclear_talk", "tier": "set_aside", "start_s": 1, "end_s": 2, "label": "keep"}
    corpus.import_("segments", pl.DataFrame([mark]))
    pitch = corpus.sql("SELECT pitch_mean_hz FROM pitch_measures WHERE recording_id = 'unclear_talk'").item()
    assert pitch == pytest.approx(rows["pitch_mean_hz"][1], rel=0.02)
    corpus.import_("texts", pl.DataFrame({"text_id": ["talk"], "task": ["syllables"]}), replace=True)
    assert corpus.sql("FROM set_aside WHERE source = 'model'").is_empty()


def test_poor_slow_speech_is_never_taken_for_another_task():
    for pace in (80, 170):
        samples = resample(*impaired(*speak_phones(STORY, words_per_minute=pace), Severity(1, 1)))
        assert performed(samples).sounds_like in (None, "reading or free")


def test_breaths_talk_and_what_is_set_aside_change_no_number(tmp_path):
    rng, pause = np.random.default_rng(0), np.zeros(RATE)
    vowel, (syllables, _) = held_vowel(3, rng), pataka()
    rough = np.concatenate([vowel[:RATE], rng.normal(0, 1.5, RATE // 2), vowel[RATE * 3 // 2 :]])
    corpus = ingested(
        tmp_path,
        {
            ("clean", "a"): vowel,
            ("talk", "a"): np.concatenate([said(TALK), pause, vowel]),
            ("marked", "a"): rough,
            ("clean", "pataka"): syllables,
            ("talk", "pataka"): np.concatenate([said(TALK), pause, syllables, pause, syllables]),
        },
    )
    mark = {"recording_id": "marked_a", "tier": "set_aside", "start_s": 1.48, "end_s": 2.02, "label": "cough"}
    corpus.import_("segments", pl.DataFrame([mark]))
    vowels = corpus.sql("FROM vowel_measures")
    assert vowels["phonation_time_s"].to_list() == pytest.approx([3] * 3, abs=0.06)
    assert vowels["hnr_db"].to_list() == pytest.approx([vowels["hnr_db"][0]] * 3, abs=0.7)
    clean, talk = corpus.sql("FROM syllable_measures ORDER BY recording_id").rows(named=True)
    assert (clean["syllables"], talk["syllables"]) == (24, 48)
    assert talk["syllable_rate"] == pytest.approx(clean["syllable_rate"], rel=0.005)


def test_a_vowels_measures_are_praats_of_its_steady_part(clinic):
    row = clinic.sql("FROM vowel_measures WHERE recording_id = 'p1_a'").row(0, named=True)
    assert 0.7 < row["steady_start_s"] < row["steady_end_s"] < 2.3
    whole = parselmouth.Sound(str(clinic.store.root.parent / "p1_a.wav"))
    sound = whole.extract_part(row["steady_start_s"], row["steady_end_s"])
    pulses = call([sound, sound.to_pitch()], "To PointProcess (cc)")
    assert row["pitch_mean_hz"] == pytest.approx(140, abs=0.5)
    assert row["hnr_db"] == pytest.approx(call(sound.to_harmonicity_cc(), "Get mean", 0, 0), abs=0.05)
    assert row["jitter"] == pytest.approx(call(pulses, "Get jitter (local)", 0, 0, 1e-4, 0.02, 1.3), rel=0.02)


def test_weak_closures_and_an_uneven_rhythm_show(clinic):
    rows = clinic.sql("FROM syllable_measures JOIN cohort USING (recording_id) ORDER BY speaker_id")
    assert rows["syllable_rate"].to_list() == pytest.approx([5.5] * 3 + [4] * 3, rel=0.03)
    assert rows["closed_share"].to_list() == [1] * 3 + [0] * 3
    assert rows["closure_depth_db"][3:].to_list() == pytest.approx([-20 * np.log10(0.4)] * 3, abs=1.5)
    rng = np.random.default_rng(0)
    sound, onsets = repeated(made_syllables(rng), 4, 24, rng, unevenness=0.2)
    [train] = performed(sound).repetitions
    assert np.diff(train.onsets).std() / 100 == pytest.approx(np.diff(onsets).std(), rel=0.1)


def test_free_speech_needs_no_text(clinic):
    [row] = clinic.sql("FROM free_measures").rows(named=True)
    assert row["syllables"] == pytest.approx(44, rel=0.15)
    assert row["pause_s"] > 1
    snapshot = clinic.store.snapshot()
    for name in ("speaking_rate", "articulation_rate"):
        score = Resolver(snapshot, "free").number(name, "--score")
        assert (
            score.of(snapshot, clinic.sql("FROM cohort WHERE recording_id = 'c1_talk'")).item() == row[name]
        )


def test_a_recording_that_is_not_its_task_gets_no_number_and_a_message(clinic, cli):
    assert clinic.sql("FROM alignment_quality WHERE recording_id LIKE 'x%'").is_empty()
    root = clinic.store.root
    for command in (
        ["align", root],
        ["query", root, "vowel-plosive", "--count"],
        *(["sql", root, f"FROM {table}_measures"] for table in ("vowel", "syllable", "free")),
    ):
        outcome = cli(*command, "--format", "json")
        assert "`task`" in outcome.err
        assert not any(row.get("recording_id", row.get("speaker_id"))[0] == "x" for row in outcome.rows)


def test_nothing_pools_tasks(clinic):
    readings = clinic.sql("FROM cohort WHERE text_id = 'story' AND speaker_id <> 'x' ORDER BY speaker_id")
    assert clinic.sql("articulation-rate")["recordings"].to_list() == [1] * 6
    assert clinic.count("vowel-plosive")["speech_s"].to_list() == pytest.approx(
        readings["speech_s"].to_list()
    )
    by_task = dict(clinic.count("vowel-plosive", by="task")["task", "speech_s"].rows())
    assert by_task["reading"] == pytest.approx(readings["speech_s"].sum())
    for task, table, text in ((None, "hnr_measures", "story"), ("vowel", "vowel_measures", "a")):
        cohort = clinic.store.read(
            lambda snapshot, task=task: select_scored(
                snapshot, Selection(task=task), Resolver(snapshot, task).number("hnr_db", "--score")
            )
        )
        ids = ", ".join(f"'p{number}_{text}'" for number in (1, 2, 3))
        expected = clinic.sql(f"FROM {table} WHERE recording_id IN ({ids}) ORDER BY ALL")
        assert cohort.score.to_list() == expected["hnr_db"].to_list()
        assert cohort.exclusions["speaker_id", "reason"].rows() == [("x", "it does not sound like its task")]


def test_a_kaldi_folder_holds_one_task(clinic, cli, tmp_path):
    assert "Only the task reading" in cli("export", clinic.store.root, "kaldi", tmp_path / "kaldi").err
    assert len((tmp_path / "kaldi" / "wav.scp").read_text().splitlines()) == len(SPEAKERS)


def test_a_corrected_task_takes_the_old_tasks_numbers_with_it(clinic, cli, tmp_path):
    root = shutil.copytree(clinic.store.root, tmp_path / "study")
    corpus = afdb.open(root)
    for recording, change in (
        ("c1_story", "task=free"),
        ("x_story", "task=vowel"),
        ("x_a", "sounds_like=vowel"),
    ):
        assert cli("correct", root, "--recording", recording, "--set", change).status == 0
    corpus.align()
    for table in ("alignments", "alignment_quality", "segments", "timing_measures"):
        assert corpus.sql(f"FROM {table} WHERE recording_id = 'c1_story'").is_empty()
    assert "c1_story" in corpus.sql("FROM free_measures")["recording_id"]
    assert "x_story" in corpus.sql("FROM vowel_measures")["recording_id"]
    assert corpus.sql("SELECT speech_task FROM cohort WHERE recording_id = 'x_a'").item() == "vowel"


def test_a_session_is_cut_by_a_tier(cli, tmp_path):
    rng = np.random.default_rng(0)
    parts = {
        "Vowel": held_vowel(2, rng),
        "": said("Dank u"),
        "pataka": pataka()[0],
        "vowel": held_vowel(1, rng),
    }
    pieces = [in_room(part, rng) for part in parts.values()]
    edges = np.cumsum([0, *map(len, pieces)]) / RATE
    soundfile.write(tmp_path / "p1_before.wav", np.concatenate(pieces), RATE)
    grid = parselmouth.TextGrid(0, edges[-1], ["tasks"])
    for edge in edges[1:-1]:
        call(grid, "Insert boundary", 1, edge)
    for number, label in enumerate(parts, 1):
        call(grid, "Set interval text", 1, number, label)
    grid.save(str(tmp_path / "p1_before.TextGrid"))
    TEXTS.write_csv(tmp_path / "texts.csv")
    command = ["ingest", tmp_path / "study", tmp_path / "p1_before.wav", "--names", "{speaker_id}_{visit}"]

    assert "Their tiers are tasks" in cli(*command, "--cut", "task").err
    assert "'pataka' at" in cli(*command, "--cut", "tasks").err
    for _ in range(2):
        assert cli(*command, "--cut", "Tasks", "--texts", tmp_path / "texts.csv").status == 0
    corpus = afdb.open(tmp_path / "study")
    assert corpus.sql("SELECT recording_id, speaker_id, visit, task FROM cohort ORDER BY ALL").rows() == [
        ("p1_before_pataka", "p1", "before", "syllables"),
        ("p1_before_vowel", "p1", "before", "vowel"),
        ("p1_before_vowel_2", "p1", "before", "vowel"),
    ]
    times = corpus.sql("SELECT phonation_time_s FROM vowel_measures ORDER BY recording_id").to_series()
    assert times.to_list() == pytest.approx([2, 1], abs=0.06)


def test_real_held_vowels_are_measured_also_when_impaired(shared_data):
    for path in sorted((shared_data / "sustained" / "audio").iterdir()):
        samples = resample(*soundfile.read(path))
        performance = Performance(samples, np.zeros(len(samples) // HOP, bool))
        assert "vowel" in (performance.sounds_like or "vowel")
        assert np.ptp(performance.held_vowel) * HOP > 0.5 * len(samples), path.name
