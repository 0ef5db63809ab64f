"""Glitches, where a path stands still in one recording's speech, and the confident anchors round them."""

from itertools import pairwise

import numpy as np

from afdb.acoustics.stretches import runs_of
from afdb.alignment.warping.dtw import LONGER, SHORTER, warp
from afdb.alignment.warping.pairwise import FINE_STIFFNESS, fine_side, side_of
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track, moving_mean

# Frames of speech that meet a single frame of the other recording, at equal tempo: longer than any phone.
GLITCH_FRAMES = 25

# One anchor in about this many steps, judged by the similarity over 0.2 s.
_ANCHOR_SPACING = 150
_ANCHOR_REACH = 10
_REPAIR_OPENING = 8.0
_MAX_REPAIR_STEPS = 2000


def find_glitches(path: WarpPath, recording: Track, reference: Track) -> np.ndarray:
    """The first step of each glitch and the one after its last: (glitches, 2), in order."""
    tempo = path.tempo(recording, reference)
    hidden = recording.hidden[path.frames] > 0
    longer = runs_of((path.steps == LONGER) & recording.speech[path.frames])
    shorter = runs_of((path.steps == SHORTER) & reference.speech[path.reference_frames] & ~hidden)
    found = np.concatenate(
        [
            longer[longer[:, 1] - longer[:, 0] >= GLITCH_FRAMES * max(tempo, 1)],
            shorter[shorter[:, 1] - shorter[:, 0] >= GLITCH_FRAMES * max(1 / tempo, 1)],
        ]
    )
    return found[np.argsort(found[:, 0])]


def confident_anchors(path: WarpPath, recording: Track, reference: Track) -> np.ndarray:
    """The steps at which the path is surest: the best match in each stretch, if it is better than usual."""
    similarity, weight = path.similarity(recording, reference)
    # Only diagonal steps count, so an anchor never lies in a long run.
    sureness = moving_mean(similarity * (weight > 1.5), _ANCHOR_REACH) * (weight > 1.5)
    padded = np.append(sureness, np.zeros(-len(sureness) % _ANCHOR_SPACING)).reshape(-1, _ANCHOR_SPACING)
    best = padded.argmax(axis=1) + _ANCHOR_SPACING * np.arange(len(padded))
    return best[sureness[best] > max(sureness @ weight / max(weight.sum(), 1e-6), 0)]


def repaired(path: WarpPath, recording: Track, reference: Track) -> WarpPath:
    """The path with each glitch aligned again between the anchors round it.

    The second try has no band, and may set a short hesitation aside as extra.
    """
    glitches = find_glitches(path, recording, reference)
    if not len(glitches):
        return path
    cuts = np.unique([0, *confident_anchors(path, recording, reference), len(path.steps)])
    faulty = set(np.searchsorted(cuts, glitches[:, 0], side="right") - 1)
    unread = ~path.read
    pieces = []
    for index, (first, last) in enumerate(pairwise(cuts)):
        steps = path.steps[first:last]
        if index in faulty and len(steps) <= _MAX_REPAIR_STEPS:
            piece = recording[path.rows[first] : path.rows[last]]
            columns = slice(path.columns[first], path.columns[last])
            sides = side_of(piece, _REPAIR_OPENING), fine_side(reference[columns], unread[columns])
            steps, _ = warp(*sides, stiffness=FINE_STIFFNESS, edge_opening=_REPAIR_OPENING)
        pieces.append(steps)
    return WarpPath.joined(pieces)
