"""A recording's path through its text's reference: the paper's figure 12."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afdb.alignment.trajectories import aligned_frames, alignment_status, reference_labels
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot
from afdb.timebase import seconds_at
from afdb.views.style import MUTED, PALETTE, house_style

_MOST_WORDS = 45
_GAPS = {"unread": ("not read", MUTED), "extra": ("not in the text", PALETTE[4])}
_ANCHORS = {"automatic": ("o", 7, "white"), "user": ("D", 22, PALETTE[2])}


@house_style()
def draw_path(snapshot: Snapshot, recording_id: str) -> Figure:
    """The path with its anchors, gaps and glitches, over the quality of each stretch."""
    status = alignment_status(snapshot, [recording_id]).row(0, named=True)
    if not status["aligned"]:
        raise AfdbError(f"Recording {recording_id} has no path to draw: {status['reason']}")
    text_id = snapshot.sql("SELECT text_id FROM recordings WHERE recording_id = ?", [recording_id]).item()
    stretches = snapshot.about([recording_id]).sql(
        "FROM alignment_stretches WHERE recording_id = ? ORDER BY stretch", [recording_id]
    )
    stretches = stretches.with_columns(
        seconds_at(pl.col("reference_start", "reference_end")).name.suffix("_s")
    )
    [frames] = aligned_frames(snapshot, text_id, [recording_id])

    figure = Figure(figsize=(6.5, 6.8))
    axes, below = figure.subplots(2, sharex=True, height_ratios=(6, 1))
    end = seconds_at(len(frames)), stretches["end_s"][-1]
    axes.plot(
        [0, end[0]], [0, end[0]], color=MUTED, linewidth=0.6, linestyle=":", label="the reference's pace"
    )
    own = np.where(frames >= 0, seconds_at(frames), np.nan)
    axes.plot(seconds_at(np.arange(len(frames))), own, color=PALETTE[0], linewidth=1.3, label="path")
    _mark_stretches(axes, stretches)
    _name_words(axes, reference_labels(snapshot, text_id))
    # Time runs downwards, as in the paper.
    axes.set(xlim=(0, end[0]), ylim=(end[1], 0), ylabel="Time in the recording (s)")
    axes.legend(loc="lower left", frameon=True, edgecolor="none", framealpha=0.85)
    figure.suptitle(
        f"Recording {recording_id}: coverage {status['coverage']:.0%}, quality {status['quality']:.2f}",
        fontsize=10,
    )

    scored = stretches.drop_nulls("quality")
    below.hlines(scored["quality"], scored["reference_start_s"], scored["reference_end_s"], color=PALETTE[0])
    lowest = scored["quality"].to_numpy().min(initial=0.5)
    below.set(
        xlabel=f"Time in the reference of text {text_id} (s)", ylabel="Quality", ylim=(lowest - 0.05, 1.02)
    )
    return figure


def _mark_stretches(axes: Axes, stretches: pl.DataFrame) -> None:
    for kind, (label, colour) in _GAPS.items():
        shade, edges = (axes.axvspan, "reference_{}_s") if kind == "unread" else (axes.axhspan, "{}_s")
        spans = stretches.filter(kind=kind).select(edges.format("start"), edges.format("end"))
        for index, span in enumerate(spans.rows()):
            shade(*span, color=colour, alpha=0.2, linewidth=0, label=None if index else label)
    for index, row in enumerate(stretches.filter(kind="glitch").iter_rows(named=True)):
        line = [row["reference_start_s"], row["reference_end_s"]], [row["start_s"], row["end_s"]]
        axes.plot(*line, color=PALETTE[1], linewidth=3, label=None if index else "glitch")
    for anchor, (marker, size, colour) in _ANCHORS.items():
        at = stretches.filter(anchor=anchor)
        if at.height:
            points = axes.scatter(at["reference_start_s"], at["start_s"], size, colour, marker=marker)
            points.set(label=f"{anchor} anchor", edgecolor="black", linewidth=0.5, zorder=3)


def _name_words(axes: Axes, labels: pl.DataFrame) -> None:
    """As many words as fit, along the top."""
    words = labels.drop_nulls("word").group_by("position", "word").agg(pl.col("reference_frame").min())
    slot = pl.col("reference_frame") * _MOST_WORDS // labels.height
    shown: list[tuple[int, str]] = []
    for frame, word in (
        words.sort("reference_frame")
        .filter(slot.is_first_distinct())
        .select("reference_frame", "word")
        .rows()
    ):
        if not shown or frame - shown[-1][0] >= labels.height / (1.5 * _MOST_WORDS):
            shown.append((frame, word))
    if shown:
        top = axes.secondary_xaxis("top")
        top.set_xticks(
            [seconds_at(frame) for frame, _ in shown], [word for _, word in shown], rotation=90, fontsize=7
        )
