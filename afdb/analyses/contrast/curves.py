"""The tracks round the anchors: each speaker's mean, and each group's with its intervals."""

import numpy as np
import polars as pl

from afdb.cohort.members import Cohort
from afdb.statistics.intervals import CRITICAL_Z, critical_t
from afdb.timebase import seconds_at

# Frames from the anchor. The anchor is the start of its frame, and a score stands at the frame's centre.
OFFSETS = np.arange(-10, 15)

_TRACES = 100


def cut_curves(tracks: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """(anchors, offsets, features) from (frames, features); NaN outside the recording."""
    frames = anchors[:, None] + OFFSETS
    inside = (frames >= 0) & (frames < len(tracks))
    return np.where(inside[:, :, None], tracks[np.clip(frames, 0, len(tracks) - 1)], np.nan)


def curve_tables(
    cohort: Cohort, curves: list[np.ndarray], features: list[str], draws: int, seed: int
) -> dict[str, pl.DataFrame]:
    """`curves`, `speaker_curves` and `traces`, from each member's `cut_curves`."""
    random = np.random.default_rng(seed)
    counts = np.array([np.isfinite(curve).sum(axis=0) for curve in curves])
    means = np.array([np.nansum(curve, axis=0) for curve in curves]) / np.where(counts, counts, np.nan)
    groups, traces = [], []
    for group, chosen in zip(cohort.groups, (cohort.is_patient, cohort.is_control), strict=True):
        columns = _group_curve(means[chosen], counts[chosen].sum(axis=0), draws, random)
        groups.append(_long(pl.DataFrame({"group": [group]}), features, **columns))
        pooled = np.concatenate([curves[member] for member in np.flatnonzero(chosen)])
        sample = pooled[np.sort(random.permutation(len(pooled))[:_TRACES])]
        traces.append(
            _long(pl.DataFrame({"group": group, "trace": np.arange(len(sample)) + 1}), features, value=sample)
        )
    speakers = cohort.members.select("speaker_id", group=cohort.group)
    return {
        "curves": pl.concat(groups),
        "speaker_curves": _long(speakers, features, mean=means),
        "traces": pl.concat(traces),
    }


def _group_curve(
    means: np.ndarray, transitions: np.ndarray, draws: int, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Speakers weigh alike. The paper's binomial interval takes every transition as independent instead."""
    known = np.isfinite(means)
    drawn = random.multinomial(len(means), np.full(len(means), 1 / len(means)), draws)
    weights = np.vstack([np.ones(len(means)), drawn])
    present = np.tensordot(weights, known, 1)
    mean, *resampled = np.tensordot(weights, np.where(known, means, 0), 1) / np.where(
        present, present, np.nan
    )
    margin = CRITICAL_Z * np.sqrt(mean * (1 - mean) / np.maximum(transitions, 1))
    low, high = _bootstrap_interval(mean, np.array(resampled), len(means))
    return {
        "mean": mean,
        "low": low,
        "high": high,
        "binomial_low": np.maximum(mean - margin, 0),
        "binomial_high": np.minimum(mean + margin, 1),
        "n_speakers": known.sum(axis=0),
        "n_transitions": transitions,
    }


def _bootstrap_interval(mean: np.ndarray, resampled: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Student's t on the bootstrap's standard error. Plain percentiles are too narrow for few speakers."""
    error = np.sqrt(np.mean(np.nan_to_num(resampled - mean) ** 2, axis=0) * count / (count - 1))
    margin = critical_t(count - 1) * error
    return np.maximum(mean - margin, 0), np.minimum(mean + margin, 1)


def _long(keys: pl.DataFrame, features: list[str], **columns: np.ndarray) -> pl.DataFrame:
    """A row for each key, offset and feature, from arrays with those axes."""
    grid = keys.join(
        pl.DataFrame({"offset_s": seconds_at(OFFSETS + 0.5)}), how="cross", maintain_order="left_right"
    )
    grid = grid.join(pl.DataFrame({"feature": features}), how="cross", maintain_order="left_right")
    return grid.with_columns(
        pl.Series(name, values.ravel(), nan_to_null=True) for name, values in columns.items()
    )
