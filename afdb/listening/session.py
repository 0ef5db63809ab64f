"""One rater's way through an experiment. What is done is read from the corpus, so it can stop at any time."""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from afdb.errors import AfdbError, is_utf8, some
from afdb.ingest.tables.trials import add_trials, add_wordings, scored
from afdb.listening.experiment import Experiment, Scale, check_imported_ratings, refuse_other_meanings
from afdb.listening.items import Item, select_items
from afdb.progress import log
from afdb.store import schema
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store
from afdb.timebase import seconds_at

MOST_CHARACTERS = 10_000


class Trial(NamedTuple):
    """`presentation` is 1, or 2 for a repeat."""

    item: Item
    presentation: int

    @property
    def key(self) -> tuple[str, int, int]:
        return *self.item.key, self.presentation


class Progress(NamedTuple):
    """`waiting` has, by its place in the order, each trial that is still to do and its unanswered scales."""

    done: int
    waiting: dict[int, list[Scale]]


class NotTakenError(Exception):
    """An answer that cannot be stored. The message is for the rater, and tells nothing about the item."""


class Session:
    """The `trials` of one rater, in their order."""

    def __init__(self, store: Store, experiment: Experiment) -> None:
        if not os.access(store.root, os.W_OK):
            raise AfdbError(f"{store.root} cannot be written, so no answer could be stored.")
        self.store, self.experiment = store, experiment
        self.trials = store.read(self._planned)

    def _planned(self, snapshot: Snapshot) -> list[Trial]:
        refuse_other_meanings(snapshot, self.experiment)
        for scale in self.experiment.scales:
            check_imported_ratings(snapshot, scale)
        items = sorted(select_items(snapshot, self.experiment), key=lambda item: self._drawn("order", item))
        self._refuse_imported(snapshot, items)
        if self.experiment.transcribes:
            return [Trial(item, 1) for item in self._each_wording_once(snapshot, items)]
        return self._with_repeats(items)

    def _drawn(self, purpose: str, item: Item) -> float:
        """A random number from 0 to 1, which stays the same when other recordings come or go."""
        seed = repr((purpose, self.experiment.seed, self.experiment.rater, item.key))
        return int.from_bytes(hashlib.sha256(seed.encode()).digest()[:6]) / 2**48

    def _with_repeats(self, items: list[Item]) -> list[Trial]:
        """A repeat comes at least a third of the list after its first presentation, where there is room."""
        count, gap = math.ceil(round(self.experiment.repeat * len(items), 9)), math.ceil(len(items) / 3)
        early = range(max(len(items) - gap, count))
        placed: list[tuple[float, Trial]] = [(at, Trial(item, 1)) for at, item in enumerate(items)]
        for at in sorted(early, key=lambda at: self._drawn("repeat", items[at]))[:count]:
            room = max(len(items) - at - gap, 0)
            placed.append((at + gap + room * self._drawn("place", items[at]), Trial(items[at], 2)))
        return [trial for _, trial in sorted(placed, key=lambda pair: pair[0])]

    def _each_wording_once(self, snapshot: Snapshot, items: list[Item]) -> list[Item]:
        """Of the items with the same words, the least transcribed; among those, of the least heard file."""
        earlier = snapshot.sql(
            "SELECT recording_id, sentence, rater FROM trials WHERE kind = 'transcription'"
        )
        own = set(earlier.filter(rater=self.experiment.rater).drop("rater").rows())
        of_item, of_recording = Counter(earlier.drop("rater").rows()), Counter(earlier["recording_id"])
        known, alike = self._transcribed(snapshot), dict[frozenset[str], list[Item]]()
        for item in items:
            alike.setdefault(item.wordings, []).append(item)
        for wordings, rivals in alike.items():
            if known.isdisjoint(wordings):
                item = min(rivals, key=lambda each: (of_item[each.key], of_recording[each.key[0]]))
                own.add(item.key)
                of_recording[item.key[0]] += 1
                known |= wordings
        chosen = [item for item in items if item.key in own]
        if len(chosen) < len(items):
            log.info(
                "Nobody transcribes the same words twice, so this rater gets %d of the %d items. "
                "Each further rater gets those that have been transcribed least.",
                len(chosen),
                len(items),
            )
        self._warn_if_rated(snapshot, chosen)
        return chosen

    def _warn_if_rated(self, snapshot: Snapshot, items: list[Item]) -> None:
        rated = snapshot.sql(
            """SELECT DISTINCT text FROM trials JOIN recordings USING (recording_id)
            JOIN texts USING (text_id) WHERE trials.rater = ? AND trials.kind <> 'transcription'""",
            [self.experiment.rater],
        )
        if not {item.recording.text for item in items}.isdisjoint(rated["text"]):
            log.warning("This rater has rated readings of the same text, and may remember its words.")

    def _transcribed(self, snapshot: Snapshot) -> set[str]:
        query = "SELECT wording FROM transcribed WHERE rater = ?"
        return set(snapshot.sql(query, [self.experiment.rater])["wording"])

    def _refuse_imported(self, snapshot: Snapshot, items: Sequence[Item]) -> None:
        imported = snapshot.sql(
            """SELECT recording_id FROM ratings ANTI JOIN trials USING (recording_id, rater, scale)
            WHERE rater = ? AND list_contains(?, scale)""",
            [self.experiment.rater, [scale.name for scale in self.experiment.scales]],
        )
        if clashing := sorted({item.key[0] for item in items}.intersection(imported["recording_id"])):
            raise AfdbError(
                f"--rater {self.experiment.rater} has imported ratings on this scale for {some(clashing)}, "
                "which the answers would overwrite. Use another code or scale, or leave them out."
            )

    def progress(self, snapshot: Snapshot) -> Progress:
        """A trial whose recording has since been erased, removed or replaced is neither done nor waiting."""
        query = "SELECT recording_id, sentence, presentation, scale FROM trials WHERE rater = ?"
        answered = set(snapshot.sql(query, [self.experiment.rater]).rows())
        texts = (
            "SELECT recording_id, audio_file, text, language FROM recordings LEFT JOIN texts USING (text_id)"
        )
        present = set(snapshot.sql(texts).rows())
        known = self._transcribed(snapshot) if self.experiment.transcribes else set()
        done, waiting = 0, {}
        for at, trial in enumerate(self.trials):
            scales = [scale for scale in self.experiment.scales if (*trial.key, scale.name) not in answered]
            done += not scales
            if scales and trial.item.recording[:4] in present and known.isdisjoint(trial.item.wordings):
                waiting[at] = scales
        return Progress(done, waiting)

    def answer(self, at: int, answers: Mapping[str, Any], plays: int) -> None:
        """Store a trial's answers, by the names of their scales. They are on the disk when this returns."""
        trial, rater = self.trials[at], self.experiment.rater
        with self.store.commit() as commit:
            if not (scales := self.progress(commit.base).waiting.get(at)):
                self._refuse_unless_stored(commit.base, trial, answers)
                return
            # Another command may have written since the start.
            refuse_other_meanings(commit.base, self.experiment)
            self._refuse_imported(commit.base, [trial.item])
            before = commit.base.sql("SELECT coalesce(max(trial), 0) FROM trials WHERE rater = ?", [rater])
            shared = {
                **dict(zip(("recording_id", "sentence", "presentation"), trial.key, strict=True)),
                "rater": rater,
                "start_s": seconds_at(trial.item.clip.first),
                "end_s": seconds_at(trial.item.clip.end),
                "trial": before.item() + 1,
                "plays": plays,
                "answered": datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S"),
            }
            rows = [shared | _columns(scale, trial.item, answers.get(scale.name)) for scale in scales]
            add_trials(commit, pl.DataFrame(rows, schema.table("trials").types))
            add_wordings(commit, [(rater, wording) for wording in trial.item.wordings])

    def _refuse_unless_stored(self, snapshot: Snapshot, trial: Trial, answers: Mapping[str, Any]) -> None:
        """The same answer may come twice, if the first reply was lost."""
        rows = snapshot.sql(
            """SELECT scale, value, typed FROM trials
            WHERE recording_id = ? AND sentence = ? AND presentation = ? AND rater = ?""",
            [*trial.key, self.experiment.rater],
        )
        stored = {scale: value if typed is None else typed for scale, value, typed in rows.rows()}
        if stored.keys().isdisjoint(answers):
            raise NotTakenError("The last item has been withdrawn, so your answer to it was not stored.")
        if any(stored.get(scale) != answer for scale, answer in answers.items()):
            raise NotTakenError(
                "The last item had been answered in another window. That first answer stands."
            )


def _columns(scale: Scale, item: Item, answer: Any) -> dict[str, Any]:
    described = {"scale": scale.name, "kind": scale.kind, "low": scale.low, "high": scale.high}
    if scale.kind != "transcription" and scale.allows(answer):
        return described | {"value": float(answer), "labels": ":".join(scale.labels)}
    if item.words and isinstance(answer, str) and len(answer) <= MOST_CHARACTERS and is_utf8(answer):
        return described | scored(item.words, answer, str(item.recording.language))
    raise NotTakenError("That answer does not fit the question, and was not stored. Please give it again.")
