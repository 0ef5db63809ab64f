import re
from collections import Counter

import numpy as np
import parselmouth
import polars as pl
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from parselmouth.praat import call

from afdb.formats.file_names import file_stems, ids_by_stem
from afdb.formats.tiers.textgrid import textgrid_text

# Vowels are found whatever the weights.
VOWELS = "<+vowel>"


def praat_marks(path):
    """(tier, start, end, label) of everything labelled, as Praat itself reads the file."""
    grid, marks = parselmouth.read(str(path)), []
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        name = call(grid, "Get tier name", tier)
        if call(grid, "Is interval tier", tier):
            count = call(grid, "Get number of intervals", tier)
            asked = ("Get start time of interval", "Get end time of interval", "Get label of interval")
        else:
            count = call(grid, "Get number of points", tier)
            asked = ("Get time of point", "Get time of point", "Get label of point")
        marks += [(name, *(call(grid, each, tier, n) for each in asked)) for n in range(1, count + 1)]
    return [mark for mark in marks if mark[3]]


LABELS = st.sampled_from(['"', 'a "b"', "ʃɑ̃ː", "<script>", "a\nb", "! x", "xmin = 1", "𝑥"])
MARKS = st.builds(
    lambda start, length, label: (start / 7, (start + length) / 7, label), *[st.integers(0, 4)] * 2, LABELS
)


@given(st.lists(MARKS, max_size=8))
def test_praat_reads_back_every_mark_however_they_overlap(tmp_path_factory, marks):
    path = tmp_path_factory.mktemp("grid") / "t.TextGrid"
    path.write_bytes(textgrid_text({'my "tier"': marks, 'my "tier"_2': []}, 1.0).encode())
    assert Counter(mark[1:] for mark in praat_marks(path)) == Counter(marks)


@given(
    st.sets(
        st.text("aAé/\\.:~ \u0301e", min_size=1, max_size=3) | st.sampled_from(["CON", "nul.x", "é" * 200])
    )
)
def test_stems_are_safe_and_lead_back_to_their_ids(ids):
    stems = file_stems(ids)
    assert len({stem.casefold() for stem in stems.values()}) == len(ids)
    assert all(ids_by_stem(ids)[stem] == name for name, stem in stems.items())
    for stem in stems.values():
        assert not set(stem) & set("/\\:") and stem == stem.strip(". ") and len(stem.encode()) < 200
        assert stem not in ("CON", "nul.x")


def test_textgrids_hold_the_tiers_the_matches_and_the_audio(small, cli, tmp_path, sources):
    assert cli("export", small.path, "textgrids", tmp_path / "out", "--pattern", VOWELS).status == 0
    assert len(list((tmp_path / "out").iterdir())) == 8 and not (tmp_path / "x").exists()
    marks = praat_marks(tmp_path / "out" / "007.TextGrid")
    words = small.sql(
        "SELECT tier, start_s, end_s, label FROM tiers WHERE recording_id = '007' AND tier = 'words'"
    )
    matches = small.query(VOWELS, where="recording_id = '007'")
    assert words.height and matches.height
    assert [mark for mark in marks if mark[0] == "words"] == sorted(words.rows())
    assert [mark[1:] for mark in marks if mark[0] == "matches"] == matches[
        "start_s", "end_s", "match_id"
    ].rows()
    assert [mark[1] for mark in marks if mark[0] == "match_points"] == matches["anchor_s"].to_list()
    original, exported = (
        soundfile.read(sources / "audio" / "p1.wav"),
        soundfile.read(tmp_path / "out" / "007.wav"),
    )
    assert np.array_equal(original[0], exported[0]) and original[1] == exported[1]


def test_a_tier_corrected_in_praat_imports_again_and_is_never_overwritten(small, cli, tmp_path):
    export = ("export", small.path, "textgrids", tmp_path / "out", "--tier", "words", "--no-audio")
    assert cli(*export).status == cli(*export).status == 0
    [path] = (tmp_path / "out").glob("_x_y~*.TextGrid")
    grid = parselmouth.read(str(path))
    call(grid, "Set interval text", 1, 2, 'ʃ "de"')
    call(grid, "Insert point tier", 2, "bursts")
    call(grid, "Insert point", 2, 0.512, "t")
    grid.save(str(path))
    corrected = path.read_bytes()

    refused = cli(*export)
    assert refused.status == 1 and "may hold corrections" in refused.err
    assert path.read_bytes() == corrected and len(list(path.parent.iterdir())) == 4

    assert cli("import", small.path, "segments", path).status == 0
    small.align()
    stored = (
        "SELECT tier, start_s, end_s, label FROM tiers WHERE recording_id = '../x/y' AND tier <> 'phones'"
    )
    assert sorted(small.sql(stored).rows()) == sorted(marks := praat_marks(path))
    assert cli(*export, "--tier", "bursts", "--overwrite").status == 0
    assert path.read_bytes() != corrected and praat_marks(path) == marks


def test_each_clip_is_the_stored_audio_round_its_match(small, cli, tmp_path, sources):
    options = ("--pattern", VOWELS, "--context", 0.4, "--where", "speaker_id = '007'")
    assert cli("export", small.path, "clips", tmp_path / "out", *options).status == 0
    clips = pl.read_csv(tmp_path / "out" / "clips.csv", schema_overrides={"match_id": pl.String})
    assert (
        clips["match_id"].to_list() == small.query(VOWELS, where="speaker_id = '007'")["match_id"].to_list()
    )
    whole, rate = soundfile.read(sources / "audio" / "p1.wav")
    for clip in clips[[0, 2, -1]].iter_rows(named=True):
        path, start = tmp_path / "out" / clip["file"], clip["clip_start_s"]
        assert start == pytest.approx(max(clip["start_s"] - 0.4, 0), abs=1e-4)
        assert np.array_equal(
            soundfile.read(path)[0], whole[round(start * rate) : round(clip["clip_end_s"] * rate)]
        )
        marks = praat_marks(path.with_suffix(".TextGrid"))
        [match] = [mark for mark in marks if mark[0] == "matches"]
        assert match[1:3] == pytest.approx((clip["start_s"] - start, clip["end_s"] - start))
        assert {"words", "phones"} <= {mark[0] for mark in marks}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["clips"], "--pattern"),
        (["clips", "--pattern", "<+vowel,-vowel>"], "(?i)nothing matches|never|both"),
        (["clips", "--pattern", VOWELS, "--context", "nan"], "--context"),
        (["textgrids", "--tier", "word"], "Did you mean words"),
        (["textgrids", "--where", "age > 200"], "No recording"),
        (["tables", "--pattern", VOWELS], "does not apply"),
        (["tables", "--table", "speaker"], "Did you mean speakers"),
        (["kaldi", "--scale", "clear"], "No rating"),
    ],
)
def test_bad_options_write_nothing(small_original, cli, tmp_path, options, message):
    outcome = cli("export", small_original.path, options[0], tmp_path / "out", *options[1:])
    assert outcome.status == 1 and re.search(message, outcome.err)
    assert not list(tmp_path.iterdir())


def test_nothing_is_exported_into_a_corpus(small, cli):
    assert "lies in the corpus" in cli("export", small.path, "textgrids", small.path / "audio").err
