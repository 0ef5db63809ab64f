"""Where the separation lies: in which pairs and speakers, and in which features and words."""

import numpy as np
import polars as pl

from afdb.analyses.separability.inputs import ClassifierInput
from afdb.analyses.separability.kernel import SpeakerKernel
from afdb.analyses.separability.protocol import Trials
from afdb.analyses.summaries import estimate_table, with_holm
from afdb.cohort.members import Cohort
from afdb.statistics.covariates import coefficient

_CHUNK_FITS = 2048


def pairs_and_speakers(
    cohort: Cohort, kernel: SpeakerKernel, trials: Trials, margin: float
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
        coverage=np.isfinite(kernel.values[:, kernel.frames_used, 0]).mean(axis=1),
    )
    rank = pl.struct("score", "membership").rank("ordinal").over("role").cast(pl.Int32)
    return pairs, speakers.with_columns(rank=rank).hstack(
        cohort.members.select("advanced", "location", "site")
    )


def patient_likeness(cohort: Cohort) -> pl.Expr:
    """Membership of the patients' group: unlike `score`, it means the same for a control."""
    return pl.when(pl.col("role") == cohort.groups[0]).then("membership").otherwise(1 - pl.col("membership"))


def features_and_words(given: ClassifierInput, trials: Trials) -> dict[str, pl.DataFrame]:
    """Each one's contribution to the lead in log odds, and how each feature's mean differs."""
    cohort, tracks, used = given.cohort, given.tracks, given.kernel.frames_used
    found = contributions(given.kernel, trials)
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
        {"position": given.axis.position[given.frames[used]], "contribution": found[used].sum(axis=1)}
    )
    by_word = by_frame.group_by(pl.col("position").cast(pl.Int32)).agg(
        pl.sum("contribution"), frames=pl.len()
    )
    words = given.axis.words.join(by_word, "position", maintain_order="left")
    return {"features": features.with_columns(share=share), "words": words.with_columns(share=share)}


def contributions(kernel: SpeakerKernel, trials: Trials) -> np.ndarray:
    """What each frame and channel adds to the held-out patient's lead in log odds over the held-out control.

    They sum to the mean lead. No fit has seen its pair, so what differs only by chance averages zero.
    """
    speakers = len(kernel.is_patient)
    parts = np.flatnonzero(kernel.chosen_parts(kernel.is_patient))
    couplings = np.zeros((len(parts), speakers, speakers))
    for start in range(0, len(trials.odds), _CHUNK_FITS):
        trained, weights, contrast = _coefficients(kernel, trials, slice(start, start + _CHUNK_FITS))
        for coupling, read in zip(couplings, kernel.read[parts], strict=True):
            mean = trained * read / np.maximum((trained * read).sum(axis=1, keepdims=True), 1)
            left, right = (each - mean * (each @ read)[:, None] for each in (weights, contrast))
            coupling += left.T @ right
    found = np.zeros(kernel.values.shape[1:])
    for part, coupling in zip(parts, couplings, strict=True):
        for frames, block in kernel.blocks(int(part)):
            found[frames] = np.einsum("sfc,sfc->fc", block, np.tensordot(coupling, block, 1))
    patients, controls = (
        (held >= 0).sum(axis=1) for held in (trials.splits.patients, trials.splits.controls)
    )
    return found / (patients @ controls)


def _coefficients(
    kernel: SpeakerKernel, trials: Trials, fits: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each (fits, speakers): who trained, and the sums of speakers that make the weights and the lead."""
    training, patients, controls = (each[fits] for each in trials.splits)
    rows = np.arange(len(training))[:, None]
    # The last column takes the padding.
    trained, weights, contrast = np.zeros((3, len(training), len(kernel.is_patient) + 1))
    trained[rows, training] = 1
    weights[rows, training] = trials.weights[fits]
    contrast[rows, patients] = (controls >= 0).sum(axis=1, keepdims=True)
    contrast[rows, controls] = -(patients >= 0).sum(axis=1, keepdims=True)
    if kernel.covariates.size:
        terms = kernel.covariates[training]
        slopes = np.linalg.pinv(terms - terms.mean(axis=1, keepdims=True), rtol=1e-6)
        for each in (weights, contrast):
            each[rows, training] -= np.einsum("ft,fts->fs", each[:, :-1] @ kernel.covariates, slopes)
    return trained[:, :-1], weights[:, :-1], contrast[:, :-1]
