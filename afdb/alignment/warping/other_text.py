"""Telling a reading of another text from a poor reading of this one.

Another text is clear speech that fits the reference no better than it fits the same sounds in another
order. Unclear speech fits nothing well, which is no evidence against it.
"""

from collections.abc import Iterator

import numpy as np

from afdb.alignment.warping.pairwise import POOL_FRAMES, CoarsePath, coarse_path
from afdb.alignment.warping.tracks import Track
from afdb.timebase import seconds_at

# Shuffled decoys are made of pieces about a syllable long, so they still sound like speech.
_PIECE_FRAMES, _SHUFFLES = 24, 3
_MAX_FRAMES = 4000
# A margin this far over what is needed makes further decoys pointless.
_AMPLE = 0.2

# Another text reaches a margin of about 0.05, give or take 0.14 over the root of its seconds.
_OTHER_TEXT_MARGIN, _SPREAD = 0.05, 0.14
_LEAST_MARGIN = 0.22
# From no margin needed to all of it.
_UNCLEAR, _CLEAR = 0.7, 0.92
# A reading of a shorter text passes if its length fits: a very poor one is no better than chance either.
_SHORTEST_JUDGED_S = 4.0
_LEAST_EXPLAINED = 0.3


def is_another_text(recording: Track, reference: Track, coarse: CoarsePath) -> bool:
    if not coarse.path.matching.any():
        return True
    matched_frames, read_frames = float(recording.sound @ ~coarse.extra), float(reference.sound @ coarse.read)
    # A reading of most of the text gets the benefit of the doubt; a scrap that happens to fit does not.
    is_scrap = min(matched_frames, read_frames) < _LEAST_EXPLAINED * max(
        recording.sound.sum(), reference.sound.sum()
    )
    if not is_scrap and seconds_at(read_frames) < _SHORTEST_JUDGED_S:
        return False
    by_luck = _OTHER_TEXT_MARGIN + 2.5 * _SPREAD / np.sqrt(
        seconds_at(max(min(matched_frames, read_frames), 1))
    )
    needed = max(_LEAST_MARGIN, by_luck * is_scrap)
    matched = recording[~coarse.extra][:_MAX_FRAMES]
    if len(recording) * len(reference) > _MAX_FRAMES**2:
        row, column = (nodes[coarse.path.matching.argmax()] for nodes in coarse.nodes)
        recording, reference = recording[row : row + _MAX_FRAMES], reference[column : column + _MAX_FRAMES]
    if (ceiling := _best_similarity(matched, reference)) < _UNCLEAR:
        return False
    if not is_scrap:
        needed *= min((ceiling - _UNCLEAR) / (_CLEAR - _UNCLEAR), 1)
    fits = []
    for decoy in _decoys(reference):
        fits.append(coarse_path(recording, decoy).fit)
        # From 0 at the decoys' fit to 1 at the best that these sounds could reach.
        margin = (coarse.fit - np.mean(fits)) / max(ceiling - np.mean(fits), 1e-6)
        if margin > needed + _AMPLE:
            break
    return bool(margin < needed)


def _best_similarity(recording: Track, reference: Track) -> float:
    """The mean similarity of the recording's speech to whichever sound of the reference is nearest."""
    (pools, _), (reference_pools, _) = recording.pooled(POOL_FRAMES), reference.pooled(POOL_FRAMES)
    return float(
        (pools.vectors @ reference_pools.vectors.T).max(axis=1) @ pools.sound / max(pools.sound.sum(), 1e-6)
    )


def _decoys(reference: Track) -> Iterator[Track]:
    yield reference[::-1]
    draws = np.random.default_rng(0)
    for _ in range(_SHUFFLES):
        piece = (np.arange(len(reference)) + draws.integers(_PIECE_FRAMES)) // _PIECE_FRAMES
        yield reference[np.argsort(draws.permutation(piece[-1] + 1)[piece], kind="stable")]
