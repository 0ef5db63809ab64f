"""One speaker's `deviation` in each text that they read, and how it changed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any

import polars as pl

from afdb.analyses.deviation.breakdown import recording_tables
from afdb.analyses.deviation.inputs import FEWEST_CONTROLS, BinnedCohort, InputParameters, binned_texts
from afdb.cohort.members import EXCLUSION_COLUMNS, ROLES, Cohort
from afdb.errors import AfdbError
from afdb.progress import log
from afdb.recordings.tasks import READING
from afdb.store.runs import Run, stored_runs
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.views.report.patient_case import MOST_CONTROLS, Case

_TABLES = ("speakers", "words", "features", "classes")
_NO_TEXT = "Without a text_id, a reading cannot be compared with the controls' readings."
_NOT_ALIGNED = "The readings are not aligned yet. Run `afdb align`, and make this page again."
_FAILED = "It could not be compared with the controls. `afdb run CORPUS deviation` says why."


@dataclass
class Scores:
    """`tables` has the speaker's rows of `deviation`'s, and `unscored` a reason for each other reading.

    `changes` has for each text its first and last occasion, and the difference where both were read.
    """

    tables: dict[str, list[pl.DataFrame]] = field(default_factory=lambda: {name: [] for name in _TABLES})
    changes: list[tuple[int, int, float]] = field(default_factory=list)
    unscored: dict[str, str] = field(default_factory=dict)
    controls: set[int] = field(default_factory=set)
    methods: list[str] = field(default_factory=list)

    def add(self, tables: Mapping[str, pl.DataFrame], speaker_id: str) -> None:
        """A run's notes, methods and filter may name other patients, so none of them is passed on."""
        for name, parts in self.tables.items():
            parts.append(tables[name].filter(speaker_id=speaker_id))
        self.controls.add(tables["speakers"].filter("in_norm", pl.col("speaker_id") != speaker_id).height)

    def table(self, name: str) -> pl.DataFrame:
        return pl.concat(self.tables[name], how="diagonal_relaxed")


def scores_of(snapshot: Snapshot, case: Case) -> Scores:
    """From the latest run that has all readings of a text, or else computed. Only a change needs both."""
    scores = Scores()
    own, controls = _comparable(case, scores.unscored)
    for run in _runs(snapshot) if own.height else ():
        scored = pl.col("recording_id").is_in(run.table("speakers")["recording_id"].implode())
        covered = own.filter(scored.all().over("text_id"))
        if covered.height:
            scores.add(run.tables, case.speaker_id)
            scores.methods.append(_run_method(run))
            own = own.join(covered, "recording_id", "anti", maintain_order="left")
            if covered["occasion"].n_unique() > 1:
                settings = {each.name: run.parameters[each.name] for each in fields(InputParameters)}
                for binned in _binned(snapshot, covered, controls, InputParameters(**settings)):
                    scores.changes += _change(binned)
    for binned in _binned(snapshot, own, controls, InputParameters()):
        scores.add(recording_tables(binned, profile=False), case.speaker_id)
        scores.changes += _change(binned)
    if own.height:
        scores.methods.append("Computed for this page, with the default input.")
    done = {each for rows in scores.tables["speakers"] for each in rows["recording_id"]}
    scores.unscored |= {each: _FAILED for each in own["recording_id"] if each not in done}
    return scores


def _comparable(case: Case, unscored: dict[str, str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The speaker's readings that can be scored, and the controls'. The others get their reason."""
    own, controls = (rows.filter(speech_task=READING) for rows in (case.own, case.controls))
    readers = dict(controls.group_by("text_id").len().rows())
    waiting = set(pl.concat([rows.filter("waiting")["text_id"] for rows in (own, controls)]))
    for recording_id, text_id, reason in own["recording_id", "text_id", "reason"].rows():
        if text_id is None:
            unscored[recording_id] = _NO_TEXT
        elif readers.get(text_id, 0) < FEWEST_CONTROLS:
            unscored[recording_id] = f"A score needs {FEWEST_CONTROLS} controls who read the same text."
        elif text_id in waiting:
            unscored[recording_id] = _NOT_ALIGNED
        elif reason:
            unscored[recording_id] = f"It could not be aligned: {reason}."
    nearest = pl.int_range(pl.len()).over("text_id") < MOST_CONTROLS
    return own.filter(~pl.col("recording_id").is_in(list(unscored))), controls.filter(nearest)


def _runs(snapshot: Snapshot) -> list[Run]:
    return [
        run
        for run in reversed(stored_runs(snapshot))
        if (run.analysis, run.status) == ("deviation", "current")
        and not run.is_older
        and run.parameters["by"].lower() == "role"
        and not run.parameters["groups"]
    ]


def _run_method(run: Run) -> str:
    settings: dict[str, Any] = run.parameters
    adjusted = f", adjusted for {', '.join(settings['adjust'])}" if settings["adjust"] else ""
    selected = ", on a selection of the speakers" if settings["where"] else ""
    return f"From stored run {run.run_id}, with the input {settings['input']}{adjusted}{selected}."


def _binned(
    snapshot: Snapshot, own: pl.DataFrame, controls: pl.DataFrame, parameters: InputParameters
) -> Iterator[BinnedCohort]:
    """Each text in which the speaker can be scored. A control's own page takes them for a patient."""
    if own.is_empty():
        return
    beside = controls.join(own, "text_id", "semi", maintain_order="left")
    members = pl.concat([own, beside], how="diagonal").sort("text_id", "speaker_id", "occasion")
    cohort = Cohort(
        members=members,
        group=members["occasion"].is_null().replace_strict([False, True], ROLES),
        groups=ROLES,
        paces=members.with_columns(speaking_rate=pl.lit(None, pl.Float64)).select("speaking_rate"),
        adjust={},
        scale=None,
        score=None,
        exclusions=pl.DataFrame(schema=dict.fromkeys(EXCLUSION_COLUMNS, pl.String)),
        text_id="",
        visit=None,
        task=READING,
    )
    with _logged():
        for binned in binned_texts(snapshot, cohort, parameters):
            with _logged():
                yield binned.scorable()


@contextmanager
def _logged() -> Iterator[None]:
    """An error may name another speaker, so it stays off the page."""
    try:
        yield
    except UnreadableFileError:
        raise
    except AfdbError as error:
        log.warning("%s", error)


def _change(binned: BinnedCohort) -> list[tuple[int, int, float]]:
    """As in `change`, only what was read at every visit counts."""
    if binned.cohort.members["occasion"].drop_nulls().n_unique() > 1:
        with _logged():
            shared = binned.at_shared_bins()
            own = shared.cohort.members.select("occasion", score=shared.scores()).drop_nulls()
            means = own.group_by("occasion").mean().sort("occasion").rows()
            if len(means) > 1:
                return [(means[0][0], means[-1][0], means[-1][1] - means[0][1])]
    return []
