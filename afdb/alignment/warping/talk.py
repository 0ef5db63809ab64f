"""Telling talk from hesitation, in the speech that a path leaves out.

Restarts, repeats and fillers are the speaker doing the task with difficulty, so they count. What comes
before or after the reading, or runs on in other words inside it, is talk.
"""

import numpy as np

from afdb.acoustics.stretches import with_its_silence
from afdb.alignment.warping.pairwise import POOL_FRAMES
from afdb.alignment.warping.paths import WarpPath
from afdb.alignment.warping.tracks import Track

# In frames of speech. Inside a reading, anything briefer than the second may be a misread word.
_LEAST_OUTER_TALK, _LEAST_INNER_TALK = 10, 70
# Talk can hold a word of the text by chance. Less matched speech than this does not end it.
_ISLAND_FRAMES, _LONG_TALK = 50, 150
# A repeat is sought this far from its place, in phrases of this many pools, said at these tempos.
_REPEAT_REACH, _PHRASE_POOLS, _TEMPOS = 150, 8, (1.0, 1.4)
_JUDGED_FRAMES, _LONGEST_REPEAT = 1000, 6000
# A repeat has this share of the reading's own likeness to the text, beyond chance.
_REPEAT_SHARE = 0.27
# Running speech is hardly like itself a syllable or more later, as a filler or a stutter is. In pools.
_SYLLABLE_POOLS, _LONGEST_LAG, _SELF_SIMILARITY = 3, 40, 0.45


def find_talk(path: WarpPath, recording: Track, reference: Track) -> np.ndarray:
    """For each frame, whether it is talk or the silence round it."""
    speech, talk = recording.speech, np.zeros(len(recording), dtype=bool)
    matched = speech & ~path.extra
    for first, end in _extra_stretches(path.extra & speech, matched):
        spoken = speech[first:end].sum()
        edges = matched[:first].sum(), matched[end:].sum()
        if min(edges) < (_ISLAND_FRAMES if spoken >= _LONG_TALK and max(edges) > 4 * _ISLAND_FRAMES else 1):
            outside = slice(0, end) if edges[0] < edges[1] else slice(first, None)
            talk[outside] |= spoken >= _LEAST_OUTER_TALK
        elif spoken >= _LEAST_INNER_TALK:
            talk[first:end] = not _is_hesitation(path, recording, reference, slice(first, end))
    return with_its_silence(talk & speech, speech)


def _extra_stretches(extra: np.ndarray, matched: np.ndarray) -> list[tuple[int, int]]:
    """From the first to the last frame of extra speech that no more than an island interrupts."""
    frames = np.flatnonzero(extra)
    breaks = np.flatnonzero(np.diff(np.cumsum(matched)[frames]) >= _ISLAND_FRAMES // 2) + 1
    return [(int(part[0]), int(part[-1]) + 1) for part in np.split(frames, breaks) if len(part)]


def _is_hesitation(path: WarpPath, recording: Track, reference: Track, frames: slice) -> bool:
    """Whether extra speech is a drawn-out sound, repeats itself, or is like the text round it."""
    extra = recording[frames][recording.speech[frames]]
    extra, reach = extra[:_JUDGED_FRAMES], _REPEAT_REACH + min(len(extra), _LONGEST_REPEAT)
    vectors = extra.pooled(POOL_FRAMES)[0].vectors
    lags = range(_SYLLABLE_POOLS, min(len(vectors) // 2, _LONGEST_LAG))
    if max(np.vdot(vectors[lag:], vectors[:-lag]) / len(vectors[lag:]) for lag in lags) > _SELF_SIMILARITY:
        return True
    first, last = path.reference_frames[path.uses_frame][[frames.start, frames.stop - 1]]
    near = slice(max(first - reach, 0), min(last, first + reach) + reach)
    text = reference[near][reference.speech[near]]
    on_near = np.zeros(len(reference), dtype=bool)
    on_near[near] = True
    reading = recording[on_near[path.reference_frames[path.uses_frame]] & recording.speech & ~path.extra]
    if min(len(text), len(reading)) < 2 * _PHRASE_POOLS * POOL_FRAMES:
        return False
    # Speech of other words is as like the text as it is like the text said backwards.
    by_chance, when_read = _likeness(extra, text[::-1]), _likeness(reading[:_JUDGED_FRAMES], text)
    return _likeness(extra, text) - by_chance > _REPEAT_SHARE * max(when_read - by_chance, 0)


def _likeness(speech: Track, text: Track) -> float:
    """The mean similarity of the speech's phrases to those phrases of the text that are most like them."""
    best = []
    for tempo in _TEMPOS:
        similarity = speech.pooled(POOL_FRAMES * tempo)[0].vectors @ text.pooled(POOL_FRAMES)[0].vectors.T
        rows, columns = np.array(similarity.shape) - _PHRASE_POOLS + 1
        phrases = sum(similarity[at : at + rows, at : at + columns] for at in range(_PHRASE_POOLS))
        best.append(np.max(phrases, axis=1).mean() / _PHRASE_POOLS)
    return float(max(best))
