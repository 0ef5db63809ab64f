"""The recordings' quality: by group, since a difference there can pass for a difference in speech."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from afdb.alignment.status import recording_states
from afdb.cohort.visits import visit_order
from afdb.store.snapshot import Snapshot
from afdb.views.cells import shown
from afdb.views.report.group_table import GroupTable, by_group
from afdb.views.style import CONTROL, MUTED, PATIENT, house_style

_MEASURES = {
    "duration_s": "Duration (s)",
    "speech_percent": "Speech (%)",
    "snr_db": "Signal to noise (dB)",
    "bandwidth_khz": "Bandwidth (kHz)",
    "clipping_percent": "Clipped samples (%)",
    "coverage_percent": "Text read (%)",
}
_COLOURS = {"Patients": PATIENT, "Controls": CONTROL}
_MAX_DOTS = 1000
_MAX_VISITS = 12

_CONCERNS = {
    "noisy (under 15 dB)": pl.col("snr_db") < 15,
    "clipped (over 0.1% of samples)": pl.col("clipping_percent") > 0.1,
    "narrow band (under 4 kHz)": pl.col("bandwidth_khz") < 4,
    "little speech (under 20%)": pl.col("speech_percent") < 20,
    "could not be aligned": ~pl.col("aligned"),
    "under half of the text read": pl.col("coverage_percent") < 50,
}


def recording_quality(snapshot: Snapshot) -> pl.DataFrame:
    """A row a recording, with each of the measures and, in words, any `concerns`."""
    recordings = snapshot.sql("""
        SELECT recording_id, speaker_id, role, visit, days_since_treatment, audio_file, duration_s, snr_db,
            100 * speech_share AS speech_percent, bandwidth_hz / 1000 AS bandwidth_khz,
            100 * clipping AS clipping_percent
        FROM cohort ORDER BY recording_id""")
    alignments = recording_states(snapshot).filter(~pl.col("stale"))
    alignments = alignments.select("recording_id", "aligned", coverage_percent=100 * pl.col("coverage"))
    concerns = [pl.when(test).then(pl.lit(text)) for text, test in _CONCERNS.items()]
    return recordings.join(alignments, "recording_id", "left", maintain_order="left").with_columns(
        concerns=pl.concat_str(concerns, separator="; ", ignore_nulls=True)
    )


def quality_table(recordings: pl.DataFrame) -> GroupTable:
    groups = _by_role(recordings)
    members = list(groups.values())
    counts = [
        ["all", *(f"{each.height:,}" for each in members)],
        ["minutes in all", *(shown(float(each["duration_s"].sum()) / 60) for each in members)],
    ]
    visits = visit_order(recordings).visits
    for visit in visits if len(visits) <= _MAX_VISITS else []:
        counts.append([f"at visit {visit}", *(f"{(each['visit'] == visit).sum():,}" for each in members)])
    medians = [
        [label, *(_spread(each[name]) for each in members)] for name, label in _measured(recordings).items()
    ]
    return GroupTable(list(groups), {"Recordings": counts, "Median (range)": medians})


@house_style()
def quality_figure(recordings: pl.DataFrame) -> Figure:
    measures = {
        name: label for name, label in _measured(recordings).items() if recordings[name].n_unique() > 1
    }
    measures = measures or {"duration_s": _MEASURES["duration_s"]}
    groups = _by_role(recordings)
    columns = min(len(measures), 3)
    rows = -(-len(measures) // columns)
    figure = Figure(figsize=(0.7 + 2.2 * columns, rows * (0.6 + 0.3 * len(groups))))
    jitter = np.random.default_rng(0)
    for index, (name, label) in enumerate(measures.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        for place, (group, members) in enumerate(groups.items()):
            values = members[name].drop_nulls().to_numpy()
            dots = jitter.permutation(values)[:_MAX_DOTS]
            heights = place + jitter.uniform(-0.25, 0.25, len(dots))
            axes.scatter(dots, heights, s=9, color=_COLOURS.get(group, MUTED), alpha=0.6, linewidths=0)
            if len(values):
                axes.vlines(np.median(values), place - 0.38, place + 0.38, color="black", linewidth=1.2)
        axes.set_yticks(range(len(groups)), list(groups) if index % columns == 0 else [""] * len(groups))
        axes.set(xlabel=label, ylim=(len(groups) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=4)
    return figure


def _by_role(recordings: pl.DataFrame) -> dict[str, pl.DataFrame]:
    groups = by_group(recordings["role"], recordings["role"].eq_missing("control"))
    return {name: recordings.filter(mask) for name, mask in groups.items()}


def _measured(recordings: pl.DataFrame) -> dict[str, str]:
    return {name: label for name, label in _MEASURES.items() if recordings[name].count()}


def _spread(values: pl.Series) -> str:
    if not values.count():
        return ""
    return f"{shown(values.median())} ({shown(values.min())}–{shown(values.max())})"
