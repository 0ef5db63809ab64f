import itertools
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afdb.alignment.text import viterbi
from afdb.alignment.text.evidence import Verdict, weigh_text
from afdb.alignment.text.timing import align_text
from afdb.alignment.text.viterbi import Chain, Omissions, best_path
from afdb.articulation.phones import MODEL_PHONES
from afdb.articulation.pronunciation import Word, pronounce
from afdb.formats.tiers.textgrid import read_textgrid


def made_up_words(count, seed=0):
    random = np.random.default_rng(seed)
    choices = (list("ptkmnslfrj"), list("aeiou")) * 2
    return [
        Word(f"w{at}", tuple(str(random.choice(own)) for own in choices), at // 10) for at in range(count)
    ]


def posteriors(phones):
    """Each phone lasts 80 ms."""
    certain = np.eye(len(MODEL_PHONES), dtype=np.float32)[[MODEL_PHONES.index(phone) for phone in phones]]
    return np.log(0.9 * certain + 0.1 / len(MODEL_PHONES)).repeat(8, axis=0)


def spoken(words):
    return [phone for word in words for phone in word.phones]


WORDS = made_up_words(40)
TALK = spoken(made_up_words(8, seed=1))


def test_times_of_a_clean_reading():
    found = align_text(
        posteriors(["", *spoken(WORDS[:2]), "", "", *spoken(WORDS[2:3])]), MODEL_PHONES, WORDS[:3]
    )
    assert [word[:4] for word in found.words] == [
        (0.08, 0.4, "w0", 0),
        (0.4, 0.72, "w1", 1),
        (0.88, 1.2, "w2", 2),
    ]
    assert [phone.label for phone in found.phones] == spoken(WORDS[:3])
    assert found.fit == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("said", "read", "first_s"),
    [
        ([*spoken(WORDS[:12]), ""], range(12), 0),
        ([*spoken(WORDS[:12]), "", *TALK], range(12), 0),
        (spoken(WORDS[:10] + WORDS[25:]), [*range(10), *range(25, 40)], 0),
        (spoken(WORDS[20:]), range(20, 40), 0),
        ([*TALK, "", *spoken(WORDS)], range(40), 2.64),
        (spoken(WORDS[:15] + WORDS[10:]), range(40), 0),
    ],
    ids=["stops", "stops and talks", "skips", "starts late", "talks first", "repeats"],
)
def test_readers_who_stray(said, read, first_s):
    found = align_text(posteriors(said), MODEL_PHONES, WORDS)
    assert [word.position for word in found.words] == list(read)
    assert found.words[0].start_s == first_s


@pytest.mark.parametrize(
    "read",
    [[*range(60), *range(1400, 1460)], range(1200, 1260), [*range(40), *range(700, 760), *range(1450, 1500)]],
    ids=["skips pages", "starts pages late", "skips twice"],
)
def test_a_reader_is_followed_over_any_number_of_skipped_words(read):
    words = made_up_words(1500)
    found = align_text(posteriors(spoken([words[at] for at in read])), MODEL_PHONES, words)
    assert [word.position for word in found.words] == list(read)


def test_badly_pronounced_words_are_aligned_and_fit_worse():
    weakened = dict(zip("ptksfei", "vðɣhhəə", strict=True))
    said = spoken(WORDS[:10]) + [weakened.get(p, p) for p in spoken(WORDS[10:30])] + spoken(WORDS[30:])
    found = align_text(posteriors(said), MODEL_PHONES, WORDS)
    assert [word.start_s for word in found.words] == pytest.approx(0.32 * np.arange(40), abs=0.09)
    assert np.mean([word.fit for word in found.words[10:30]]) < 0.6 < found.words[0].fit


@pytest.mark.parametrize(("said", "words"), [([""] * 20, WORDS), ([], WORDS), (TALK, [])])
def test_nothing_to_find(said, words):
    found = align_text(posteriors(said), MODEL_PHONES, words)
    assert (found.words, found.phones, found.fit) == ([], [], 0)


def test_a_moving_band_finds_the_same_path(monkeypatch):
    words = made_up_words(200)
    heard = posteriors(spoken(words[:90] + words[100:]))
    whole = align_text(heard, MODEL_PHONES, words)
    sizes = {"_STATES_BEHIND": 200, "_STATES_AHEAD": 600, "_WORDS_FROM_GUIDE": 3, "_CHUNK_FRAMES": 125}
    for name, size in sizes.items():
        monkeypatch.setattr(viterbi, name, size)
    assert align_text(heard, MODEL_PHONES, words) == whole
    assert len(whole.words) == 190


@given(st.integers(0, 10_000), st.integers(1, 7))
def test_the_path_is_the_best_of_all(seed, frames):
    scores = np.random.default_rng(seed).normal(size=(frames, 5))
    chains = [Chain(0, 1, [0, 1]), Chain(0, 1, [2]), Chain(1, 1, [3]), Chain(1, 2, [4])]
    totals = [
        scores[range(frames), np.repeat(row, np.diff([0, *cuts, frames]))].sum()
        for row in ([0, 1, 4], [0, 1, 3, 4], [2, 4], [2, 3, 4])
        for cuts in itertools.combinations(range(1, frames), len(row) - 1)
    ]
    path = best_path(scores, chains, Omissions())
    if not totals:
        assert path is None
    else:
        columns = [chains[chain].columns[place] for chain, place in zip(*path, strict=True)]
        assert scores[range(frames), columns].sum() == pytest.approx(max(totals), abs=1e-5)


@given(st.integers(0, 10_000), st.integers(1, 6))
def test_skips_and_early_stops_are_the_best_of_all_across_chunks(seed, frames):
    scores = 3 * np.random.default_rng(seed).normal(size=(frames, 4))

    def total(words):
        gaps = np.diff([-1, *words]) - 1
        omitted = np.sum(1.0 + 0.5 * gaps[gaps > 0]) + 2.0 * (words[-1] < 3)
        return scores[range(frames), words].sum() - omitted

    with patch.object(viterbi, "_CHUNK_FRAMES", 2):
        found, _ = best_path(scores, [Chain(at, at + 1, [at]) for at in range(4)], Omissions(1.0, 0.5, 2.0))
    best = max(map(total, itertools.combinations_with_replacement(range(4), frames)))
    assert total(found) == pytest.approx(best, abs=1e-4)


def test_real_word_onsets(estimator, english):
    errors = []
    for recording in english.recordings:
        grid = read_textgrid(recording.audio.with_suffix(".TextGrid"))
        words = [word for word in grid if word.tier == "words" and word.label]
        text = pronounce(" ".join(word.label for word in words), "en")
        found = align_text(estimator.outputs(*recording.read())[1], estimator.phones, text)
        errors += [word.start_s - words[word.position].start_s for word in found.words]
        assert len(found.words) >= len(words) - 1
    assert np.mean(np.abs(errors) <= 0.0501) > 0.9


def test_a_sole_reader_of_a_sentence_is_told_from_one_who_says_another():
    def is_wrong(words, said):
        heard = posteriors(said)
        found = align_text(heard, MODEL_PHONES, words)
        evidence = weigh_text(heard, MODEL_PHONES, words, found, np.zeros(len(heard), bool))
        return Verdict(len(spoken(words)), [evidence]).is_wrong

    sentences = [made_up_words(5, seed) for seed in range(41)]
    lost = dict(zip("ptksflrei", "vðɣhhwwəə", strict=True))
    assert not any(is_wrong(words, [lost.get(p, p) for p in spoken(words)]) for words in sentences)
    assert not any(is_wrong(words, spoken(words[:3])) for words in sentences)
    assert (
        np.mean([is_wrong(words, spoken(other[:4])) for words, other in itertools.pairwise(sentences)]) >= 0.8
    )
