"""An estimator's scores against phone labels: frame accuracy, and the paper's two patterns."""

from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl

from afdb.articulation.estimator import Estimator
from afdb.articulation.features import COLUMN, GROUP_COLUMNS, GROUPS, PRESENT
from afdb.articulation.labelled import LabelledRecording, LabelledSpeech
from afdb.progress import track
from afdb.timebase import seconds_at

# Each pattern is `<+vowel,-target>-<-vowel,+target>`.
PATTERN_TARGETS = {"vowel_plosive": "manner_stop", "vowel_velar": "place_velar"}
TOLERANCE_S = 0.03
# Frames whose centre is further than this from any change of label are away from boundaries.
BOUNDARY_FRAMES = 2


def transition_anchors(scores: np.ndarray, target: str) -> np.ndarray:
    """The anchor frames of `<+vowel,-target>-<-vowel,+target>`, as a query would find them in a corpus."""
    vowel, present = (np.pad(scores[:, COLUMN[name]] >= PRESENT, (3, 1)) for name in ("manner_vowel", target))
    first, second = vowel & ~present, present & ~vowel
    begins = second[3:-1] & second[4:] & ~second[2:-2]
    return np.flatnonzero(begins & first[1:-3] & (first[2:-2] | first[:-4]))


class Evaluation:
    """Counts that grow with each recording."""

    def __init__(self, speech: LabelledSpeech) -> None:
        self._speech = speech
        self._confusions = {
            (group, frames): np.zeros((len(values), len(values)), dtype=np.int64)
            for frames in ("all", "interior")
            for group, values in GROUPS.items()
        }
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, recording: LabelledRecording, scores: np.ndarray) -> None:
        labels = recording.frame_labels(len(scores))
        truth = self._speech.frame_features(labels)
        # A nasal vowel's manner is vowel.
        truth[:, COLUMN["manner_nasal"]] *= 1 - truth[:, COLUMN["manner_vowel"]]
        known = truth.sum(axis=1) > 0
        interior = known.copy()
        for change in (frame for frame in range(1, len(labels)) if labels[frame] != labels[frame - 1]):
            interior[max(change - BOUNDARY_FRAMES, 0) : change + BOUNDARY_FRAMES] = False
        for (group, frames), confusion in self._confusions.items():
            cells = (known if frames == "all" else interior, GROUP_COLUMNS[group])
            np.add.at(confusion, (truth[cells].argmax(axis=1), scores[cells].argmax(axis=1)), 1)
        for pattern, target in PATTERN_TARGETS.items():
            anchors = transition_anchors(scores, target)
            found, true = seconds_at(anchors[known[anchors]]), self._boundaries(recording, target)
            for measure, times, others in (("precision", found, true), ("recall", true, found)):
                reach = [np.searchsorted(others, times + side * (TOLERANCE_S + 1e-6)) for side in (-1, 1)]
                self._counts[f"{pattern}_{measure}", "hits"] += int((reach[1] > reach[0]).sum())
                self._counts[f"{pattern}_{measure}", "all"] += len(times)

    def _boundaries(self, recording: LabelledRecording, target: str) -> np.ndarray:
        features = self._speech.frame_features([phone.label for phone in recording.phones])
        return np.array(
            [
                phone.start_s
                for phone, (before, own) in zip(recording.phones[1:], pairwise(features), strict=True)
                if before[COLUMN["manner_vowel"]] and own[COLUMN[target]]
            ]
        )

    def summary(self) -> pl.DataFrame:
        """`measure` and `value` in percent; null where there was nothing to count."""
        shares = {
            group + ("" if frames == "all" else "_interior"): (confusion.trace(), confusion.sum())
            for (group, frames), confusion in self._confusions.items()
        }
        speech = self._confusions["manner", "all"]
        shares["manner_speech"] = (speech.diagonal()[1:].sum(), speech[1:].sum())
        shares |= {name: (self._counts[name, "hits"], self._counts[name, "all"]) for name, _ in self._counts}
        rows = [
            (measure, 100 * int(hits) / int(total) if total else None)
            for measure, (hits, total) in shares.items()
        ]
        return pl.DataFrame(rows, schema={"measure": pl.String, "value": pl.Float64}, orient="row")

    def confusions(self) -> pl.DataFrame:
        """For each group and labelled value, how many frames had each value on top, and their share."""
        rows = [
            (group, labelled, estimated, int(count), 100 * int(count) / int(row.sum()) if row.any() else None)
            for group, values in GROUPS.items()
            for labelled, row in zip(values, self._confusions[group, "all"], strict=True)
            for estimated, count in zip(values, row, strict=True)
        ]
        names = ["group", "labelled", "estimated", "frames", "percent"]
        return pl.DataFrame(rows, schema=names, orient="row")


def evaluate_estimator(estimator: Estimator, speech: LabelledSpeech) -> Evaluation:
    evaluation = Evaluation(speech)
    for recording in track(speech.recordings, "Scoring", len(speech.recordings)):
        evaluation.add(recording, estimator.scores(*recording.read()))
    return evaluation
