"""Generated patterns on generated frames, whose runs end at and cross the edges of blocks and recordings."""

import itertools
import operator
import random
import re

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from afdb.articulation.features import COLUMN
from afdb.patterns import counting
from tests.patterns.corpora import corpus_of, in_frames
from tests.patterns.plain_matcher import chains, plain_matches

NAMES = {"vowel": "manner_vowel", "plosive": "manner_stop", "velar": "place_velar", "static": "static_static"}
COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
LENGTHS = [1, 2, 3, 4, 5, 59, 60, 61, 62, 63, 64, 65, 119, 120, 121, 128, 180, 400, 900, 1500]


@pytest.fixture(scope="module")
def material():
    rng = np.random.default_rng(0)
    scores, labels, segments = {}, {}, []
    for number, length in enumerate(LENGTHS):
        name = f"r{number * 7 % len(LENGTHS):02}"
        stretches = rng.choice(
            [1, 2, 3, 4, 7, 60, 150], (28, length), p=[0.3, 0.2, 0.2, 0.14, 0.14, 0.01, 0.01]
        )
        levels = rng.choice([0, 76, 77, 127, 128, 129, 192, 256], (28, length)) / 256
        scores[name] = np.stack(
            [np.repeat(*pair)[:length] for pair in zip(levels, stretches, strict=True)], 1
        )
        edges = np.cumsum(rng.choice([0, 0.004, 0.017, 0.03, 0.08, 0.7], length)) - 0.0203
        centres = (np.arange(length) + 0.5) / 100
        labels[name] = [None] * length
        for start, end in itertools.pairwise(edges[edges < length / 100 + 1].tolist()):
            if label := rng.choice(["p", "t", "a", "aa", ""]).item():
                segments.append((name, "phones", start, end, label, "model"))
                for frame in np.flatnonzero((centres >= start) & (centres < end)):
                    labels[name][frame] = label
    return dict(sorted(scores.items())), labels, segments


@pytest.fixture(scope="module")
def corpora(material, tmp_path_factory):
    scores, _, segments = material
    return [
        corpus_of(tmp_path_factory.mktemp("c"), scores, segments=segments, indexed=indexed, scattered=True)
        for indexed in (True, True, False)
    ]


def some_test(rng):
    """Its text, and its truth for a frame's scores and label."""
    name = rng.choice(list(NAMES))
    column, kind = COLUMN[NAMES[name]], rng.random()
    if kind < 0.7:
        wanted = rng.random() < 0.5
        return "-+"[wanted] + name, lambda row, _: (row[column] >= 0.5) == wanted
    if kind < 0.85:
        sign, threshold = rng.choice(list(COMPARISONS)), rng.choice([0.3, 0.5, 0.75])
        return f"{name}{sign}{threshold}", lambda row, _: COMPARISONS[sign](row[column], threshold)
    return rng.choice(
        [
            ('phone="a"', lambda _, label: label == "a"),
            ('phone!="a"', lambda _, label: label not in (None, "a")),
            ('phone~"^[pt]"', lambda _, label: bool(re.search("^[pt]", label or ""))),
        ]
    )


def some_step(rng):
    texts, truths = zip(*(some_test(rng) for _ in range(rng.choice([1, 1, 2]))), strict=True)
    bounds = rng.choice([None] * 8 + [(3, 12), (2, 4), (5, None)])
    if bounds:
        texts += (f"{bounds[0] * 10}..{bounds[1] * 10 if bounds[1] else ''}ms",)
    shortest, longest = bounds or (0, None)
    return f"<{','.join(texts)}>", (truths, shortest, longest or np.inf)


def some_pattern(rng):
    """Its text, and its branches."""
    length = rng.choice([1, 2, 2, 2, 3, 3, 4])
    choices = [[some_step(rng) for _ in range(rng.choice([1, 1, 1, 1, 2]))] for _ in range(length)]
    gaps = [rng.choice([None] * 6 + [(0, 8), (0, 0), (1, 1), (3, 90)]) for _ in range(length - 1)]
    marked = rng.choice([None, None, rng.randrange(length)])
    text = ""
    for index, steps in enumerate(choices):
        if index:
            text += "-{}0..{}0ms-".format(*gaps[index - 1]) if gaps[index - 1] else "-"
        text += "@" * (index == marked) + ("({})" if len(steps) > 1 else "{}").format(
            "|".join(s for s, _ in steps)
        )
    anchor = min(1, length - 1) if marked is None else marked
    return text, [([step for _, step in steps], gaps, anchor) for steps in itertools.product(*choices)]


def on_recording(branches, scores, labels):
    rows = scores.tolist()

    def bound(truth):
        return lambda frame: truth(rows[frame], labels[frame])

    return [
        ([([bound(truth) for truth in truths], *bounds) for truths, *bounds in steps], gaps, anchor)
        for steps, gaps, anchor in branches
    ]


@pytest.mark.parametrize("seed", range(60))
def test_matches_and_counts(seed, material, corpora):
    scores, labels, _ = material
    text, branches = some_pattern(random.Random(seed))
    expected = [
        (name, *match)
        for name in scores
        for match in plain_matches(on_recording(branches, scores[name], labels[name]), len(scores[name]))
    ]
    corpus = corpora[seed % 3]
    found = corpus.query(text)
    assert sorted(in_frames(found)) == expected, text
    assert found.equals(found.sort("recording_id", "anchor_s", maintain_order=True))
    assert not found["recording_id", "match_id"].is_duplicated().any()
    counted = dict(corpus.count(text, by="recording_id")["recording_id", "matches"].rows())
    assert counted == {name: sum(match[0] == name for match in expected) for name in scores}, text


@pytest.mark.parametrize(
    "pattern", ["<-velar>", "<+vowel>-<+plosive>", "(<+velar>|<-vowel>-<+vowel,-static>)"]
)
def test_counting_in_memory_equals_the_sql(pattern, material, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "_CACHED_ROWS", 7)
    scores, _, segments = material
    marks = [(name, "set_aside", start, end, "talk", "user") for name, _, start, end, *_ in segments[::9]]
    corpus = corpus_of(tmp_path, scores, segments=marks, scattered=True)
    for options in ({}, {"by": "role, sex"}):
        explained = corpus.explain(pattern, count=True, **options)
        assert_frame_equal(corpus.count(pattern, **options), corpus.sql(explained))


def test_measures(material, corpora):
    scores = material[0]
    found = corpora[0].query("<+vowel>-<plosive>0.3>-0..80ms-<-velar>", measures=True)
    expected = []
    for rows in scores.values():
        tracks = rows[:, [COLUMN[NAMES[feature]] for feature in ("vowel", "plosive", "velar")]].T
        holds = [tracks[0] >= 0.5, tracks[1] > 0.3, tracks[2] < 0.5]
        for chain in chains([([each.__getitem__], 0, np.inf) for each in holds], [None, (0, 8)], len(rows)):
            runs = [track[start:end] for track, (start, end) in zip(tracks, chain, strict=True)]
            expected.append([value for run in runs for value in (run.mean(), run.max(), len(run) / 100)])
    assert len(expected) > 50
    np.testing.assert_allclose(found.select("^step._(mean|peak|duration_s)$").to_numpy(), expected)
    assert found.select("^step._feature$").unique().rows() == [("manner_vowel", "manner_stop", "place_velar")]
