"""The warping itself, on arrays."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afdb.alignment.reference.building import build_reference
from afdb.alignment.text.viterbi import Chain, Omissions, best_path
from afdb.alignment.warping import pairwise
from afdb.alignment.warping.assessment import Reading, align_recording
from afdb.alignment.warping.dtw import BOTH, EXTRA, LONGER, NO_PAUSE, PAUSE, SHORTER, UNREAD, Side, warp
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track
from testbed.disturbances import KINDS, disturb
from testbed.readings import carried, made_up_text, read, silence

TEXT = made_up_text(1)
FIRST = read(TEXT, 0)
CHATTER = read(made_up_text(2, 8), 3).scores


def aligned(scores, reference=FIRST.scores, anchors=()):
    return align_recording(Reading(scores, anchors=anchors), Track.of(reference))


def share_on_time(onsets, frames, source=None):
    source = np.arange(len(FIRST.scores)) if source is None else source
    errors = abs(carried(FIRST.onsets, source, frames) - onsets)
    return np.mean(errors[np.isfinite(onsets)] <= 0.05)


def random_side(random, length):
    vectors = random.normal(size=(length, 3))
    return Side(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), *random.uniform(0, 2, (3, length)))


def step_cost(own, usual, i, j, step, before):
    """The cost of arriving at node (i, j), written out plainly."""
    if step in (LONGER, SHORTER) and before in (EXTRA, UNREAD):
        return np.inf
    if step <= SHORTER:
        distance = 1 - own.vectors[i - 1] @ usual.vectors[j - 1] if i and j else np.inf
        return 2 * distance if step == BOTH else distance + 0.3
    if step in (PAUSE, NO_PAUSE):
        return own.pause[i - 1] if step == PAUSE else usual.pause[j - 1]
    if step == EXTRA:
        return own.gap[i - 1] + (before != EXTRA) * own.opening[i - 1]
    opening = 0.1 if i in (0, len(own.vectors)) else usual.opening[j - 1]
    return usual.gap[j - 1] + (before != UNREAD) * opening


@given(st.integers(0, 7), st.integers(1, 7), st.integers(0, 1000))
def test_the_path_is_the_cheapest_of_all(rows, columns, seed):
    random = np.random.default_rng(seed)
    own, usual = random_side(random, rows), random_side(random, columns)
    moves = {BOTH: (1, 1)} | dict.fromkeys([LONGER, PAUSE, EXTRA], (1, 0))
    moves |= dict.fromkeys([SHORTER, NO_PAUSE, UNREAD], (0, 1))

    @cache
    def cheapest(i, j, before):
        options = [
            step_cost(own, usual, i + down, j + across, step, before) + cheapest(i + down, j + across, step)
            for step, (down, across) in moves.items()
            if i + down <= rows and j + across <= columns
        ]
        return min(options, default=0)

    steps, cost = warp(own, usual, stiffness=0.3, edge_opening=0.1)
    path = WarpPath(steps)
    walked = zip(path.rows[1:], path.columns[1:], steps, [BOTH, *steps], strict=False)
    assert (path.rows[-1], path.columns[-1]) == (rows, columns)
    assert cost == pytest.approx(cheapest(0, 0, BOTH), abs=1e-4)
    assert cost == pytest.approx(sum(step_cost(own, usual, *each) for each in walked), abs=1e-4)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 1000))
def test_any_scores_give_a_rising_path_inside_the_recording(rows, columns, seed):
    random = np.random.default_rng(seed)
    own, usual = (random.random((length, 28), dtype=np.float32) ** 3 for length in (rows, columns))
    frames = aligned(own, usual, [(rows // 2, columns // 3)]).frames
    assert len(frames) == columns
    assert frames[columns // 3] == rows // 2
    assert frames.max() < rows
    assert np.all(np.diff(frames[frames >= 0]) >= 0)


@pytest.mark.parametrize("tempo", [0.55, 1, 1.6, 2.8])
def test_words_are_found_at_any_tempo(tempo):
    other = read(TEXT, 1, tempo=tempo)
    result = aligned(other.scores)
    assert share_on_time(other.onsets, result.frames) >= 0.95
    assert (result.coverage, result.extra_s, result.glitches) == (1, 0, 0)


@pytest.mark.parametrize("kind", KINDS)
def test_a_disturbance_spares_the_rest_and_unread_text_gets_no_frames(kind):
    other = read(TEXT, 1, tempo=1.2)
    clean = aligned(other.scores).frames
    disturbed = disturb(
        kind, other.scores, 100, other.onsets, tuple(other.onsets[[13, 18]]), silence(300), CHATTER
    )
    result = aligned(disturbed.signal)
    assert share_on_time(disturbed.onsets, result.frames) >= 0.95
    kinds = {stretch.kind for stretch in result.stretches}
    assert ("extra" in kinds) == (kind in ("repeat", "chatter"))
    assert ("unread" in kinds) == (kind in ("cut", "skip"))
    if disturbed.removed:
        start, end = disturbed.removed
        assert np.all(result.frames[(clean > 100 * start + 15) & (clean < 100 * end - 15)] == -1)


def test_mumbled_speech_is_aligned_and_scored_low():
    other = read(TEXT, 1)
    start, end = (100 * other.onsets[[12, 19]]).astype(int)
    other.scores[start:end] = read(made_up_text(7), 2).scores[50 : 50 + end - start]
    result = aligned(other.scores)
    middle = (start + end) / 200
    [mumbled] = [each for each in result.stretches if each.start_s <= middle < each.end_s]
    assert result.coverage == 1
    assert mumbled.quality < result.stretches[1].quality - 0.15


@pytest.mark.parametrize("words", [4, 40])
def test_a_very_noisy_reading_is_still_this_text(words):
    other = read(TEXT[:words], 1, tempo=1.5).scores.copy()
    noise = np.repeat(np.random.default_rng(0).random((len(other) // 6 + 1, 27)), 6, axis=0)[: len(other)]
    other[:, 1:] = 0.25 * other[:, 1:] + 0.75 * noise
    result = aligned(other, read(TEXT[:words], 0).scores)
    assert result.reason is None
    assert result.coverage == 1
    assert result.quality < 0.7


def test_another_text_and_silence_are_refused():
    assert aligned(read(made_up_text(5), 1).scores).reason == "another text"
    assert aligned(CHATTER).reason == "another text"
    assert aligned(silence(500)).reason == "no speech"


def test_a_sound_held_for_long_is_reported_and_spares_its_neighbours():
    other = read(TEXT, 1)
    held = int(100 * other.onsets[15]) - 5
    scores = np.insert(other.scores, [held] * 80, other.scores[held], axis=0)
    result = aligned(scores)
    assert [round(each.start_s - held / 100) for each in result.stretches if each.kind == "glitch"] == [0]
    assert share_on_time(other.onsets + 0.8 * (np.arange(40) >= 15), result.frames) == 1


def test_long_recordings_take_the_same_path_through_larger_pools(monkeypatch):
    other = read(TEXT[:12] + TEXT[17:], 1).scores
    whole = aligned(other).frames
    monkeypatch.setattr(pairwise, "_QUICK_NODES", 20_000)
    monkeypatch.setattr(pairwise, "_LONG_RADIUS", 30)
    assert np.array_equal(aligned(other).frames, whole)


def with_chatter_and_stops():
    readings = [read(TEXT, seed, tempo=0.8 + seed / 15).scores for seed in range(1, 7)]
    return [
        np.concatenate([CHATTER, readings[0], read(made_up_text(3, 6), 4).scores]),
        read(TEXT[:20], 7).scores,
        read(TEXT[:10] + TEXT[20:], 8).scores,
        read(TEXT[:28], 9).scores,
        read(made_up_text(9, 60), 10).scores,
        *readings[1:],
    ]


@pytest.mark.parametrize("start", [None, 0, 1, 2])
def test_the_reference_is_the_text_as_most_read_it_whatever_the_start(start):
    reference = build_reference(with_chatter_and_stops(), start)
    result = aligned(FIRST.scores, reference.scores)
    assert (result.coverage, result.extra_s) == (1, 0)
    assert len(reference.scores) == pytest.approx(len(FIRST.scores), rel=0.08)
    assert 4 not in reference.sources


def test_talk_after_an_early_stop_is_not_the_rest_of_the_text():
    stopped = read(TEXT[:20], 1).scores
    result = aligned(np.concatenate([stopped, CHATTER]))
    assert result.coverage == pytest.approx(0.5, abs=0.03)
    assert result.frames.max() < len(stopped) + 40


def test_remarks_that_differ_from_reader_to_reader_stay_out_of_the_reference():
    remarks = [read(made_up_text(seed, 6), seed).scores for seed in range(20, 30)]
    readings = [
        np.concatenate([remarks[seed], read(TEXT, seed).scores, remarks[seed + 5]]) for seed in range(5)
    ]
    result = aligned(FIRST.scores, build_reference(readings).scores)
    assert result.coverage > 0.97
    assert result.extra_s == 0


def test_what_one_reader_alone_reads_is_cut_off_however_long():
    readings = [FIRST.scores, read(TEXT[:10], 1).scores, read(TEXT[:10], 2).scores]
    assert len(build_reference(readings, 0).scores) == pytest.approx(len(readings[1]), rel=0.1)


def test_talk_up_to_a_chunks_edge_and_then_silence_is_traced_back():
    scores = np.full((2100, 3), -6.0)
    scores[:1000, 1], scores[1000:2050, :2], scores[2050:, 2] = -3.5, 0, 0
    silence, talk, word = Chain(0, 0, [0]), Chain(0, 0, [1], 10.0), Chain(0, 1, [2])
    chains, places = best_path(scores, [silence, talk, word], Omissions())
    assert (chains[:1000] == 1).all() and (chains[1000:2050] < 2).all() and (chains[2050:] == 2).all()
    assert not places.any()
