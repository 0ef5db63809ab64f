"""The result tables of `separability`."""

import numpy as np
import polars as pl

from afdb.analyses.separability.attribution import contributions
from afdb.analyses.separability.material import Material
from afdb.analyses.separability.preparation import Prepared
from afdb.analyses.separability.protocol import Trials
from afdb.analyses.summaries import estimate_table, with_holm
from afdb.cohort.members import Cohort
from afdb.statistics.covariates import coefficient
from afdb.statistics.intervals import Estimate


def summary(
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
        "speaking_rate_ratio": cohort.speaking_rate_ratio(),
    }
    rows = [(measure, *sizes, *estimate) for measure, estimate in estimates.items()]
    table = estimate_table(rows, ["measure"], ["n_patient", "n_control"], Estimate._fields)
    return table.select("measure", *Estimate._fields, "n_patient", "n_control")


def pairs_and_speakers(
    cohort: Cohort, material: Material, trials: Trials, margin: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The matrix, and its means for each member. Within a group, `rank` 1 is the least separable."""
    is_patient = cohort.is_patient
    separated = trials.by_pair(trials.separated(margin), is_patient)
    patient_memberships, control_memberships = trials.memberships(is_patient)
    ids = cohort.members["speaker_id"]
    pairs = (
        ids.filter(is_patient)
        .to_frame("patient_id")
        .join(ids.filter(~is_patient).to_frame("control_id"), how="cross", maintain_order="left_right")
        .with_columns(
            separability=separated.ravel(),
            ordered=trials.by_pair(trials.ordered(), is_patient).ravel(),
            patient_membership=patient_memberships.ravel(),
            control_membership=control_memberships.ravel(),
        )
    )
    score, membership = np.empty((2, len(ids)))
    score[is_patient], score[~is_patient] = separated.mean(axis=1), separated.mean(axis=0)
    membership[is_patient], membership[~is_patient] = (
        patient_memberships.mean(axis=1),
        control_memberships.mean(axis=0),
    )
    speakers = cohort.identities().with_columns(
        score=score.round(12),
        membership=membership,
        coverage=np.isfinite(material.values[:, material.frames_used, 0]).mean(axis=1),
    )
    rank = pl.struct("score", "membership").rank("ordinal").over("role").cast(pl.Int32)
    return pairs, speakers.with_columns(rank=rank).hstack(
        cohort.members.select("advanced", "location", "site")
    )


def patient_likeness(cohort: Cohort) -> pl.Expr:
    """Membership of the patients' group: unlike `score`, it means the same for a control."""
    return pl.when(pl.col("role") == cohort.groups[0]).then("membership").otherwise(1 - pl.col("membership"))


def features_and_words(prepared: Prepared, trials: Trials) -> dict[str, pl.DataFrame]:
    """Each one's contribution to the lead in log odds, and how each feature's mean differs."""
    cohort, tracks, used = prepared.cohort, prepared.tracks, prepared.material.frames_used
    found = contributions(prepared.material, trials)
    # Shares of a lead that is not there would mean nothing.
    share = pl.col("contribution") / found.sum() if found.sum() > 0 else pl.lit(None, pl.Float64)
    rows = []
    for channel, names in enumerate(zip(tracks.channels, tracks.groups, strict=True)):
        track = tracks.values[:, used, channel]
        levels = np.nanmean(track - np.nanmean(track, axis=0), axis=1)
        effect = coefficient(levels, cohort.is_patient, cohort.covariates)
        rows.append((*names, len(levels), found[:, channel].sum(), *effect))
    numbers = ["contribution", "difference", "low", "high", "p"]
    features = with_holm(estimate_table(rows, ["feature", "feature_group"], ["n"], numbers))
    by_frame = pl.DataFrame(
        {"position": prepared.axis.position[prepared.frames[used]], "contribution": found[used].sum(axis=1)}
    )
    by_word = by_frame.group_by(pl.col("position").cast(pl.Int32)).agg(
        pl.sum("contribution"), frames=pl.len()
    )
    words = prepared.axis.words.join(by_word, "position", maintain_order="left")
    return {"features": features.with_columns(share=share), "words": words.with_columns(share=share)}
