"""Score how far each recording lies from the controls, and in which words and features.

It learns nothing from the patients, so it also scores one new patient, or speakers without a role.

\b
Examples:
  afdb run study deviation --visit post --plot deviation.pdf
  afdb run study deviation --each-visit --input voice
  afdb results study deviation --table speakers
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import polars as pl

from afdb.analyses.deviation.breakdown import recording_tables
from afdb.analyses.deviation.comparison import FEWEST_PATIENTS, summary
from afdb.analyses.deviation.inputs import FEWEST_CONTROLS, binned_cohort
from afdb.analyses.interface import Result
from afdb.analyses.options import CohortParameters
from afdb.analyses.summaries import cohort_tables
from afdb.cohort.selection import select_cohort
from afdb.cohort.visits import visit_order
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

Input = Literal["trajectories", "precision", "voice", "mfcc"]
INPUT_HELP = (
    "Distance between articulatory features, the posterior of the expected phones, the voice's "
    "aperiodicity (which suits voice disorders), or distance between MFCCs."
)
FEATURES_HELP = "Use only these features or groups, such as manner,place_velar."

_MEASURES = {
    "trajectories": "its articulation's squared distance from the controls' mean, over their variance",
    "mfcc": "its MFCCs' squared distance from the controls' mean, over their variance",
    "precision": "one minus the posterior of the expected phone",
    "voice": "its aperiodicity in sonorants (cepstral peak prominence, and autocorrelation in two bands)",
}
_MAX_PERMUTATIONS = 100_000
# Each permutation goes through all values; above this many, the default number is smaller.
_MANY_VALUES = 500_000


@dataclass(frozen=True, kw_only=True)
class Parameters(CohortParameters):
    each_visit: Annotated[bool, "Score the recordings of all visits, and summarise each visit apart."] = False
    input: Annotated[Input, INPUT_HELP] = "trajectories"
    features: Annotated[tuple[str, ...], FEATURES_HELP] = ()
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
    binned = binned_cohort(snapshot, cohort, parameters.input, parameters.features)
    cohort, tables = binned.cohort, recording_tables(binned)
    permutations = parameters.permutations or (199 if binned.readings.values.size > _MANY_VALUES else 999)
    overview = summary(binned, tables["speakers"], permutations, parameters.seed)
    notes = cohort.notes + [
        f"All controls have the same {name}, so the scores could not be adjusted for it."
        for name, values in cohort.adjust.items()
        if values.filter(cohort.is_control).n_unique() == 1
    ]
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
        f"{cohort.description} {score_method(parameters.input, parameters.features)} Individual limits are "
        "from Crawford and Howell's t, corrected over a recording's words by Holm's method and against each "
        "control's worst word."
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


def score_method(input: str, features: tuple[str, ...]) -> str:
    """A sentence for a methods paragraph."""
    return (
        f"A recording's deviation was {_MEASURES[input]}"
        + (f" ({', '.join(features)})" if features else "")
        + ", averaged over the aligned speech that it had read; its logarithm was standardised against "
        "left-out controls at the same places."
    )
