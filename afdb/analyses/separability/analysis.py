"""Experiment B: can a classifier tell a held-out patient from a held-out control?

It gives the AUC, the matrix of pairs, each speaker's score, the features and words that carry the
difference, and a check for confounds.

\b
Examples:
  afdb run study separability --visit post --plot matrix.pdf
  afdb run study separability --input voice --adjust age,sex
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import polars as pl

from afdb.analyses.interface import Result
from afdb.analyses.options import CohortParameters
from afdb.analyses.separability.breakdown import features_and_words, pairs_and_speakers, patient_likeness
from afdb.analyses.separability.confounds import confound_checks, known_traits
from afdb.analyses.separability.designs import paper_design
from afdb.analyses.separability.inputs import (
    FEWEST_SPEAKERS,
    ClassifierInput,
    InputParameters,
    classifier_input,
)
from afdb.analyses.separability.protocol import (
    Settings,
    estimates,
    held_out_trials,
    jackknife_design,
    permutation_design,
)
from afdb.analyses.summaries import cohort_tables, estimate_table, speaking_rate_ratio
from afdb.cohort.members import Cohort
from afdb.cohort.selection import select_cohort
from afdb.errors import AfdbError
from afdb.statistics.covariates import explained_share
from afdb.statistics.intervals import Estimate
from afdb.store.snapshot import Snapshot

_LIMITS = {
    "draws": (1, 1000),
    "margin": (0.5, 0.999),
    "strength": (0.01, 10_000),
    "permutations": (19, 100_000),
}
# Most checks have few dimensions, in which a weakly regularised fit would follow noise and miss the confound.
_CONFOUND_STRENGTH = 10.0
_NOTABLE_SHARE = 1 / 3


@dataclass(frozen=True, kw_only=True)
class Parameters(InputParameters, CohortParameters):
    draws: Annotated[int, "Training groups drawn for each pair."] = 10
    margin: Annotated[float, "The membership that both of a pair must reach."] = 0.6
    strength: Annotated[float, "Inverse regularisation, relative to the training speakers' spread."] = 100.0
    permutations: Annotated[int, "Permutations of the roles for the p-value."] = 999

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise AfdbError(f"--{name} {getattr(self, name)}: give a number from {least} to {most}")

    @property
    def settings(self) -> Settings:
        return Settings(self.draws, self.margin, self.strength, self.permutations, self.seed)


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    cohort = select_cohort(snapshot, parameters.selection, minimum=FEWEST_SPEAKERS)
    given = classifier_input(snapshot, cohort, parameters)
    cohort, kernel, settings = given.cohort, given.kernel, parameters.settings
    trials = held_out_trials(kernel, settings)
    unread = np.isnan(kernel.values[:, :, 0])
    confounds, warnings = confound_checks(
        snapshot, cohort, unread, replace(settings, strength=_CONFOUND_STRENGTH)
    )
    pairs, speakers = pairs_and_speakers(cohort, kernel, trials, settings.margin)
    return Result(
        {
            "summary": _summary(cohort, *estimates(kernel, trials, settings), settings.draws, confounds),
            "pairs": pairs,
            "speakers": speakers.sort(pl.col("role") != cohort.groups[0], "rank"),
            **features_and_words(given, trials),
            "confounds": confounds,
            **cohort_tables(cohort, {"score": speakers.select(patient_likeness(cohort)).to_series()}),
        },
        _methods(given, parameters),
        cohort.notes + warnings + _adjustment_notes(cohort),
    )


def _adjustment_notes(cohort: Cohort) -> list[str]:
    share = explained_share(cohort.is_patient, cohort.covariates)
    note = (
        f"--adjust {','.join(cohort.adjust)} explains {share:.0%} of who is in which group. The AUC is that "
        "of the difference which remains, and understates the whole."
    )
    return [note] if share > _NOTABLE_SHARE else []


def _summary(
    cohort: Cohort, auc: Estimate, separability: Estimate, draws: int, confounds: pl.DataFrame
) -> pl.DataFrame:
    sizes = int(cohort.is_patient.sum()), int(cohort.is_control.sum())
    checks = confounds.select("confound", "auc", "low", "high", "p_adjusted").rows()
    estimates = {
        "auc": auc,
        "separability": separability,
        "fits": Estimate(sizes[0] * sizes[1] * draws),
        "p": Estimate(auc.p),
        **{f"confound_{name}": Estimate(*estimate) for name, *estimate in checks},
        "speaking_rate_ratio": speaking_rate_ratio(cohort),
    }
    rows = [(measure, *sizes, *estimate) for measure, estimate in estimates.items()]
    table = estimate_table(rows, ["measure"], ["n_patient", "n_control"], Estimate._fields)
    return table.select("measure", *Estimate._fields, "n_patient", "n_control")


def _methods(given: ClassifierInput, parameters: Parameters) -> str:
    is_patient = given.cohort.is_patient
    traits = " and ".join(known_traits(given.cohort.members))
    main = paper_design(is_patient, parameters.draws)
    jackknife, permuted = (
        design(is_patient, parameters.settings) for design in (jackknife_design, permutation_design)
    )
    return (
        f"{given.cohort.description} Each pair of speakers, one from each group, was classified by "
        f"L2-regularised logistic regression (C = {parameters.strength:g} over the training speakers' mean "
        f"squared distance from their mean), trained on {main.size} other speakers of each group in each of "
        f"{parameters.draws} draws"
        + (", with one fit serving several of the pairs that it had not seen" if main.shared else "")
        + f". The input was the aligned {given.tracks.description}"
        + (", as logarithms," if parameters.input == "articulation" else "")
        + f" over the {len(given.kernel.frames_used)} frames of "
        + (f"the pattern {parameters.pattern}" if parameters.pattern else "speech")
        + " that 90% of each group had read; gaps took the training mean. A pair was separated if both "
        f"memberships reached {parameters.margin:g}. Intervals (95%) are from a jackknife that refitted "
        f"without each speaker (training groups of {jackknife.size}), and p is from up to "
        f"{parameters.permutations} permutations of the roles (training groups of {permuted.size}). The test "
        "was repeated on the pauses alone"
        + (f", on {traits} alone," if traits else "")
        + " and on which frames were missing, with Holm's correction."
    )
