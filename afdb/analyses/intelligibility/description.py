"""What a run tells its user, and its methods paragraph."""

from collections import Counter, defaultdict

import numpy as np

from afdb.analyses.intelligibility.best import model as best
from afdb.analyses.intelligibility.parameters import (
    JOINT,
    JOINT_BASE,
    NETWORKS,
    SUBSYSTEMS,
    SYSTEMS,
    voters,
)
from afdb.analyses.intelligibility.scaling import LEAST_READERS_A_CLASS, repeated_texts
from afdb.analyses.intelligibility.systems.runner import Systems
from afdb.analyses.intelligibility.uncertainty import PERMUTATIONS
from afdb.articulation.pretrained import DEFAULT_ENCODER


def notes(systems: Systems) -> list[str]:
    skipped, left_out = defaultdict(list), defaultdict(list)
    for system, reason in systems.skipped.items():
        skipped[reason].append(system)
    for system, reasons in systems.left_out.items():
        for reason, count in Counter(reasons.values()).items():
            left_out[f"{count} ({reason})"].append(system)
    found = [f"Not run: {', '.join(names)}: {reason}." for reason, names in skipped.items()]
    found += [f"Left out of {', '.join(names)}: {which}." for which, names in left_out.items()]
    if len(systems.results) > 1 and not {"svm", "duration"} & set(systems.results):
        found.append("There is no p without a baseline: add svm or duration to --systems.")
    if JOINT_BASE in systems.results and systems.without_compare:
        found.append(
            "The joint systems chose their five features from afdb's own measures, not from ComParE."
        )
    if {"prosody", JOINT_BASE} & set(systems.fits) and (count := _unvoiced(systems)):
        found.append(
            f"Praat found no pitch in {count} {systems.clips.unit}s. They are scored: their lack of voicing "
            "counts, and their other pitch and voice features take the training mean."
        )
    if one_sided := _sentence_counts(systems)[1]:
        found.append(
            f"{one_sided} sentences that many read have under {LEAST_READERS_A_CLASS} training "
            "speakers in one class, or none. They have no classifier of their own, and are scored pooled."
        )
    for need in ("text", "audio"):
        if count := (~best.supports(systems.clips.features, need)).sum():
            found.append(
                f"{count} {systems.clips.unit}s have no {need}: they were scored on the other features."
            )
    if "best" in systems.results and systems.parameters.adjust:
        found.append(
            "With --adjust no model is stored, since its scores would depend on this sample's covariates."
        )
    return found


def _unvoiced(systems: Systems) -> int:
    return int(np.sum(systems.prosody.unvoiced & systems.usable("prosody")))


def _sentence_counts(systems: Systems) -> tuple[int, int]:
    """Of the sentences that many read, those with a classifier in the first trial, and those without."""
    train = np.flatnonzero(systems.folds.within(systems.folds.trials[0].train))
    own = [enough for _, enough in repeated_texts(systems.clips, train)]
    return sum(own), len(own) - sum(own)


def methods(systems: Systems, detects: str, baseline: str | None) -> str:
    clips, parameters, ran = systems.clips, systems.parameters, set(systems.results)
    things = "sentences, cut by the word tier," if clips.unit == "sentence" else "recordings"
    own, folds = _sentence_counts(systems)[0], len(systems.folds.trials)
    by_sentence = (
        f"The subsystems had a classifier for each of {own} texts or sentences, and pooled any others."
        if own
        else "No sentence had its own classifier: the subsystems pooled, normalised for the text."
    )
    sentences = [
        f"{len(clips)} {things} of {clips.speakers.max() + 1} speakers were classified as "
        f"{detects} or not; {clips.poor.sum()} were of that class.",
        f"Only the patients' visit {parameters.visit} was used." if parameters.visit else "",
        f"The systems were: {', '.join(name for name in SYSTEMS if name in ran)}.",
        f"Systems were trained and tested on the speaker-disjoint sets of the column {parameters.split}."
        if parameters.split
        else f"Systems were tested on {folds} speaker-disjoint folds (seed {parameters.seed}).",
        f"best also used the mean and deviation of each channel in layer {encoder.layer} of "
        f"{parameters.encoder or DEFAULT_ENCODER} (SHA-256 of the weights: {encoder.digest})."
        if (encoder := systems.encoder)
        else "",
        "All scaling, selection, tuning and calibration used the training speakers only.",
        f"Features were adjusted for {', '.join(parameters.adjust)}." if parameters.adjust else "",
        by_sentence if set(systems.fits) & {*SUBSYSTEMS, JOINT_BASE} else "",
        f"Bayesian networks fused the out-of-fold decisions of {', '.join(voters(parameters))}."
        if ran & set(NETWORKS)
        else "",
        "The joint systems smoothed decisions within voice clusters of the test clips; their five added "
        f"features came from {'afdb' if systems.without_compare else 'ComParE 2016'}'s measures."
        if ran & set(JOINT)
        else "",
        "The 95% intervals of unweighted average recall come from a jackknife over speakers"
        + ("." if parameters.split else ", widened for the variance of refitting without each fold."),
        f"Systems were compared with {baseline} by {PERMUTATIONS:,} paired permutations of speakers, "
        "with Holm's correction."
        if baseline and len(ran) > 1
        else "",
    ]
    return " ".join(filter(None, sentences))
