"""The table of single sounds, choosing from it, and its summaries."""

import shutil

import numpy as np
import parselmouth
import polars as pl
import pytest
import soundfile
from scipy import signal

import afdb
from afdb.articulation.features import FEATURES
from afdb.cohort.resolver import Resolver
from afdb.cohort.selection import Selection, select_scored
from afdb.errors import AfdbError
from testbed.corpora import spoken_corpus
from testbed.sounds import resonant_vowel

CORNERS = {"i": (300, 2250), "a": (750, 1300), "u": (330, 850)}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("tokens") / "study"
    corpus = spoken_corpus(path, patients=1, controls=1, text="Kees kookt soms samen kaas. Kom, goal!")
    corpus.align()
    return corpus


@pytest.fixture(scope="module")
def measured(original, tmp_path_factory):
    corpus = afdb.open(shutil.copytree(original.path, tmp_path_factory.mktemp("measured") / "study"))
    corpus.tokens()
    return corpus


@pytest.fixture
def corpus(original, tmp_path):
    return afdb.open(shutil.copytree(original.path, tmp_path / "study"))


def kinds(corpus):
    return set(corpus.sql("SELECT DISTINCT kind FROM measured")["kind"])


def tier(recording_id, labels, seconds, name="phones"):
    edges = np.arange(len(labels) + 1) * seconds
    rows = pl.DataFrame({"start_s": edges[:-1], "end_s": edges[1:], "label": labels})
    return rows.with_columns(recording_id=pl.lit(recording_id), tier=pl.lit(name))


def vowels_corpus(tmp_path, vowels, labels, **speaker):
    soundfile.write(tmp_path / "v.wav", np.concatenate(vowels), 22050)
    corpus = afdb.open(tmp_path / "vowels", create=True)
    corpus.ingest(tmp_path / "v.wav")
    corpus.correct("v", speaker)
    corpus.import_("segments", tier("v", labels, 0.3))
    return corpus


def test_every_phone_is_a_row_with_its_word_neighbours_and_mean_scores(measured):
    tokens = measured.sql("FROM tokens")
    assert tokens.equals(measured.tokens())
    assert tokens.height == measured.sql("FROM segments WHERE tier = 'phones'").height
    assert {*measured.sql("FROM phone_measures").columns, *FEATURES, "role", "recording_duration_s"} <= {
        *tokens.columns
    }
    [token] = tokens.filter(recording_id="c1", word="kaas", phone="a").to_dicts()
    assert (token["previous_phone"], token["next_phone"], token["role"]) == ("k", "s", "control")
    mean = measured.sql(
        "SELECT avg(manner_vowel) FROM frames WHERE recording_id = 'c1' AND frame >= 100 * ? - 0.5 "
        "AND frame < 100 * ? - 0.5",
        [token["start_s"], token["end_s"]],
    )
    assert token["manner_vowel"] == pytest.approx(mean.item())


def test_each_sound_has_the_measures_of_its_manner(measured):
    tokens = measured.tokens(where="role = 'control'")
    for column, manner in (("vot_s", "stop"), ("centre_of_gravity_hz", "fric"), ("nasality", "vowel")):
        assert set(tokens.drop_nulls(column)["manner"]) == {manner}
    assert (tokens["heard"] == tokens["phone"]).mean() > 0.4
    [summary] = measured.sql(
        "FROM plosive_summary JOIN fricative_summary USING (speaker_id) WHERE speaker_id = 'c1'"
    ).to_dicts()
    assert (
        summary["vot_k_s"] == measured.tokens("k", next="vowel", where="role = 'control'")["vot_s"].median()
    )
    assert summary["centre_of_gravity_s_hz"] == tokens.filter(phone="s")["centre_of_gravity_hz"].median()
    assert 0 < summary["vot_k_s"] < 0.1 and summary["centre_of_gravity_s_hz"] > 3000
    assert summary["vot_p_s"] is None
    beside = pl.col("previous_phone").is_in(["m", "n"]) | pl.col("next_phone").is_in(["m", "n"])
    oral = measured.sql("SELECT nasality FROM nasality_summary WHERE speaker_id = 'c1'").item()
    assert oral < tokens.filter(beside)["nasality"].mean()


def test_the_command_chooses_by_phone_word_neighbours_and_sql(measured, cli, tmp_path):
    def words(*options):
        rows = cli("tokens", measured.path, "--format", "json", "--where", "role = 'control'", *options).rows
        return [row["word"].lower() for row in rows]

    assert words("--phone", "k", "--next", "vowel") == ["kees", "kookt", "kaas", "kom"]
    assert words("--phone", "k", "--next", "plosive") == ["kookt"]
    assert words("--phone", "s", "--word", "SOMS,kaas", "--previous", "m", "--previous", "a:") == [
        "soms",
        "kaas",
    ]
    assert words("--phone", "k", "--previous", "pause")[0] == "kees"
    assert measured.tokens("fricative", where="duration_s > 0.1")["duration_s"].min() > 0.1
    printed = cli("tokens", measured.path, "--phone", "k", "--word", "kom", "--clips", tmp_path / "clips")
    assert "vot_s" in printed.out and "f1_hz" not in printed.out
    assert len(list((tmp_path / "clips").glob("*.wav"))) == 2


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"phone": "K"}, "Did you mean k"),
        ({"word": "kaaas"}, "Did you mean kaas"),
        ({"word": "o'clock"}, "have no o'clock"),
        ({"columns": "vot"}, "Did you mean vot_s"),
        ({"task": "vowel"}, "No recording is of the task vowel"),
        ({"where": "role = 'nobody'"}, "meets --where"),
    ],
)
def test_a_choice_of_nothing_says_why(measured, choice, message):
    with pytest.raises(AfdbError, match=message):
        measured.tokens(**choice)


def test_a_users_tier_keeps_neighbours_apart_and_g_finds_the_ipa_letter(corpus):
    corpus.import_("segments", tier("p1", ["S", "S", "G", "AA1"], 0.1, "P1 - phones"))
    corpus.import_("speakers", pl.DataFrame({"speaker_id": ["p1"], "word": ["mine"]}), replace=True)
    choice = {"where": "speaker_id = 'p1'", "columns": "label,speaker_word"}
    assert corpus.tokens("s", **choice).height == 2
    assert corpus.tokens("g,x", **choice)["label", "speaker_word"].rows() == [("G", "mine")]


def test_only_what_is_read_is_measured_and_only_once(corpus):
    corpus.tokens("k", columns="vot_s", where="role = 'patient'")
    assert corpus.sql("SELECT kind, recording_id FROM measured ORDER BY 1").rows() == [
        ("labels", "p1"),
        ("plosives", "p1"),
    ]
    corpus.sql("vowel-space")
    assert kinds(corpus) == {"labels", "plosives", "pitch", "mid_formants"}
    before = corpus.store.snapshot().number
    corpus.tokens("vowel", columns="f2_hz")
    assert corpus.store.snapshot().number == before


def test_an_outcome_measures_only_its_own_kind(corpus):
    def read(snapshot):
        rows = snapshot.sql("FROM cohort ORDER BY speaker_id")
        return [
            Resolver(snapshot).number(name, "--score").of(snapshot, rows) for name in ("vot_k_s", "cpps_db")
        ]

    vot, cpps = corpus.store.read(read)
    assert kinds(corpus) == {"labels", "plosives", "cpps"}
    assert 0 < vot[0] < 0.1 and cpps.min() > 3


def test_a_summary_pools_only_the_recordings_that_a_filter_leaves(tmp_path):
    corpus = afdb.open(tmp_path / "study", create=True)
    for name, f2 in (("p_good", 2250), ("p_bad", 1900)):
        vowel = resonant_vowel([300, f2, 3000, 3700, 4500], 120)
        soundfile.write(tmp_path / f"{name}.wav", np.tile(vowel, 3), 22050)
        corpus.ingest(tmp_path / f"{name}.wav", names="{speaker_id}_*")
        corpus.import_("segments", tier(name, ["i"] * 3, 0.3))

    def exported(where):
        corpus.export_outcomes(tmp_path / "out", where=where, overwrite=True)
        return pl.read_csv(tmp_path / "out/outcomes.csv")["f2_i_hz"].item()

    def scored(snapshot):
        score = Resolver(snapshot).number("f2_i_hz", "--score")
        return select_scored(snapshot, Selection(where="recording_id = 'p_good'"), score).scores[0]

    assert corpus.store.read(scored) == pytest.approx(2250, rel=0.03)
    assert exported("recording_id = 'p_bad'") == pytest.approx(1900, rel=0.03)


def test_a_whisper_has_no_pitch_though_praat_finds_one(tmp_path):
    noise = np.random.default_rng(0).normal(size=3 * 22050)
    whisper = signal.lfilter(*signal.iirpeak(450, 3.3, fs=22050), noise) / 4
    assert parselmouth.Sound(whisper, 22050).to_pitch().count_voiced_frames() > 0
    corpus = vowels_corpus(tmp_path, [whisper], ["a"], sex="m")
    query = "SELECT pitch_mean_hz, jitter FROM pitch_measures JOIN perturbation_measures USING (recording_id)"
    assert corpus.sql(query).rows() == [(None, None)]


def test_what_is_set_aside_is_in_no_measure(tmp_path):
    low, high = (resonant_vowel([500, 1500, 2500, 3500, 4500], pitch) for pitch in (120, 200))
    corpus = vowels_corpus(tmp_path, [low, high, low], ["a", "a", "a"], sex="m")
    assert corpus.sql("SELECT pitch_mean_hz FROM pitch_measures").item() > 140
    corpus.import_("segments", tier("v", ["", "clinician", ""], 0.3, "set_aside"))
    assert corpus.sql("SELECT pitch_mean_hz FROM pitch_measures").item() == pytest.approx(120, rel=0.02)
    tokens = corpus.tokens(columns="pitch_hz")
    assert tokens["start_s", "pitch_hz"].to_numpy() == pytest.approx(
        np.array([[0, 120], [0.6, 120]]), rel=0.02
    )


def test_the_vowel_space_needs_three_tokens_a_corner_and_ignores_a_wild_one(tmp_path):
    spoken = [CORNERS[vowel] for vowel in "iau" * 3] + [(330, 2000)]
    vowels = [resonant_vowel([*pair, 2900, 3600, 4500]) for pair in spoken]
    corpus = vowels_corpus(tmp_path, vowels, list("iau" * 3 + "u"), sex="m")
    [space] = corpus.sql("vowel-space").to_dicts()
    area = abs(np.linalg.det([[*pair, 1] for pair in CORNERS.values()])) / 2
    assert (space["area_hz2"], space["u_n"], space["why"]) == (pytest.approx(area, rel=0.1), 3, None)
    corpus.import_("segments", tier("v", list("iauiauieu"), 0.3))
    [space] = corpus.sql("vowel-space").to_dicts()
    assert (space["area_hz2"], space["a_f1"], space["why"]) == (None, None, "Too few usable tokens of /a/")


def test_the_formant_ceiling_suits_a_child_and_can_be_set(tmp_path, cli):
    corpus = vowels_corpus(tmp_path, [resonant_vowel([750, 2250, 3750, 5250, 6750], 250)], ["ə"], age=6)
    assert corpus.tokens(columns="f1_hz,f2_hz,f3_hz").row(0)[3:] == pytest.approx((750, 2250, 3750), rel=0.05)
    options = "--kinds", "formants", "--formant-ceiling", "6000", "--where", "age < 12"
    assert "speaker_id" not in cli("measure", corpus.path, *options).err
    assert corpus.sql("SELECT formant_ceiling_hz FROM formant_measures").item() == 6000
    assert "from 3000" in cli("measure", corpus.path, "--formant-ceiling", "6").err
    corpus.correct("v", {"formant_ceiling_hz": 6})
    assert "formant_ceiling_hz must be" in corpus.measure("formants")["why"].item()


def test_telephone_sound_has_no_spectral_moments(tmp_path):
    soundfile.write(tmp_path / "t.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 8000)
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.ingest(tmp_path / "t.wav")
    corpus.import_("segments", tier("t", ["s"], 0.3))
    assert corpus.tokens("s", brief=True)["centre_of_gravity_hz"].to_list() == [None]
