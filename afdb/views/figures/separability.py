"""Figures of `separability`."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.marks import few_labels, forest, has_tumour_data, tumour_strips
from afdb.views.style import CONTROL, PATIENT

_MOST_BARS = 15
_TESTS = {
    "auc": "Speech",
    "confound_pauses": "Pauses only",
    "confound_age_sex": "Age and sex only",
    "confound_missing": "Missing frames only",
}


def matrix(run: Run) -> Figure:
    """The paper's figure 16: the least separable pairs at the top left, the most at the bottom right."""
    pairs, speakers = run.table("pairs"), run.table("speakers").sort("rank")
    patients, controls = (
        speakers.filter(pl.col("speaker_id").is_in(pairs[column].implode()))
        for column in ("patient_id", "control_id")
    )
    rows, columns = (
        pairs[column].replace_strict(group["speaker_id"], group["rank"] - 1).to_numpy()
        for column, group in (("control_id", controls), ("patient_id", patients))
    )
    cells = np.zeros((controls.height, patients.height))
    cells[rows, columns] = pairs["separability"]
    marked = has_tumour_data(patients)
    figure = Figure(figsize=(7.2, 5 if marked else 4.2))
    panels = figure.subplots(1 + marked, sharex=True, squeeze=False, height_ratios=[10, 1][: 1 + marked])[
        :, 0
    ]
    image = panels[0].imshow(cells, aspect="auto", cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    panels[0].spines[:].set_visible(True)
    figure.colorbar(image, ax=panels[0], label="Share of trials separated", pad=0.02)
    panels[0].set_yticks(*few_labels(controls["speaker_id"] if controls.height <= 30 else []), fontsize=6)
    panels[0].set_ylabel(f"{controls['role'][0]} (n = {controls.height})")
    if marked:
        figure.legend(handles=tumour_strips(panels[1], patients), loc="outside lower center", ncols=4)
    panels[-1].set_xticks(*few_labels(patients["speaker_id"]), rotation=90, fontsize=6)
    panels[-1].set_xlabel(f"{patients['role'][0]} (n = {patients.height}), from least to most separable")
    auc = run.summary.row(by_predicate=pl.col("measure") == "auc", named=True)
    panels[0].set_title(
        f"Held-out AUC {auc['value']:.2f} (95% CI {auc['low']:.2f} to {auc['high']:.2f}), p = {auc['p']:.2g}"
    )
    return figure


def carriers(run: Run) -> Figure:
    """The features and words that add most to the held-out lead."""
    features = run.table("features").sort("contribution", descending=True).head(_MOST_BARS)
    words = run.table("words").sort("contribution", descending=True).head(_MOST_BARS)
    figure = Figure(figsize=(7.2, 3.8))
    left, right = figure.subplots(1, 2)
    higher = (features["difference"].fill_null(0) > 0).to_numpy()
    for which, colour, label in ((higher, PATIENT, "higher"), (~higher, CONTROL, "lower")):
        if which.any():
            left.barh(
                np.flatnonzero(which),
                features["contribution"].filter(which),
                color=colour,
                label=f"Mean is {label}",
            )
    left.legend(title=f"In group {run.table('speakers')['role'][0]}")
    right.barh(range(words.height), words["contribution"], color="0.4")
    names = [f"{word} ({position})" for word, position in words.select("word", "position").rows()]
    for axes, labels, title in ((left, features["feature"], "Features"), (right, names, "Words (position)")):
        axes.set_yticks(range(len(labels)), labels)
        axes.invert_yaxis()
        axes.set(title=title, xlabel="Contribution to the lead (log odds)")
    return figure


def confounds(run: Run) -> Figure:
    rows = run.summary.filter(pl.col("measure").is_in(list(_TESTS)))
    labels = [
        _TESTS[measure] + (" (not tested)" if value is None else "")
        for measure, value in rows.select("measure", "value").rows()
    ]
    figure = Figure(figsize=(5, 2.2))
    axes = figure.subplots()
    forest(axes, labels, rows.select("value", "low", "high", "p"), 0.5)
    axes.set(xlim=(-0.02, 1.02), xlabel="Held-out AUC with 95% CI (filled: p < 0.05)", title="Confound check")
    return figure


FIGURES = {"matrix": matrix, "carriers": carriers, "confounds": confounds}
