"""The stages of aligning some texts' recordings: their words, the references, their paths.

Words come first, as they show which recordings hold the text and where its reading begins. Where a path
then finds talk among the words, those are found again without it.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from itertools import chain

import numpy as np
import polars as pl

from afdb.alignment.jobs import (
    FoundWords,
    PathJob,
    Recording,
    ReferenceJob,
    WordsJob,
    path_job,
    reference_job,
    words_job,
)
from afdb.alignment.pending import PendingWork
from afdb.alignment.results import Aligned, Results
from afdb.alignment.text.evidence import ENOUGH_READERS, Evidence, Verdict
from afdb.alignment.trajectories import reference_scores
from afdb.alignment.warping.anchors import Marked, bind, guess_marks, marks_of
from afdb.alignment.warping.assessment import ANOTHER_TEXT, Assessment
from afdb.alignment.warping.paths import Anchor
from afdb.alignment.warping.tracks import Track
from afdb.articulation.pronunciation import Word, pronounce
from afdb.errors import AfdbError
from afdb.recordings.posteriors import stored_posteriors
from afdb.recordings.scores import stored_scores
from afdb.recordings.set_aside import BEFORE_ALIGNING, KEPT_BY_USER
from afdb.recordings.speech import SetAside, set_aside
from afdb.store.snapshot import Snapshot
from afdb.workers import parallel_map


class Stages:
    """Does the pending work into `results`. `aligned` counts the recordings that got a path."""

    def __init__(
        self, snapshot: Snapshot, pending: PendingWork, results: Results, device: str, scheduler: str | None
    ) -> None:
        self.aligned = 0
        self._snapshot, self._pending, self._results, self._device = snapshot, pending, results, device
        self._map = partial(parallel_map, scheduler=scheduler)
        texts = snapshot.sql("SELECT text_id, text, language FROM texts WHERE text IS NOT NULL")
        self._texts = {text_id: rest for text_id, *rest in texts.rows()}
        self._words = lru_cache(maxsize=4096)(self._pronounced)
        self._text_of = dict(pending.work["recording_id", "text_id"].rows())
        self._inputs = dict(pending.work["recording_id", "inputs"].rows())
        self._hidden = set_aside(snapshot, self._text_of, BEFORE_ALIGNING)
        self._kept = set_aside(snapshot, self._text_of, KEPT_BY_USER)
        # Faulty anchors are refused before any work.
        self._marks = {
            text_id: marks_of(rows)
            for (text_id,), rows in pending.anchors.partition_by("text_id", as_dict=True).items()
        }

    def align_group(self, group: pl.DataFrame) -> None:
        """The recordings of some texts. Only their references and sources are in memory together."""
        spoken = group.drop_nulls("audio_file").filter(pl.col("text_id").is_in(list(self._texts)))
        words = self._found_words({name: self._hidden[name] for name in spoken["recording_id"]})
        verdicts = self._verdicts(words)
        others = {name for name in words if self._reads_another(name, words[name], verdicts)}

        def recordings(names: list[str]) -> Iterator[Recording]:
            for name, scores in stored_scores(self._snapshot, names):
                found, verdict = words.get(name), verdicts.get(self._text_of[name])
                is_sure = found and verdict and not verdict.is_wrong and verdict.convinces(found.evidence)
                sure_words = found if is_sure and found and found.text.words else None
                yield Recording(name, scores, self._hidden[name], self._kept[name], sure_words)

        readers = group.filter(~pl.col("recording_id").is_in(list(others)))
        sources = readers.drop_nulls("source")
        loaded = {each.recording_id: each for each in recordings(sources["recording_id"].to_list())}
        kept = reference_scores(self._snapshot, group.filter(~pl.col("build"))["text_id"].unique().to_list())
        references = {
            text_id: Track.of(scores) for text_id, scores in chain(kept.items(), self._built(sources, loaded))
        }
        anchors = self._anchors(references)
        rest = recordings([name for name in readers["recording_id"] if name not in loaded])
        jobs = (
            PathJob(
                each, references.get(self._text_of[each.recording_id]), anchors.get(each.recording_id, ())
            )
            for each in chain(loaded.values(), rest)
        )
        paths = self._map(path_job, jobs, description="Aligning", total=readers.height)
        interrupted: dict[str, Assessment] = {}
        for name, path in chain(((name, Assessment(ANOTHER_TEXT)) for name in sorted(others)), paths):
            if name in words and _has_talk_in_words(path, words[name]):
                interrupted[name] = path
            else:
                self._add(name, path, words.get(name), verdicts)
        hidden = {name: self._hidden[name].with_spans(path.talk) for name, path in interrupted.items()}
        for name, found in self._found_words(hidden).items():
            self._add(name, interrupted[name], found, verdicts)

    def _add(
        self, name: str, path: Assessment, found: FoundWords | None, verdicts: Mapping[str, Verdict]
    ) -> None:
        text_id = self._text_of[name]
        is_wrong = found is not None and verdicts[text_id].is_wrong
        self._results.add_recording(Aligned(name, text_id, self._inputs[name], path, found, is_wrong))
        self.aligned += path.reason is None

    def _found_words(self, hidden: Mapping[str, SetAside]) -> dict[str, FoundWords]:
        """The words in each of these recordings, given what is set aside in it."""
        names = list(hidden)
        jobs = (
            WordsJob(posteriors, self._words(self._text_of[name]), hidden[name])
            for posteriors, name in zip(
                stored_posteriors(self._snapshot, names, self._device), names, strict=True
            )
        )
        found = self._map(words_job, jobs, description="Finding words", total=len(names))
        return dict(zip(names, found, strict=True))

    def _verdicts(self, words: Mapping[str, FoundWords]) -> dict[str, Verdict]:
        """Each text is judged by these readers and by those who were aligned before."""
        readers: dict[str, list[Evidence]] = {self._text_of[name]: [] for name in words}
        for name, found in words.items():
            if found.evidence.sureness:
                readers[self._text_of[name]].append(found.evidence)
        for text_id, *evidence in self._pending.evidence.filter(
            pl.col("text_id").is_in(list(readers))
        ).rows():
            readers[text_id].append(Evidence(*evidence))
        return {
            text_id: Verdict(sum(len(word.phones) for word in self._words(text_id)), evidence)
            for text_id, evidence in readers.items()
        }

    def _reads_another(self, name: str, found: FoundWords, verdicts: Mapping[str, Verdict]) -> bool:
        """Anchors vouch for a recording's text, and so does starting the reference from it."""
        text_id = self._text_of[name]
        is_vouched_for = name in self._marks.get(text_id, ()) or name in self._pending.start
        return not is_vouched_for and verdicts[text_id].reads_another(found.evidence)

    def _built(
        self, sources: pl.DataFrame, loaded: Mapping[str, Recording]
    ) -> Iterator[tuple[str, np.ndarray]]:
        texts = (
            sources.group_by("text_id", maintain_order=True)
            .agg(pl.col("recording_id").sort_by("source"))
            .rows()
        )
        jobs = []
        for _, names in texts:
            alone = (loaded[name].reading_alone(may_go_on=len(names) >= ENOUGH_READERS) for name in names)
            readings, word_ends = zip(*alone, strict=True)
            # A chosen start is always the first source.
            jobs.append(ReferenceJob(readings, 0 if names[0] in self._pending.start else None, word_ends))
        shared = self._map(
            reference_job, [job for job in jobs if len(job.readings) > 1], description="Building references"
        )
        for (text_id, names), job in zip(texts, jobs, strict=True):
            reference = next(shared) if len(names) > 1 else reference_job(job)
            self._results.add_reference(
                text_id, reference.scores, [names[index] for index in reference.sources]
            )
            yield text_id, reference.scores
        next(shared, None)  # Lets the pool close.

    def _anchors(self, references: dict[str, Track]) -> dict[str, list[Anchor]]:
        anchors: dict[str, list[Anchor]] = {}
        for text_id, marks in self._marks.items():
            if marks and text_id in references:
                jobs = (
                    Marked(scores, references[text_id], marks[name])
                    for name, scores in stored_scores(self._snapshot, marks)
                )
                guesses = list(self._map(guess_marks, jobs, description="Placing anchors", total=len(marks)))
                anchors |= bind(marks, guesses, len(references[text_id]))
        return anchors

    def _pronounced(self, text_id: str) -> list[Word]:
        try:
            return pronounce(*self._texts[text_id])
        except AfdbError as error:
            raise AfdbError(f"Text {text_id}: {error}") from error


def _has_talk_in_words(path: Assessment, found: FoundWords) -> bool:
    """Whether there is talk between the first word and the last, or against them."""
    words = found.text.words
    return bool(
        len(path.talk)
        and words
        and SetAside().with_spans(path.talk).overlaps(words[0].start_s, words[-1].end_s)
    )
