import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from afdb.articulation.estimator import estimator_file, load_estimator
from afdb.articulation.evaluation import Evaluation, transition_anchors
from afdb.articulation.features import COLUMN, GROUPS
from afdb.articulation.labelled import read_labelled
from afdb.articulation.phones import phone_features, phone_table


def write_labelled(path, labels, tier="phones", seconds=0.2):
    """A recording in which `a` is a buzz, `s` a hiss and anything else silence, with its TextGrid."""
    time = np.arange(int(16000 * seconds)) / 16000
    hiss = np.diff(np.random.default_rng(0).normal(0, 0.03, len(time) + 1))
    sounds = {"a": 0.3 * (time * 125 % 1 - 0.5), "s": hiss}
    soundfile.write(path, np.concatenate([sounds.get(label, 0 * time) for label in labels]), 16000)
    end = len(labels) * seconds
    intervals = "".join(f'{at * seconds} {(at + 1) * seconds} "{label}"\n' for at, label in enumerate(labels))
    path.with_suffix(".TextGrid").write_text(
        f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0 {end} <exists> 1\n'
        f'"IntervalTier" "{tier}" 0 {end} {len(labels)}\n{intervals}',
        encoding="utf-8",
    )


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "labelled"
    (folder / "second visit").mkdir(parents=True)
    write_labelled(folder / "one.wav", ["", "a", "s", "a", "", "s"])
    write_labelled(
        folder / "second visit" / "two.v2.FLAC", ["s", "a", "", "a", "s", ""], tier="Anna - Phones"
    )
    return folder


def measures(outcome):
    return {row["measure"]: row["value"] for row in outcome.rows}


@pytest.mark.parametrize("model", ["default", "paper"])
def test_a_new_model_learns_its_labels(cli, folder, tmp_path, model):
    out = tmp_path / "own.safetensors"
    assert cli("train", folder, "--out", out, "--model", model, "--steps", 8).status == 0
    found = measures(cli("evaluate", folder, "--model", out, "--format", "json"))
    assert list(found)[:6] == list(GROUPS)
    assert found["manner_interior"] > 90
    assert found["vowel_plosive_recall"] is None


def test_fine_tuning_stays_near_its_start_and_repeats_with_its_seed(cli, folder, tmp_path):
    tuned = []
    for name in ("first", "second"):
        arguments = ("--out", tmp_path / name, "--model", "paper", "--fine-tune", "--steps", 2)
        assert cli("train", folder, *arguments).status == 0
        tuned.append(load_estimator(tmp_path / name))
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    audio = soundfile.read(folder / "one.wav")
    assert 0 < np.abs(tuned[0].scores(*audio) - load_estimator("paper").scores(*audio)).mean() < 0.03


def test_counts_agree_with_a_worked_example(tmp_path):
    write_labelled(tmp_path / "x.wav", ["a", "k", "ã", "t", "a", "p", "spn", ""], seconds=0.1)
    speech = read_labelled([tmp_path], phone_table())
    # The k begins 30 ms late, the t 40 ms late, and the p is heard as f.
    heard = [("a", 13), ("k", 7), ("a", 14), ("t", 6), ("a", 10), ("f", 10), ("m", 10), ("", 10)]
    evaluation = Evaluation(speech)
    evaluation.add(speech.recordings[0], np.array([phone_features(p) for p, n in heard for _ in range(n)]))
    found = dict(evaluation.summary().iter_rows())
    assert found["manner"] == pytest.approx(100 * 53 / 70)
    assert found["manner_speech"] == pytest.approx(100 * 43 / 60)
    assert found["manner_interior"] == pytest.approx(100 * 37 / 46)
    assert found["vowel_plosive_precision"] == 50
    assert found["vowel_plosive_recall"] == pytest.approx(100 / 3)
    assert found["vowel_velar_precision"] == found["vowel_velar_recall"] == 100
    stops = evaluation.confusions().filter(group="manner", labelled="stop")
    assert dict(stops.select("estimated", "frames").iter_rows()) == dict.fromkeys(GROUPS["manner"], 0) | {
        "vowel": 7,
        "stop": 13,
        "fric": 10,
    }


@given(st.text("VVSSB.", max_size=60))
def test_anchors_follow_the_definition_of_a_match(frames):
    scores = np.zeros((len(frames), 28))
    scores[:, COLUMN["manner_vowel"]] = [frame in "VB" for frame in frames]
    scores[:, COLUMN["manner_stop"]] = [frame in "SB" for frame in frames]
    padded = f"...{frames}"
    expected = [
        t
        for t in range(len(frames))
        if frames[t : t + 2] == "SS" and padded[t + 2] != "S" and "VV" in padded[t : t + 3]
    ]
    assert transition_anchors(scores, "manner_stop").tolist() == expected


def test_a_lab_can_bring_its_own_phone_table(cli, folder, tmp_path):
    table = tmp_path / "table.csv"
    header = f"ipa,{','.join(GROUPS)}\n"
    table.write_text(header + "a,nasal,labial,voiced,nil,nil,static\ns,fric,alveol,unvoiced,nil,nil,static\n")
    rows = cli("evaluate", folder, "--phone-table", table, "--confusions", "--format", "json").rows
    assert {row["labelled"] for row in rows if row["group"] == "manner" and row["frames"]} == {
        "null",
        "nasal",
        "fric",
    }
    table.write_text(header + "a,nasel,labial,voiced,nil,nil,static\n")
    phone_table.cache_clear()
    assert "row 2: 'nasel' is not a value of manner" in cli("evaluate", folder, "--phone-table", table).err


def test_bad_input_is_named_and_nothing_is_overwritten(cli, folder, tmp_path):
    kept = tmp_path / "kept"
    kept.write_text("not weights")
    (tmp_path / "empty").mkdir()
    (tmp_path / "words").mkdir()
    write_labelled(tmp_path / "words" / "x.wav", ["De", "Kater", "42"], tier="words")
    (tmp_path / "short").mkdir()
    write_labelled(tmp_path / "short" / "x.wav", ["a"] * 9)
    soundfile.write(tmp_path / "short" / "x.wav", np.full(800, 0.1), 16000)
    cases = [
        (["train", folder, "--out", kept], "--overwrite"),
        (["train", folder, "--out", tmp_path / "absent" / "x"], "a folder that exists"),
        (["train", folder, "--out", estimator_file("paper")], "comes with afdb"),
        (["evaluate", folder, "--model", kept], "not a model"),
        (["evaluate", folder, "--model", "papers"], "Did you mean paper?"),
        (["evaluate", folder, "--tier", "syllables"], "interval tiers are: phones"),
        (["evaluate", folder, "--device", "abacus"], "'abacus' is not available"),
        (["evaluate", tmp_path / "empty"], "no audio file with a TextGrid"),
        (["evaluate", tmp_path / "words"], "most labels are not"),
        (["evaluate", tmp_path / "short"], "its phones go on to 1.80 s"),
    ]
    if not torch.cuda.is_available():
        cases.append((["evaluate", folder, "--device", "cuda"], "'cuda' is not available"))
    for arguments, message in cases:
        outcome = cli(*arguments)
        assert outcome.status != 0 and message in outcome.err, outcome.err
    assert kept.read_text() == "not weights"
