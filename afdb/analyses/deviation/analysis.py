"""Score how far each recording lies from the controls, and in which words and features.

It learns nothing from the patients, so it also scores one new patient, or speakers without a role.

\b
Examples:
  afdb run study deviation --visit post --plot deviation.pdf
  afdb run study deviation --each-visit --input voice
  afdb results study deviation --table speakers
"""

from dataclasses import dataclass
from typing import Annotated

import polars as pl

from afdb.analyses.deviation.breakdown import recording_tables
from afdb.analyses.deviation.comparison import FEWEST_PATIENTS, summary
from afdb.analyses.deviation.inputs import FEWEST_CONTROLS, InputParameters, binned_cohort
from afdb.analyses.interface import Result
from afdb.analyses.options import CohortParameters
from afdb.analyses.summaries import cohort_tables
from afdb.cohort.selection import select_cohort
from afdb.cohort.visits import visit_order
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

_MAX_PERMUTATIONS = 100_000
# Each permutation goes through all values; above this many, the default number is smaller.
_MANY_VALUES = 4_000_000
# One control this far out among twenty already takes a fifth off the patients' scores.
_DOUBTFUL_SDS = 3.5


@dataclass(frozen=True, kw_only=True)
class Parameters(InputParameters, CohortParameters):
    each_visit: Annotated[bool, "Score the recordings of all visits, and summarise each visit apart."] = False
    permutations: Annotated[
        int | None, "Permutations of the roles; by default 999, or 199 on much speech."
    ] = None

    def __post_init__(self) -> None:
        if self.permutations is not None and not 19 <= self.permutations <= _MAX_PERMUTATIONS:
            raise AfdbError(
                f"--permutations {self.permutations}: give a number from 19 to {_MAX_PERMUTATIONS}"
            )


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    cohort = select_cohort(
        snapshot,
        parameters.selection,
        minimum=(0, FEWEST_CONTROLS),
        every_visit=parameters.each_visit,
        unlabelled=parameters.by.lower() == "role",
    )
    if cohort.members.filter(cohort.is_control, pl.col("role").ne_missing("control"))["visit"].n_unique() > 1:
        raise AfdbError(
            f"--each-visit: group {cohort.groups[1]} was recorded at several visits, and as the norm it "
            "would pool them. Choose one with --visit."
        )
    binned = binned_cohort(snapshot, cohort, parameters)
    cohort, tables = binned.cohort, recording_tables(binned)
    permutations = parameters.permutations or (199 if binned.readings.values.size > _MANY_VALUES else 999)
    overview = summary(binned, tables["speakers"], permutations, parameters.seed)
    notes = cohort.notes + [
        f"All controls have the same {name}, so the scores could not be adjusted for it."
        for name, values in cohort.adjust.items()
        if values.filter(cohort.is_control).n_unique() == 1
    ]
    if outlying := tables["speakers"].filter("outlying")["recording_id"].to_list():
        notes.append(
            f"Far from the other controls, and so left out of the norm: {', '.join(outlying)}. Listen to "
            "them, and check their role. They still count as controls in the AUC."
        )
    norm = tables["speakers"].filter("in_norm", ~pl.col("outlying"))
    if doubtful := norm.filter(pl.col("score") > _DOUBTFUL_SDS)["recording_id"].to_list():
        notes.append(
            f"Over {_DOUBTFUL_SDS} SDs from the other controls, which can be chance, and so still in the "
            f"norm: {', '.join(doubtful)}. That lowers every patient's score. Listen to them, and check "
            "their role; --where leaves them out."
        )
    if not (order := visit_order(cohort.members.filter(pl.col("role").ne_missing("control")))).known:
        notes.append(
            f"Neither days nor names tell the order of the visits {', '.join(order.visits)}, so they "
            "stand in that of the alphabet. The column days_since_treatment puts them in time order."
        )
    if overview["n_patient"].lt(FEWEST_PATIENTS).any():
        notes.append(
            f"The AUC and the heterogeneity need at least {FEWEST_PATIENTS} in group {cohort.groups[0]}. "
            "The table `speakers` has each recording's score."
        )
    methods = (
        f"{cohort.description} {binned.method} Individual limits are "
        "from Crawford and Howell's t, widened for skewness, and corrected over a recording's words by "
        "Holm's method and against each control's worst word."
    )
    if overview["n_patient"].ge(FEWEST_PATIENTS).any():
        methods += (
            " Heterogeneity is the ratio of the groups' dispersions round their own mean trajectories. "
            "Intervals (95%) are from a jackknife that rebuilt the norm without each speaker, and the AUC's "
            f"one-sided p is from up to {permutations} permutations of the roles"
            + (", or is the jackknife's p if that is larger." if cohort.covariates.size else ".")
        )
    scores = {"score": tables["speakers"]["score"].to_numpy()}
    return Result({"summary": overview, **tables, **cohort_tables(cohort, scores)}, methods, notes)
