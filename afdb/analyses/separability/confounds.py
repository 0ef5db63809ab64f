"""The same test on things that are not articulation."""

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import mfcc
from afdb.analyses.separability.kernel import SpeakerKernel
from afdb.analyses.separability.protocol import Settings, estimates, held_out_trials
from afdb.analyses.summaries import estimate_table, with_holm
from afdb.analyses.tracks import map_audio
from afdb.articulation.features import COLUMN, PRESENT
from afdb.cohort.members import Cohort
from afdb.recordings.scores import stored_scores
from afdb.recordings.speech import set_aside
from afdb.statistics.covariates import design
from afdb.statistics.intervals import ALPHA, Estimate
from afdb.store.snapshot import Snapshot

_WARNINGS = {
    "pauses": "the sound of their pauses alone, so the room or the equipment may explain the result",
    "age_sex": "age and sex alone, which --adjust age,sex takes out of the result",
    "missing": "which frames they left unread, so they did not read the same amount of the text",
}
# Frames this near to speech may hold its echo.
_GUARD_FRAMES = 5
_FEWEST_FRAMES = 10


def confound_checks(
    snapshot: Snapshot, cohort: Cohort, unread: np.ndarray, settings: Settings
) -> tuple[pl.DataFrame, list[str]]:
    """A row for each check, and what the user must be told. `unread` is (members, frames)."""
    members, is_patient = cohort.members, cohort.is_patient
    has_audio = members["audio_file"].null_count() == 0
    known = known_traits(members)
    inputs = {
        "pauses": _standardised(_pauses(snapshot, members, has_audio)),
        "age_sex": _standardised(design(members, known)),
        "missing": unread[:, unread.any(axis=0)].astype(float),
    }
    remarks = {
        "pauses": None
        if has_audio
        else "the room could not be tested without audio; the pauses' scores stand in",
        "age_sex": "; ".join(
            f"{name} is unknown for {unknown} speakers"
            if name in known
            else f"{name} could not be tested: it is unknown"
            for name in ("age", "sex")
            if (unknown := members[name].null_count())
        ),
        "missing": None,
    }
    rows = []
    for check, values in inputs.items():
        # Where all speakers are alike, every pair is a tie.
        estimate = Estimate(None) if check == "age_sex" and not known else Estimate(0.5, 0.5, 0.5, 1.0)
        if np.ptp(values, axis=0).any():
            kernel = SpeakerKernel(values[:, None, :], is_patient)
            estimate = estimates(kernel, held_out_trials(kernel, settings), settings)[0]
        rows.append((check, is_patient.sum(), (~is_patient).sum(), *estimate))
    table = with_holm(
        estimate_table(rows, ["confound"], ["n_patient", "n_control"], ["auc", "low", "high", "p"])
    )
    table = table.with_columns(
        confounded=pl.col("p_adjusted") < ALPHA,
        remark=pl.Series([remark or None for remark in remarks.values()], dtype=pl.String),
    )
    notes = [
        f"Confound: the groups can be told apart (AUC {auc:.2f}) by {_WARNINGS[check]}."
        for check, auc in table.filter("confounded").select("confound", "auc").rows()
    ]
    return table, notes + [f"Confound check: {remark}." for remark in remarks.values() if remark]


def known_traits(members: pl.DataFrame) -> list[str]:
    return [name for name in ("age", "sex") if members[name].count()]


def _pauses(snapshot: Snapshot, members: pl.DataFrame, has_audio: bool) -> np.ndarray:
    """Each recording's median MFCCs in its pauses, or without audio, its median scores there."""
    ids = members["recording_id"].to_list()
    frames, medians, asides = {}, {}, set_aside(snapshot, ids)
    for recording_id, scores in stored_scores(snapshot, ids):
        counts = ~asides[recording_id].mask(len(scores))
        frames[recording_id] = _pause_frames(scores[:, COLUMN["manner_null"]] * counts)
        medians[recording_id] = np.median(scores[frames[recording_id]], axis=0)

    def spectrum(samples: np.ndarray, row: int) -> np.ndarray:
        return np.median(mfcc(samples).take(frames[ids[row]], axis=0, mode="clip"), axis=0)

    return np.array(
        list(map_audio(snapshot, members, spectrum) if has_audio else map(medians.__getitem__, ids))
    )


def _pause_frames(silence: np.ndarray) -> np.ndarray:
    """The frames well inside pauses, or if there are hardly any, the most silent."""
    padded = np.pad(silence, _GUARD_FRAMES, mode="edge")
    surrounded = (
        np.lib.stride_tricks.sliding_window_view(padded, 2 * _GUARD_FRAMES + 1).min(axis=1) >= PRESENT
    )
    if surrounded.sum() >= _FEWEST_FRAMES:
        return np.flatnonzero(surrounded)
    return np.argsort(-silence, kind="stable")[:_FEWEST_FRAMES]


def _standardised(values: np.ndarray) -> np.ndarray:
    varying = values[:, np.ptp(values, axis=0) > 0]
    return varying / varying.std(axis=0)
