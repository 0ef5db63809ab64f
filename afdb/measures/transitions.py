"""How fully and how fast each speaker makes a transition. Times lie between frames, by interpolation."""

from collections.abc import Callable

import numpy as np
import polars as pl

from afdb.alignment.places.votes import MAJORITY
from afdb.articulation.features import COLUMN, PRESENT
from afdb.kernels import kernel
from afdb.recordings.scores import stored_scores
from afdb.statistics.intervals import mean
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at, seconds_at

MEASURES = ("attainment", "rise_time_s", "delay_s", "missed")

# The alignment may be off by this many frames.
_SLACK = 2
# How far from its anchor a transition's peak and foot are sought, in frames.
_REACH = 40
# A track that stays under this has no movement to time.
_LEAST_PEAK = 0.1
# These measures scale with the place; the others may be zero or negative, and shift with it.
_PROPORTIONAL = ("attainment", "rise_time_s")
_LEAST_WEIGHT = 0.01


@kernel()
def _peak(track, first, last):  # type: ignore[no-untyped-def]
    """The frame of the highest score in a window, or beyond it if the track is still rising there."""
    first, last = max(first, 0), min(last, len(track))
    top = first + np.argmax(track[first:last])
    # Scores are rounded, so a slow rise has flat steps.
    ahead = top + 1
    while ahead < min(len(track), last + _REACH, top + 3) and track[ahead] >= track[top]:
        top = ahead if track[ahead] > track[top] else top
        ahead += 1
    return top


@kernel()
def _crossing(track, level, start, stop):  # type: ignore[no-untyped-def]
    """Walking from frame `start` to `stop`, the time at which the track first passes `level`, or NaN."""
    step = 1 if stop > start else -1
    for frame in range(start, stop, step):
        here, there = track[frame], track[frame + step]
        if (here >= level) != (there >= level):
            return frame + step * (level - here) / (there - here)
    return np.nan


@kernel()
def _measure(target, first, spans, measures):  # type: ignore[no-untyped-def]
    for row, (start, anchor, end) in enumerate(spans):
        top = _peak(target, anchor - _SLACK, min(end, anchor + _REACH) + _SLACK)
        peak, earliest = target[top], max(anchor - _REACH, 0)
        measures[row, 0] = peak
        if peak < _LEAST_PEAK:
            continue
        # The foot is the last time under 20%; 80% is the first time after it, whatever the plateau does.
        foot = _crossing(target, 0.2 * peak, top, earliest)
        rise = _crossing(target, 0.5 * peak, top, earliest)
        if not np.isnan(foot):
            measures[row, 1] = _crossing(target, 0.8 * peak, int(foot), top) - foot
            rise = _crossing(target, 0.5 * peak, int(foot), top)
        if len(first) and not np.isnan(rise):
            low = max(min(start, anchor - 1) - _SLACK, earliest)
            height = first[low : anchor + 1].max()
            # The fall that counts is the one from the last frame before the anchor that is near its height.
            summit = low + np.flatnonzero(first[low : anchor + 1] >= 0.8 * height)[-1]
            if height >= _LEAST_PEAK:
                measures[row, 2] = rise - _crossing(
                    first, height / 2, summit, min(anchor + _REACH, len(first) - 1)
                )


def measure_transitions(target: np.ndarray, first: np.ndarray | None, spans: np.ndarray) -> np.ndarray:
    """`MEASURES` for each start, anchor and end frame: (transitions, 4). A time that has no movement is NaN.

    Levels are shares of each track's own peak, so weakening changes no time, and slowing no attainment.
    """
    measures = np.full((len(spans), len(MEASURES)), np.nan)
    falling = np.empty(0) if first is None else first.astype(np.float64)
    _measure(target.astype(np.float64), falling, np.ascontiguousarray(spans, dtype=np.int64), measures)
    measures[:, 1:3] = seconds_at(measures[:, 1:3])
    measures[:, 3] = measures[:, 0] < PRESENT
    return measures


def measured_places(
    snapshot: Snapshot,
    recording_ids: list[str],
    places: pl.DataFrame,
    features: list[str],
    inspect: Callable[[int, np.ndarray, np.ndarray], None] | None = None,
) -> pl.DataFrame:
    """The places with their `MEASURES`, and as `member` their recording's number in `recording_ids`.

    `features` are the target and, if there is one, the feature that falls. `inspect` is given each member's
    number, their tracks of these, and the anchors of the places that are `used`.
    """
    number = {recording_id: member for member, recording_id in enumerate(recording_ids)}
    places = places.with_columns(member=pl.col("recording_id").replace_strict(number, return_dtype=pl.UInt32))
    places = places.sort("member", maintain_order=True)
    bounds = np.searchsorted(places["member"].to_numpy(), np.arange(len(number) + 1))
    spans = frame_at(places.select("start_s", "anchor_s", "end_s").to_numpy())
    used, measures = places["used"].to_numpy(), np.empty((places.height, len(MEASURES)))
    for recording_id, scores in stored_scores(snapshot, recording_ids):
        member = number[recording_id]
        rows, tracks = slice(*bounds[member : member + 2]), scores[:, [COLUMN[name] for name in features]]
        falling = tracks[:, 1] if len(features) > 1 else None
        measures[rows] = measure_transitions(tracks[:, 0], falling, spans[rows])
        if inspect is not None:
            inspect(member, tracks, spans[rows, 1][used[rows]])
    return places.hstack(pl.DataFrame(measures, list(MEASURES), orient="row"))


def speaker_values(transitions: pl.DataFrame, is_control: np.ndarray) -> dict[str, np.ndarray]:
    """Each member's value of each measure; NaN without any.

    Speakers read different places, and places differ. So each transition is set against the other
    controls at its place, and the result is put on the scale of the controls' own mean.
    """
    member, count = transitions["member"].to_numpy(), len(is_control)
    values = {}
    for measure in MEASURES:
        measured = transitions[measure].to_numpy()
        if "place_id" not in transitions.columns:
            values[measure] = _means(member, measured, np.isfinite(measured), count)
            continue
        expected, weight = _expected(measured, transitions, is_control[member])
        observed, expected = (_means(member, each, weight, count) for each in (measured, expected))
        if (level := mean(observed[is_control]).value) is None:
            values[measure] = observed
        elif measure in _PROPORTIONAL:
            relative = observed / np.maximum(expected, 1e-9)
            values[measure] = relative * level / max(np.nanmean(relative[is_control]), 1e-9)
        else:
            relative = observed - expected
            values[measure] = relative + level - np.nanmean(relative[is_control])
    return values | {"missed": np.clip(values["missed"], 0, 1)}


def vote_variances(transitions: pl.DataFrame, is_control: np.ndarray) -> dict[str, float]:
    """For each measure, what choosing the places by the controls' votes adds to the variance of their mean.

    Two controls who both do well at a place by chance each vote for it, and so raise each other's value.
    Their spread cannot show that. At each place it grows with the covariance of vote and measure.
    """
    controls = transitions.filter(is_control[transitions["member"].to_numpy()]).fill_nan(None)
    places = controls.group_by("place_id", maintain_order=True).agg(
        *(pl.cov(measure, pl.col("matched").cast(pl.Float64)) * pl.mean("used") for measure in MEASURES),
        weight=((pl.col("share") - MAJORITY + _LEAST_WEIGHT) * pl.col("used")).mean(),
    )
    count, weight = int(is_control.sum()), float(places["weight"].sum())
    return {
        measure: float(np.nansum(places[measure].to_numpy() ** 2)) / (count * (count - 1) * weight**2)
        for measure in MEASURES
    }


def _means(key: np.ndarray, values: np.ndarray, weight: np.ndarray, count: int = 0) -> np.ndarray:
    total = np.bincount(key, weight, count)
    return np.bincount(key, np.where(weight > 0, values, 0) * weight, count) / np.where(total, total, np.nan)


def _expected(
    values: np.ndarray, transitions: pl.DataFrame, by_control: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each transition, the other controls' mean at its place, and its weight.

    A control's places and means come from all controls but one. So that others are treated alike, they
    get the average over those sets: of the weights too. A place weighs by its majority, rising from nearly
    nothing: if one vote could switch it on in full, that would add chance that no test allows for.
    """
    place = transitions["place_id"].to_numpy()
    counted = by_control & np.isfinite(values)
    of_controls = np.where(counted, values, 0)
    others = np.bincount(place, counted)[place] - counted
    left_out = (np.bincount(place, of_controls)[place] - of_controls) / np.where(others > 0, others, np.nan)
    majority = transitions["share"].to_numpy() - MAJORITY + _LEAST_WEIGHT
    used = majority * (by_control & transitions["used"].to_numpy() & (others > 0))
    expected = np.where(by_control, left_out, _means(place, left_out, used)[place])
    weight = np.where(by_control, used, np.nan_to_num(_means(place, used, by_control))[place])
    return expected, weight * np.isfinite(values)
