"""Users' anchors: marks with the same label in several recordings stand at the same place in the text."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.alignment.warping.pairwise import align_pair
from afdb.alignment.warping.paths import Anchor
from afdb.alignment.warping.tracks import Track, moving_mean
from afdb.errors import AfdbError
from afdb.progress import log
from afdb.timebase import frame_at

# A label such as `@12.5` gives its own time, in seconds on the reference's axis.
_REFERENCE_TIME = re.compile(r"@\s*(\d{1,6}(?:[.,]\d+)?)")
_SURENESS_REACH = 30


class Mark(NamedTuple):
    """A point, or one end of an interval. `occurrence` counts a label that a recording repeats."""

    label: str
    occurrence: int
    is_end: bool

    @property
    def is_timed(self) -> bool:
        return bool(_REFERENCE_TIME.fullmatch(self.label))


class Guess(NamedTuple):
    """Where the automatic path puts a mark, and how well it matches there."""

    reference_frame: int
    sureness: float


def marks_of(rows: pl.DataFrame) -> dict[str, dict[Mark, int]]:
    """Each recording's marks and their frames, from one text's anchor segments in order of time."""
    marks: dict[str, dict[Mark, int]] = defaultdict(dict)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for recording_id, label, start_s, end_s, frame_count in rows.select(
        "recording_id", "label", "start_s", "end_s", "frame_count"
    ).rows():
        label = label.strip().casefold()
        counts[label][recording_id] += 1
        first, last = (
            int(np.clip(frame, 0, frame_count - 1)) for frame in (frame_at(start_s), frame_at(end_s) - 1)
        )
        marks[recording_id][Mark(label, counts[label][recording_id], False)] = first
        if last > first and not _REFERENCE_TIME.fullmatch(label):
            marks[recording_id][Mark(label, counts[label][recording_id], True)] = last
    for label, count in counts.items():
        (most, many), *_, (fewest, few) = count.most_common() * 2
        if many != few:
            raise AfdbError(
                f"The anchor {label!r} stands {many} times in {most} and {few} in {fewest}, so it is unclear "
                "which are the same place. Give each place a label of its own."
            )
    return _binding(marks)


def _binding(marks: Mapping[str, dict[Mark, int]]) -> dict[str, dict[Mark, int]]:
    carriers = Counter(mark for carried in marks.values() for mark in carried)
    lone = {mark for mark, count in carriers.items() if count == 1 and not mark.is_timed}
    for recording_id, carried in marks.items():
        if labels := sorted({mark.label for mark in carried if mark in lone and not mark.is_end}):
            log.warning(
                "%s: the anchors %s bind nothing. Mark them in a second recording of the text too.",
                recording_id,
                ", ".join(map(repr, labels)),
            )
    kept = {
        name: {mark: at for mark, at in carried.items() if mark not in lone}
        for name, carried in marks.items()
    }
    return {name: carried for name, carried in kept.items() if carried}


class Marked(NamedTuple):
    """A recording's scores, its text's reference, and the frame of each of its marks."""

    scores: np.ndarray
    reference: Track
    marks: dict[Mark, int]


def guess_marks(marked: Marked) -> dict[Mark, Guess]:
    """Where on the reference the recording's automatic path puts each mark."""
    scores, reference, marks = marked
    recording = Track.of(scores)
    path = align_pair(recording, reference)
    similarity, weight = path.similarity(recording, reference)
    sureness = moving_mean(similarity * weight, _SURENESS_REACH)
    steps = np.flatnonzero(path.uses_frame)
    return {
        mark: Guess(int(path.reference_frames[steps[frame]]), float(sureness[steps[frame]]))
        for mark, frame in marks.items()
    }


def bind(
    marks: Mapping[str, dict[Mark, int]], guesses: Sequence[Mapping[Mark, Guess]], reference_length: int
) -> dict[str, list[Anchor]]:
    """Each recording's anchors in order."""
    ordered = {
        recording_id: sorted(carried, key=carried.__getitem__) for recording_id, carried in marks.items()
    }
    earlier: dict[Mark, list[Mark]] = {mark: [] for carried in marks.values() for mark in carried}
    for recording_id, carried in ordered.items():
        for first, second in pairwise(carried):
            if marks[recording_id][first] == marks[recording_id][second]:
                raise AfdbError(
                    f"{recording_id}: the anchors {first.label!r} and {second.label!r} share a 10 ms frame"
                )
            earlier[second].append(first)
    targets = _rising_targets(earlier, guesses, reference_length)
    return {
        name: [Anchor(marks[name][mark], targets[mark]) for mark in carried]
        for name, carried in ordered.items()
    }


def _rising_targets(
    earlier: dict[Mark, list[Mark]], guesses: Sequence[Mapping[Mark, Guess]], reference_length: int
) -> dict[Mark, int]:
    """Each mark's guessed reference frame, moved as far as it takes to keep the recordings' order."""
    try:
        order = list(TopologicalSorter(earlier).static_order())
    except CycleError as error:
        labels = ", ".join(sorted({repr(mark.label) for mark in error.args[1]}))
        raise AfdbError(f"The anchors {labels} stand in a different order in different recordings") from None
    wanted = {mark: _target(mark, guesses, reference_length) for mark in order}
    latest = {mark: wanted[mark] if mark.is_timed else reference_length - 1 for mark in order}
    for mark in reversed(order):
        latest |= {before: min(latest[before], latest[mark] - 1) for before in earlier[mark]}
    targets: dict[Mark, int] = {}
    for mark in order:
        targets[mark] = max(
            [min(wanted[mark], latest[mark]), *(targets[before] + 1 for before in earlier[mark])]
        )
        if targets[mark] < 0 or (mark.is_timed and targets[mark] != wanted[mark]):
            raise AfdbError(f"The anchor {mark.label!r} is out of order with the anchors after it")
    return targets


def _target(mark: Mark, guesses: Sequence[Mapping[Mark, Guess]], reference_length: int) -> int:
    """The median of the guesses, in which the recordings that match well there count most."""
    if given := _REFERENCE_TIME.fullmatch(mark.label):
        reference_frame = frame_at(float(given[1].replace(",", ".")))
        if reference_frame >= reference_length:
            raise AfdbError(f"The anchor {mark.label!r} lies after the end of the text's reference")
        return reference_frame
    reference_frames, sureness = np.array(sorted(guessed[mark] for guessed in guesses if mark in guessed)).T
    weights = np.cumsum(np.maximum(sureness, 0.01) ** 2)
    return int(reference_frames[np.searchsorted(weights, weights[-1] / 2)])
