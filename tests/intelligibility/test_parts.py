"""The networks, clustering, neighbours and intervals, on arrays."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier

from afdb.analyses.intelligibility import uncertainty
from afdb.analyses.intelligibility.best.model import _ridge
from afdb.analyses.intelligibility.folds import Folds, deal_folds, unweighted_recall
from afdb.analyses.intelligibility.systems import joint
from afdb.analyses.intelligibility.systems.neighbours import Points, forward_selection, poor_share
from afdb.analyses.intelligibility.systems.networks import Fusion
from afdb.measures.clips.voices import moments

VOTERS = ["mlpp", "prosody", "voice"]
PATTERNS = np.array(list(product([False, True], repeat=3)))


def votes_of(accuracies, count=2000, seed=0):
    random = np.random.default_rng(seed)
    poor = random.random(count) < 0.3
    return poor[:, None] ^ (random.random((count, len(accuracies))) > accuracies), poor


def test_naive_bayes_equals_scikit_learns():
    votes, poor = votes_of([0.9, 0.7, 0.6])
    expected = BernoulliNB(alpha=0.5, fit_prior=False).fit(votes, poor).predict_proba(PATTERNS)[:, 1]
    assert Fusion("naive_bayes", VOTERS, votes, poor).scores(PATTERNS) == pytest.approx(expected, abs=1e-6)


def test_noisy_majority_recovers_its_channels():
    random = np.random.default_rng(0)
    votes, flips = random.random((20000, 3)) < 0.5, [0.05, 0.15, 0.3]
    poor = (votes ^ (random.random(votes.shape) < flips)).sum(axis=1) >= 2
    tables = Fusion("noisy_majority", VOTERS, votes, poor).tables(("poor", "good"))
    chance = {(node, given): value for node, given, _, value in tables.rows()}
    for voter, flip in zip(VOTERS, flips, strict=True):
        assert chance[f"{voter} heard", f"{voter} = poor"] - chance[
            f"{voter} heard", f"{voter} = good"
        ] == pytest.approx(1 - 2 * flip, abs=0.05)
    assert sorted(value for (node, _), value in chance.items() if node == "label") == [0] * 4 + [1] * 4


def test_the_learnt_network_finds_a_copied_and_a_useless_voter():
    votes, poor = votes_of([0.8, 0.5, 0.5])
    votes[:, 1] = votes[:, 0] ^ (np.random.default_rng(1).random(len(poor)) < 0.05)
    assert Fusion("learnt_network", VOTERS, votes, poor).edges().rows() == [
        ("label", "mlpp"),
        ("mlpp", "prosody"),
    ]


def test_the_learnt_network_is_the_same_under_another_hash_seed():
    script = """import numpy as np
from afdb.analyses.intelligibility.systems.networks import Fusion
random = np.random.default_rng(0)
chain = np.logical_xor.accumulate(random.random((300, 4)) < [0.5, 0.2, 0.2, 0.2], axis=1)
fusion = Fusion("learnt_network", ["a", "b", "c"], chain[:, [0, 2, 3]], chain[:, 1])
answer = repr((fusion.edges().rows(), fusion.tables(("x", "y")).rows()))"""
    here = {}
    exec(script, here)
    environment = {**os.environ, "PYTHONHASHSEED": "12345"}
    there = subprocess.check_output(
        [sys.executable, "-c", script + "\nprint(answer)"], env=environment, text=True
    )
    assert there.strip() == here["answer"]


def test_clustering_finds_the_voices():
    random = np.random.default_rng(0)
    voices = np.repeat(np.arange(6), 5)
    means, spreads = random.normal(size=(6, 12)) / 2, random.uniform(0.5, 2, (6, 12))
    clips = np.array([moments(random.normal(means[voice], spreads[voice], (150, 12))) for voice in voices])
    found = joint.clusterings(clips, seed=0)[5]
    assert len(set(found)) == len(set(zip(found, voices, strict=True))) == 6
    misplaced = np.where(np.arange(30) == 0, 3, voices)
    assert (joint.refine(clips, misplaced) == voices).all()


def test_the_first_merge_has_the_least_likelihood_ratio():
    random = np.random.default_rng(1)
    frames = [random.normal(random.normal(size=3), 1, (random.integers(30, 90), 3)) for _ in range(7)]

    def likelihood(own):
        return stats.multivariate_normal(own.mean(axis=0), np.cov(own.T, bias=True)).logpdf(own).sum()

    ratios = {
        (i, j): likelihood(frames[i]) + likelihood(frames[j]) - likelihood(np.r_[frames[i], frames[j]])
        for i in range(7)
        for j in range(i + 1, 7)
    }
    assert joint.agglomerate(np.array([moments(own) for own in frames]))[0] == min(ratios, key=ratios.get)


def test_neighbours_vote_as_scikit_learns_and_never_within_a_speaker():
    random = np.random.default_rng(0)
    known, asked, poor = random.normal(size=(80, 3)), random.normal(size=(20, 3)), np.arange(80) % 2 == 0
    expected = KNeighborsClassifier(10).fit(known, poor).predict_proba(asked)[:, 1]
    own = Points(np.r_[known, asked, asked], np.r_[np.arange(80), [99] * 40])
    shares = poor_share(own, np.r_[poor, [True] * 20, [False] * 20], Points(asked, np.full(20, 99)))
    assert shares == pytest.approx(expected)


def test_selection_finds_the_feature_that_matters():
    random = np.random.default_rng(0)
    values, poor = random.normal(size=(200, 60)).astype(np.float32), np.arange(200) % 4 == 0
    values[poor, 41] += 2.5
    points = Points(values, np.arange(200))
    assert forward_selection(points, poor, values[:, :0], most=3, stop_early=True, seed=0)[0] == 41


@given(
    st.lists(st.tuples(st.integers(0, 15), st.booleans()), min_size=1), st.integers(3, 6), st.integers(0, 9)
)
def test_folds_keep_speakers_whole_and_are_even(clips, count, seed):
    speakers, poor = map(np.array, zip(*clips, strict=True))
    folds = deal_folds(speakers, poor, count, seed)
    pairs = set(zip(speakers, folds, strict=True))
    assert len(pairs) == len(set(speakers))
    assert np.ptp(np.bincount([fold for _, fold in pairs], minlength=count)) <= 1


def test_mcnemar_counts_only_the_clips_on_which_two_systems_differ():
    poor, first, second = np.repeat([[1, 1, 0], [0, 1, 0], [1, 1, 1]], [12, 4, 50], axis=0).T
    assert uncertainty.mcnemar(poor, first, second, np.arange(66)) == pytest.approx((4, 0.0455), abs=1e-4)
    assert uncertainty.mcnemar(poor, first, first, np.arange(66)) == (0, 1)


def speakers_with_clips(random, count, gap):
    """Five clips a speaker, in five dimensions, of which the first tells the classes apart."""
    speakers = np.repeat(np.arange(count), 5)
    poor = speakers % 3 == 0
    values = random.normal(size=(count, 5))[speakers] + random.normal(size=(len(speakers), 5)) / 2
    return speakers, poor, values + np.outer(poor, [gap, 0, 0, 0, 0])


def nearest_mean(values, poor, asked):
    high, low = values[poor].mean(axis=0), values[~poor].mean(axis=0)
    return ((asked - (high + low) / 2) @ (high - low) > 0).astype(float)


@pytest.mark.parametrize("gap", [0, 1.5])
def test_the_interval_covers_the_recall_of_new_speakers(gap, monkeypatch):
    monkeypatch.setattr(
        "afdb.analyses.intelligibility.folds.parallel_map", lambda f, items, **_: map(f, items)
    )
    random, intervals, truths = np.random.default_rng(0), [], []
    _, new_poor, new_values = speakers_with_clips(random, 3000, gap)
    for seed in range(150):
        speakers, poor, values = speakers_with_clips(random, 30, gap)
        folds = Folds.cross_validated(speakers, poor, 5, seed)

        def classify(train, test, values=values, poor=poor):
            return nearest_mean(values[train], poor[train], values[test])

        fits = folds.fit(classify, np.ones(150, dtype=bool), nested=False, name="")
        result = folds.held_out(lambda _, training, fits=fits: fits[training])
        intervals.append(uncertainty.recall_estimate(poor, result, speakers, np.arange(150))[1:3])
        train = folds.blocks != 0
        truths.append(100 * unweighted_recall(new_poor, nearest_mean(values[train], poor[train], new_values)))
    low, high = np.array(intervals).T
    coverage = np.mean((low <= np.mean(truths)) & (np.mean(truths) <= high))
    assert 0.92 <= coverage <= 0.99


def test_the_paired_tests_keep_their_level_when_errors_cluster_in_speakers(monkeypatch):
    monkeypatch.setattr(uncertainty, "PERMUTATIONS", 199)
    random, speakers = np.random.default_rng(0), np.repeat(np.arange(30), 10)
    poor, rejected = speakers % 2 == 0, []
    for seed in range(300):
        first, second = (poor ^ (random.random(300) < random.beta(0.5, 1.5, 30)[speakers]) for _ in range(2))
        p = uncertainty.paired_p(poor, first, second, speakers, seed)
        rejected.append((p < 0.05, uncertainty.mcnemar(poor, first, second, speakers)[1] < 0.05))
    assert all(0.01 < share < 0.08 for share in np.mean(rejected, axis=0))


def test_inner_folds_find_nothing_in_noise_even_with_few_clips():
    correlations = []
    for seed in range(30):
        values = np.random.default_rng(seed).normal(size=(10, 301))
        values -= values.mean(axis=0)
        _, held_out = _ridge(values[:, 1:], values[:, 0], np.arange(10), 10)
        correlations.append(np.corrcoef(held_out, values[:, 0])[0, 1])
    assert abs(np.mean(correlations)) < 0.25
