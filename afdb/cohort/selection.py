"""Who takes part in an analysis, with every exclusion and its reason."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import polars as pl

from afdb.alignment.trajectories import alignment_status
from afdb.cohort.members import EXCLUSION_COLUMNS, ROLES, UNLABELLED, Cohort, TooFewError
from afdb.cohort.names import column_named, listed, spelt_as
from afdb.cohort.outcomes import Outcome
from afdb.cohort.paces import reading_paces
from afdb.cohort.resolver import Resolver
from afdb.errors import AfdbError
from afdb.recordings.tasks import MISMATCH, MISMATCHES, NOT_ITS_TASK, READING, mismatch_note
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition

_CONTROL = pl.col("role").eq_missing("control")
_KEPT = pl.col("reason").is_null()
_NO_RECORDING = "no recording"

# Who else takes part: nobody, the speakers without a recording, or also the visits without one.
Unrecorded = Literal["speakers", "visits"] | None


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The options of the same names."""

    where: str | None = None
    task: str | None = None
    text: str | None = None
    visit: str | None = None
    by: str = "role"
    groups: tuple[str, ...] = ()
    adjust: tuple[str, ...] = ()
    scale: str | None = None


def select_cohort(
    snapshot: Snapshot,
    selection: Selection,
    *,
    aligned: bool = True,
    minimum: tuple[int, int] = (3, 3),
    every_visit: bool = False,
    unlabelled: bool = False,
    adjust_controls: bool = True,
) -> Cohort:
    """Two groups with one recording a speaker, or an error if they have fewer speakers than `minimum`.

    Without `aligned`, recordings need no alignment and may be of any text. With `every_visit`, a patient
    has a recording for each visit. With `unlabelled`, speakers without a role form a third group.
    Without `adjust_controls`, only the patients need the covariates.
    """
    if aligned and selection.task not in (None, READING):
        raise AfdbError(
            f"--task {selection.task}: this needs an aligned text, which only the task reading has"
        )
    candidates = (
        Candidates.matching(snapshot, selection.where, selection.task, unrecorded="speakers")
        .by_column(selection.by, selection.groups, unlabelled=unlabelled)
        .of_text(selection.text, required=aligned)
        .at_visit(selection.visit, every_visit=every_visit)
    )
    if aligned and candidates.text_id is not None:
        candidates = candidates.aligned()
    candidates = candidates.one_recording_a_speaker(every_visit=every_visit)
    return candidates.cohort(selection.adjust, selection.scale, adjust_controls=adjust_controls).checked(
        minimum
    )


def select_scored(
    snapshot: Snapshot,
    selection: Selection,
    score: Outcome,
    *,
    every_visit: bool = False,
    two_groups: bool = False,
) -> Cohort:
    """The speakers other than controls, or `two_groups`, with their score: a row each, or one for each visit.

    The recordings of one visit are averaged. A questionnaire or a speaker's own score needs no recording.
    """
    if every_visit and score.level == "speaker":
        raise AfdbError(f"--score {score.name} has one value a speaker, so it cannot change between visits")
    resolver = Resolver(snapshot, score.task if score.has_task else selection.task)
    named = [score, *(resolver.find(name, "--adjust") for name in selection.adjust)]
    named += [resolver.number(selection.scale, "--scale")] if selection.scale else []
    by_visit = not score.has_task and any(each.level == "visit" and not each.has_task for each in named)
    candidates = Candidates.of_any_task(
        snapshot, selection.where, resolver, "visits" if by_visit else "speakers"
    )
    candidates = candidates.by_column(selection.by, selection.groups) if two_groups else candidates.patients()
    candidates = candidates.of_task(score.task) if score.has_task else candidates.recorded_or_not()
    candidates = candidates.of_text(selection.text, required=False)
    if selection.visit is not None:
        candidates = candidates.at_visit(selection.visit).scored(score)
    elif any(each.level != "speaker" for each in named):
        # Visits without this score raise no question of which one is meant.
        candidates = candidates.scored(score).at_visit(None, every_visit=every_visit)
    else:
        candidates = candidates.scored(score)
    candidates = candidates if every_visit else candidates.one_visit_a_speaker()
    return candidates.averaged(every_visit=every_visit).cohort(selection.adjust, selection.scale)


@dataclass(frozen=True)
class Candidates:
    """The recordings that a selection narrows down, step by step. Its last step is `cohort`.

    `state` has each one's `row` in `matched`, the columns that the steps need, its `group`, its `score`, and
    the `reason` why it is left out. So no column of the user's can be taken for one of these.
    """

    snapshot: Snapshot
    outcomes: Resolver
    matched: pl.DataFrame
    state: pl.DataFrame
    groups: tuple[str, str] = ROLES
    text_id: str | None = None
    visit: str | None = None
    task: str | None = None
    score: Outcome | None = None

    @classmethod
    def matching(
        cls, snapshot: Snapshot, where: str | None, task: str | None = None, *, unrecorded: Unrecorded = None
    ) -> Self:
        """The recordings of `--task` that pass `--where`, grouped by role."""
        return cls.of_any_task(snapshot, where, Resolver(snapshot, task), unrecorded).of_task(task or READING)

    @classmethod
    def of_any_task(
        cls, snapshot: Snapshot, where: str | None, outcomes: Resolver, unrecorded: Unrecorded
    ) -> Self:
        matched = matching_rows(snapshot, where, unrecorded=unrecorded)
        state = matched.select(
            *(
                "speaker_id",
                "recording_id",
                "text_id",
                "speech_task",
                "visit",
                "days_since_treatment",
                "role",
            ),
            group="role",
            score=pl.lit(None, pl.Float64),
            reason=pl.when(pl.col("recording_id").is_null()).then(pl.lit(_NO_RECORDING)),
        )
        return cls(snapshot, outcomes, matched, state.with_row_index("row"))

    @property
    def rows(self) -> pl.DataFrame:
        """The candidates' rows of the view `cohort`, those left out included."""
        return self.matched[self.state["row"]]

    def leave_out(self, which: pl.Series, reason: str) -> Self:
        """`which` has a value for each of `rows`. The first reason stands."""
        return self._left_out(pl.lit(which), pl.lit(reason))

    def labelled(self, labels: pl.Series, groups: tuple[str, str], reason: str) -> Self:
        """Groups from a label for each of `rows`. One without a label is left out for this reason."""
        grouped = replace(self, state=self.state.with_columns(group=labels), groups=groups)
        return grouped.leave_out(labels.is_null(), reason)

    def by_column(self, by: str, wanted: Sequence[str] = (), *, unlabelled: bool = False) -> Self:
        """The two groups of `--by` and `--groups`."""
        column = self.rows[column_named(self.matched, by, "--by")]
        labels = column.cast(pl.String)
        if column.dtype.is_float():
            labels = labels.str.strip_suffix(".0")
        levels = labels.drop_nulls().unique().sort(descending=column.dtype == pl.Boolean).to_list()
        groups = [spelt_as(each, levels, "--groups") for each in wanted]
        groups = groups or (list(ROLES) if column.name == "role" else levels)
        if len(groups) != 2 or groups[0] == groups[1]:
            raise AfdbError(
                f"Name two groups with --groups. The values of {column.name} are: {listed(levels)}"
            )
        labels = labels.fill_null(UNLABELLED) if unlabelled else labels
        grouped = self.labelled(labels, (groups[0], groups[1]), f"no {column.name}")
        state = grouped.state.filter(pl.col("group").is_in([*groups, UNLABELLED]).fill_null(True))
        if state.filter(_KEPT).select((pl.col("group").n_unique().over("speaker_id") > 1).any()).item():
            raise AfdbError(
                f"--by {column.name} puts a speaker in both groups. The analysis `change` compares visits."
            )
        return replace(grouped, state=state)

    def patients(self) -> Self:
        """Everyone but the controls, as one group."""
        return replace(self, state=self.state.filter(~_CONTROL).with_columns(group=pl.lit(ROLES[0])))

    def of_task(self, task: str) -> Self:
        """Tasks are never pooled."""
        if (
            task not in (tasks := self.state["speech_task"].drop_nulls().unique().sort())
            and MISMATCH in tasks
        ):
            raise TooFewError(mismatch_note(self.snapshot.sql(MISMATCHES).rows()))
        if len(tasks) and task not in tasks:
            raise TooFewError(
                f"No selected recording is of the task {task}. Choose with --task from: {listed(tasks)}"
            )
        mismatched = self.rows.select(
            (pl.col("speech_task") == MISMATCH) & (pl.col("task").cast(pl.String) == task)
        ).to_series()
        other = (pl.col("speech_task") != task).fill_null(False) & ~pl.col("reason").eq_missing(NOT_ITS_TASK)
        checked = self.leave_out(mismatched.fill_null(False), NOT_ITS_TASK)
        return replace(checked._not_asked_for(other, f"no recording of the task {task}"), task=task)

    def recorded_or_not(self) -> Self:
        """For a score that needs no recording."""
        return replace(self, state=self.state.with_columns(pl.col("reason").replace(_NO_RECORDING, None)))

    def of_text(self, wanted: str | None, *, required: bool) -> Self:
        """The readings of `--text`. Or, if one is `required`, of the text that both groups read."""
        if wanted is None and not required:
            return self
        readings = self.state.filter(_KEPT).drop_nulls("text_id")
        texts = readings["text_id"].unique().sort().to_list()
        if wanted is not None:
            text_id = spelt_as(wanted, texts, "--text")
        else:
            first, second = (set(readings.filter(group=group)["text_id"]) for group in self.groups)
            texts = sorted(first & second or second) or texts
            if len(texts) > 1:
                raise AfdbError(f"Several texts were read: {listed(texts)}. Choose one with --text.")
            if not texts:
                return self._left_out(pl.lit(True), pl.lit("no text_id, so it cannot be aligned"))
            [text_id] = texts
        other = pl.col("text_id").ne_missing(text_id)
        return replace(self._not_asked_for(other, f"no recording of text {text_id}"), text_id=text_id)

    def at_visit(self, wanted: str | None, *, every_visit: bool = False, advice: str | None = None) -> Self:
        """The patients at `--visit`, or at their only one. Several are an error, but for `every_visit`."""
        patients = self.state.filter(_KEPT & ~_CONTROL)
        visits = patients["visit"].unique().sort(nulls_last=True)
        if wanted is not None:
            # A visit that only lacks this task is no mistake in the option.
            known = self.matched.filter(~_CONTROL)["visit"].drop_nulls().unique().sort()
            visit = spelt_as(wanted, known.to_list(), "--visit")
            other = ~_CONTROL & pl.col("visit").ne_missing(visit)
            return replace(self._not_asked_for(other, f"not recorded at visit {visit}"), visit=visit)
        if not every_visit:
            _refuse_pooling(patients, visits, advice)
        return replace(self, visit=visits[0] if len(visits) == 1 else None)

    def aligned(self) -> Self:
        status = alignment_status(self.snapshot, self.state.filter(_KEPT)["recording_id"].to_list())
        status = self.state.select("recording_id").join(status, "recording_id", "left", maintain_order="left")
        reason = pl.concat_str(pl.lit("not aligned"), status["reason"], separator=": ", ignore_nulls=True)
        return self._left_out(pl.lit(status["aligned"].eq_missing(False)), reason)

    def one_recording_a_speaker(self, *, every_visit: bool = False) -> Self:
        """The first recording stands for its speaker; a control's from the patients' visit comes first."""
        occasion = pl.when(~_CONTROL & pl.lit(every_visit)).then("visit")
        repeat = pl.int_range(pl.len()).over("speaker_id", occasion) > 0
        return self._by_preference()._left_out(repeat, pl.lit("another recording stands for this speaker"))

    def one_visit_a_speaker(self) -> Self:
        """All recordings of one visit: a control counts at the patients' visit, or else at their first."""
        other = pl.col("visit").ne_missing(pl.col("visit").first().over("speaker_id"))
        return self._by_preference()._left_out(other, pl.lit("another visit stands for this speaker"))

    def scored(self, score: Outcome) -> Self:
        """Those who have this score. It is computed for nobody else than those who are kept."""
        kept = self.state.filter(_KEPT)["row"]
        values = score.within(self.snapshot, self.matched[kept]).cast(pl.Float64).fill_nan(None)
        reason = f"no score: it needs {score.needs}" if score.needs else "no score"
        if len(kept) and not values.count():
            needs = [f"it needs {score.needs}"] if score.needs else []
            why = "; ".join([*score.problems(self.snapshot), *needs])
            raise TooFewError(f"None of the selected speakers has {score.name}{': ' if why else ''}{why}.")
        scores = pl.col("row").replace_strict(kept, values, default=None, return_dtype=pl.Float64)
        scored = replace(self, state=self.state.with_columns(score=scores), score=score)
        return scored._left_out(pl.col("score").is_null(), pl.lit(reason))

    def averaged(self, *, every_visit: bool = False) -> Self:
        """One row for each speaker, or for each of their visits, with the mean of its recordings' scores."""
        unit = ["speaker_id", "visit"] if every_visit else ["speaker_id"]
        state = self.state.sort(
            ~_KEPT, pl.col("speech_task").ne_missing(self.task or READING), "row"
        ).with_columns(pl.col("score").filter(_KEPT).mean().over(unit))
        return replace(self, state=state.unique(unit, keep="first"))

    def cohort(
        self, adjust: Sequence[str] = (), scale: str | None = None, *, adjust_controls: bool = True
    ) -> Cohort:
        """Those who are kept and have every covariate, with the values of `--adjust` and `--scale`."""
        state = self.state.sort("row")
        kept = state.filter(_KEPT)
        members = self.matched[kept["row"]]
        covariates = [self.outcomes.find(name, "--adjust") for name in adjust]
        rated = None if scale is None else self.outcomes.number(scale, "--scale")
        named = [each for each in (self.score, *covariates, rated) if each is not None]
        cohort = Cohort(
            members=members,
            group=kept["group"],
            groups=self.groups,
            paces=_paces(self.snapshot, members),
            adjust={each.name: each.of(self.snapshot, members) for each in covariates},
            scale=None if rated is None else rated.at_visits(self.snapshot, members),
            score=None if self.score is None else kept["score"],
            exclusions=state.filter(~_KEPT).select(EXCLUSION_COLUMNS),
            text_id=self.text_id or "",
            visit=self.visit,
            task=self.task,
            adjust_controls=adjust_controls,
            remarks=tuple(note for each in named for note in each.notes),
        )
        for name in cohort.adjust:
            needs_it = cohort.members["role"].ne_missing("control") | adjust_controls
            cohort = cohort.without(cohort.adjust[name].is_null() & needs_it, f"no {name} to adjust for")
        return replace(cohort, exclusions=cohort.exclusions.sort("speaker_id", "recording_id"))

    def _left_out(self, which: pl.Expr, reason: pl.Expr) -> Self:
        state = self.state.with_columns(pl.col("reason").fill_null(pl.when(which).then(reason)))
        return replace(self, state=state)

    def _not_asked_for(self, which: pl.Expr, reason: str) -> Self:
        """Such a recording is listed as left out only if its speaker has no other."""
        state = self.state.filter(~which | which.all().over("speaker_id"))
        return replace(self, state=state)._left_out(which, pl.lit(reason))

    def _by_preference(self) -> Self:
        order = [~_KEPT, pl.col("visit").ne_missing(self.visit), "days_since_treatment", "recording_id"]
        return replace(self, state=self.state.sort(order, nulls_last=True))


def matching_rows(snapshot: Snapshot, where: str | None, *, unrecorded: Unrecorded = None) -> pl.DataFrame:
    """The rows of the view `cohort` that pass, by speaker. One that is `unrecorded` has no `recording_id`."""
    condition = checked_condition(where)
    query = f"FROM everyone cohort WHERE {condition}"
    if re.search(r"\b(visit|days_since_treatment)\b", condition, re.IGNORECASE):
        # A control who was recorded once passes if they would at any patient's visit.
        query += f""" OR cohort.recording_id IN (SELECT recording_id FROM (
            SELECT once.* REPLACE (seen.visit AS visit, seen.days_since_treatment AS days_since_treatment)
            FROM (
                FROM everyone WHERE role = 'control'
                QUALIFY count(DISTINCT visit) OVER (PARTITION BY speaker_id, text_id) <= 1
            ) once, (SELECT DISTINCT visit, days_since_treatment FROM recordings) seen
        ) cohort WHERE {condition})"""
    everyone = " UNION ALL BY NAME ".join(["FROM cohort", *_unrecorded(unrecorded)])
    rows = snapshot.sql(f"WITH everyone AS ({everyone}) {query} ORDER BY speaker_id, recording_id, visit")
    if rows.is_empty():
        raise AfdbError(f"Nobody matches --where {where}" if where else "The corpus has no recordings")
    return rows


def _unrecorded(unrecorded: Unrecorded) -> list[str]:
    """Queries for the rows that the view `cohort` lacks."""
    speakers = "speakers LEFT JOIN tumours USING (speaker_id)"
    if unrecorded != "visits":
        return [f"FROM {speakers} ANTI JOIN recordings USING (speaker_id)"] if unrecorded else []
    return [
        f"FROM {speakers} ANTI JOIN recordings USING (speaker_id) ANTI JOIN visits USING (speaker_id)",
        f"""SELECT s.* REPLACE (coalesce(v.age, s.age) AS age), v.* EXCLUDE (speaker_id, age)
        FROM (FROM visits ANTI JOIN recordings USING (speaker_id, visit)) v
        JOIN (FROM {speakers}) s USING (speaker_id)""",
    ]


def _refuse_pooling(patients: pl.DataFrame, visits: pl.Series, advice: str | None) -> None:
    if len(visits) > 1:
        raise AfdbError(
            f"The patients were recorded at several visits: {listed(visits.fill_null('(none)'))}. "
            "Visits are never pooled: choose one with --visit. "
            + (advice or "`deviation --each-visit` scores them all, and `change` compares them.")
        )
    refuse_unnamed_visits(patients)


def refuse_unnamed_visits(rows: pl.DataFrame) -> None:
    """Raise if a patient's recordings without a visit's name are from several days."""
    unnamed = rows.filter(~_CONTROL, pl.col("visit").is_null()).drop_nulls("days_since_treatment")
    if (unnamed.group_by("speaker_id").agg(days=pl.n_unique("days_since_treatment"))["days"] > 1).any():
        raise AfdbError(
            "Some patients were recorded on several days, and visits are never pooled. Name them in the "
            'recordings sheet\'s column `visit`, or choose with --where, such as "days_since_treatment > 0".'
        )


def _paces(snapshot: Snapshot, members: pl.DataFrame) -> pl.DataFrame:
    """Unasked, the paces are worked out only where everyone read one text."""
    readings = members.filter(speech_task=READING).drop_nulls("text_id")
    paces = reading_paces(snapshot, readings if readings["text_id"].n_unique() == 1 else readings.clear())
    found = members.select("recording_id").join(paces, "recording_id", "left", maintain_order="left")
    return found.drop("recording_id")
