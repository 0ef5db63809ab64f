"""The 28 features of one recording over time, as in figure 11 of the AF paper."""

import math
from textwrap import shorten

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afdb.articulation.features import FEATURES, GROUP_COLUMNS, GROUPS
from afdb.errors import AfdbError, did_you_mean
from afdb.progress import log
from afdb.store.snapshot import Snapshot
from afdb.store.sql import literal
from afdb.timebase import FRAMES_PER_SECOND, frame_at, seconds_at
from afdb.views.style import MUTED, PALETTE, house_style
from afdb.views.wording import capital, feature_name

# Beyond this, single sounds are too narrow to see.
USUAL_SECONDS = 10
MOST_TIERS = 4
_MOST_POINTS = 6000
_MOST_LABELS = 250
_TRACK_HEIGHT = 0.85
# The label of an interval that the figure cuts down to this would run into its neighbour.
_SLIVER_S = 0.1


@house_style()
def draw_tracks(
    snapshot: Snapshot, recording_id: str, start_s: float | None = None, end_s: float | None = None
) -> Figure:
    """The tracks under the recording's tiers. Without an end, the first 10 s from the start."""
    recording = f"recording_id = {literal(recording_id)}"
    start_s, end_s = _stretch(_duration(snapshot, recording_id), start_s, end_s)
    scores = snapshot.sql(
        f"FROM frames WHERE {recording} AND frame >= {frame_at(start_s)} AND frame < {frame_at(end_s)} "
        "ORDER BY frame"
    )
    if scores.height < 2:
        raise AfdbError(f"{recording_id}: from {start_s:g} to {end_s:g} s is too short to draw")
    segments = snapshot.about([recording_id]).sql(
        f"FROM tiers WHERE {recording} AND label <> '' AND end_s >= {start_s} AND start_s <= {end_s} "
        "ORDER BY list_position(['words', 'phones'], counts_as) NULLS LAST, tier, start_s"
    )
    tiers = [tier for tier in segments.partition_by("tier") if tier.height <= _MOST_LABELS][:MOST_TIERS]

    width = float(np.clip(3 + 1.8 * (end_s - start_s), 7, 18))
    figure = Figure(figsize=(width, 7 + 0.3 * len(tiers)))
    heights = [1.2] * len(tiers) + [len(FEATURES)]
    *above, axes = figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for tier_axes, tier in zip(above, tiers, strict=True):
        _draw_tier(tier_axes, tier, start_s, end_s)
    _draw_scores(axes, scores)
    axes.set(xlim=(start_s, end_s), xlabel="Time (s)")
    figure.suptitle(f"Recording {recording_id}")
    return figure


def _duration(snapshot: Snapshot, recording_id: str) -> float:
    durations = dict(snapshot.sql("SELECT recording_id, duration_s FROM recordings").rows())
    if recording_id not in durations:
        raise AfdbError(f"There is no recording {recording_id!r}.{did_you_mean(recording_id, durations)}")
    return durations[recording_id]


def _stretch(duration_s: float, start_s: float | None, end_s: float | None) -> tuple[float, float]:
    start_s = start_s or 0
    if not 0 <= start_s < duration_s:
        raise AfdbError(f"The start, {start_s:g} s, is outside the recording, which lasts {duration_s:g} s")
    if end_s is None:
        end_s = start_s + USUAL_SECONDS
        if end_s < duration_s:
            log.info(
                "Drawing %g to %g s of %.1f s. Set --start and --end for more.", start_s, end_s, duration_s
            )
    if math.isnan(end_s) or end_s <= start_s:
        raise AfdbError(f"The end, {end_s:g} s, must come after the start, {start_s:g} s")
    return start_s, min(end_s, duration_s)


def _draw_scores(axes: Axes, scores: pl.DataFrame) -> None:
    # A long stretch is averaged down to about a point for each pixel.
    stride = -(-scores.height // _MOST_POINTS)
    scores = scores.drop("recording_id").group_by(point=pl.col("frame") // stride, maintain_order=True).mean()
    times = seconds_at(scores["frame"].to_numpy()) + 0.5 / FRAMES_PER_SECOND
    colours = dict(zip(GROUPS, PALETTE, strict=False))
    floors = -np.arange(len(FEATURES))
    for feature, floor in zip(FEATURES, floors, strict=True):
        colour = colours[feature.partition("_")[0]]
        track = floor + _TRACK_HEIGHT * scores[feature].to_numpy()
        axes.fill_between(times, floor, track, color=colour, alpha=0.3, lw=0)
        axes.plot(times, track, color=colour, lw=0.7)
    axes.set_yticks(floors + _TRACK_HEIGHT / 2, [feature_name(feature) for feature in FEATURES])
    for group, columns in GROUP_COLUMNS.items():
        place = 1.01, floors[columns].mean() + _TRACK_HEIGHT / 2
        name = capital(feature_name(group)).replace(" ", "\n")
        axes.text(*place, name, transform=axes.get_yaxis_transform(), va="center", color=colours[group])
    axes.set(ylim=(floors[-1] - 0.2, 1), ylabel="Score of each feature (0 to 1)")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _draw_tier(axes: Axes, tier: pl.DataFrame, start_s: float, end_s: float) -> None:
    axes.vlines([*tier["start_s"], *tier["end_s"]], 0, 1, color=MUTED, lw=0.5)
    for first, last, label in tier["start_s", "end_s", "label"].rows():
        shown_from, shown_to = max(first, start_s), min(last, end_s)
        if shown_to - shown_from < min((last - first) / 2, _SLIVER_S):
            continue
        middle = (shown_from + shown_to) / 2
        text = shorten(label, 60, placeholder="…")
        axes.text(middle, 0.5, text, ha="center", va="center", size=8, clip_on=True, in_layout=False)
    axes.set_yticks([0.5], [tier["tier"][0]])
    axes.set_ylim(0, 1)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
