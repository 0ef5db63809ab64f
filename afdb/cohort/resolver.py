"""What a name given to `--score`, `--scale` or `--adjust` means.

Each outcome has a bare name, and a full spelling that begins with its source: `speakers.weight`,
`ratings.intelligibility`, `afdb.speaking_rate`. A task may stand before either, as in `vowel.hnr_db`. After a
colon comes a run's column (`3:nasality`, `contrast:missed`) or a pattern's (`vowel-plosive:attainment`).
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from afdb.cohort.outcomes import (
    AFDB,
    TRANSITION_MEASURES,
    Outcome,
    named_outcomes,
    named_transitions,
    run_outcome,
    run_scores,
    transition_outcome,
)
from afdb.errors import AfdbError, did_you_mean
from afdb.progress import log
from afdb.recordings.tasks import READING, TASKS
from afdb.store.library import named_queries
from afdb.store.runs import Run, find_run, stored_runs
from afdb.store.snapshot import Snapshot


class Resolver:
    """All that can be named in one state of the corpus. `task` is that of `--task`, if it was given."""

    def __init__(self, snapshot: Snapshot, task: str | None = None) -> None:
        # A run must not turn stale over a table of which it only saw the names.
        self._snapshot = snapshot.reopened()
        self._task = task

    def number(self, name: str, option: str) -> Outcome:
        """Like `find`, for an option that needs numbers."""
        outcome = self.find(name, option)
        if not outcome.numeric:
            raise AfdbError(f"{option} {name}: that column does not hold only numbers")
        return outcome

    def find(self, name: str, option: str) -> Outcome:
        """The one thing that a name means. The user's data is never passed over: it wins, or is an error."""
        name = name.strip()
        task, _, rest = name.partition(".")
        if self.knows(name) or task.lower() not in TASKS or not rest:
            # A covariate or a scale may come from another task than the one that is analysed.
            return self._find(name, option, self._task, strict=option == "--score")
        outcome = self._find(rest, option, task.lower(), strict=True)
        return replace(
            outcome, name=f"{outcome.task}.{outcome.name}", label=f"{outcome.label}, task {outcome.task}"
        )

    def knows(self, name: str) -> bool:
        """Whether this is a bare name or a full spelling."""
        return bool(self._called(name.strip()))

    def findings(self, task: str) -> Iterator[Outcome]:
        """The listed outcomes that a task has, among them the scores of the runs that are current."""
        for outcome in (*self._named, *named_transitions(), *self._run_scores):
            rivals = self._called(outcome.column)
            if (
                outcome.listed
                and task in (outcome.tasks or TASKS)
                and outcome in _of_task([*rivals, outcome], task)
            ):
                bare = not rivals or _meant(_of_task(rivals, task), outcome.column) == [outcome]
                yield replace(outcome, name=outcome.column if bare else outcome.spelling, task=task)

    @cached_property
    def _named(self) -> list[Outcome]:
        return named_outcomes(self._snapshot)

    @cached_property
    def _runs(self) -> list[Run]:
        return stored_runs(self._snapshot)

    @cached_property
    def _run_scores(self) -> list[Outcome]:
        """An analysis's latest run goes by the analysis's name."""
        latest = {run.analysis: run.run_id for run in self._runs}
        scores = []
        for run in self._runs:
            if run.status == "stale" and run_scores(run):
                log.warning("Run %d is stale, so its scores are not among the outcomes.", run.run_id)
            for column in run_scores(run) if run.status == "current" else ():
                called = run.analysis if latest[run.analysis] == run.run_id else run.run_id
                scores.append(replace(run_outcome(self._snapshot, run, column), column=f"{called}:{column}"))
        return scores

    def _called(self, name: str) -> list[Outcome]:
        return [each for each in self._named if name.lower() in (each.column.lower(), each.spelling.lower())]

    def _find(self, name: str, option: str, task: str | None, *, strict: bool) -> Outcome:
        found = _of_task(self._called(name), task or READING) or [self._with_colon(name, option)]
        meant = _meant(found, name)
        if len(meant) > 1:
            choices = "; or ".join(f"{each.spelling} for {each.meaning}" for each in meant)
            raise AfdbError(f"{option} {name} has several meanings. Write {choices}.")
        [outcome] = meant
        tasks = outcome.tasks or TASKS
        if strict and task is not None and task not in tasks:
            raise AfdbError(f"{option} {name} exists for the task {' and '.join(tasks)}, and not for {task}")
        notes = [
            f"{option} {name} is {outcome.meaning}. For {other.meaning}, write {other.spelling}."
            for other in found
            if outcome.is_users and other is not outcome
        ]
        return replace(
            outcome,
            name=outcome.spelling if name.lower() == outcome.spelling.lower() else outcome.column,
            task=task if task is not None and task in tasks else tasks[0],
            notes=(*outcome.notes, *notes),
        )

    def _with_colon(self, name: str, option: str) -> Outcome:
        head, colon, column = name.rpartition(":") if ":" in name else (name, "", "score")
        run, column = head.lower(), column.lower()
        if run.removeprefix("run_").isdigit() or run in {each.analysis for each in self._runs}:
            return run_outcome(self._snapshot, find_run(self._snapshot, run), column)
        if run.replace("_", "-") in named_queries("pattern") or head.startswith(("<", "{")):
            if column not in TRANSITION_MEASURES:
                choices = ", ".join(f"{head}:{measure}" for measure in TRANSITION_MEASURES)
                raise AfdbError(f"{option} {name}: a pattern's outcomes are {choices}")
            return transition_outcome(head, column)
        known = [
            each.column
            for each in (*self._named, *named_transitions())
            if each.numeric or option == "--adjust"
        ]
        raise AfdbError(
            f"{option} {name}: no {'run or pattern' if colon else 'outcome, column or run'} has that name."
            f"{did_you_mean(name.lower(), known)} `afdb outcomes CORPUS` lists the outcomes."
        )


def _of_task(found: list[Outcome], task: str) -> list[Outcome]:
    """Of afdb's measures with one name, that made for this task goes before that made for any."""
    measures = [each for each in found if each.is_measure]
    best = [each for each in measures if task in each.tasks] or [each for each in measures if not each.tasks]
    # Where none is of this task, the name keeps the meaning that it has for readings.
    best = best or [each for each in measures if READING in each.tasks] or measures
    if any(task in each.tasks for each in best):
        found = [each for each in found if each.source != AFDB or task in each.tasks]
    return [each for each in found if each not in measures or each in best]


def _meant(found: list[Outcome], name: str) -> list[Outcome]:
    """What a name may mean. The user's data goes before a measure, but not before a name that afdb fixes."""
    users = [each for each in found if each.is_users]
    if len({each.source for each in users}) == 1:
        users = [each for each in users if name in (each.column, each.spelling)] or users
    return users + [each for each in found if each.source == AFDB] or found
