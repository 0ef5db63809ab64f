"""Figures of `separability`."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from afdb.analyses.tracks import PHONES
from afdb.store.runs import Run
from afdb.views.marks import (
    few_labels,
    forest,
    has_tumour_data,
    labels_inches,
    panels,
    tumour_strips,
    type_size,
)
from afdb.views.style import CONTROL, PATIENT
from afdb.views.wording import feature_name, group_title, p_value, run_groups, wrapped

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
    first, second = map(group_title, run_groups(run).values())
    across, down = few_labels(patients["speaker_id"]), few_labels(controls["speaker_id"])
    height = max(3, labels_inches(len(down[0])))
    figure = Figure(figsize=(max(7.2, 2.4 + labels_inches(len(across[0]))), height + 1.4 + 0.9 * marked))
    ratios = [height, 0.3][: 1 + marked]
    grid = figure.subplots(len(ratios), sharex=True, squeeze=False, height_ratios=ratios)[:, 0]
    image = grid[0].imshow(cells, aspect="auto", cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    grid[0].spines[:].set_visible(True)
    figure.colorbar(
        image,
        ax=grid[0],
        label="Share of trials that separated the pair",
        pad=0.02,
        aspect=8 * height,
    )
    grid[0].set_yticks(*down, fontsize=type_size(controls.height))
    grid[0].set_ylabel(wrapped(f"{second} (n = {controls.height})", 40))
    if marked:
        figure.legend(handles=tumour_strips(grid[1], patients), loc="outside lower center", ncols=4)
    grid[-1].set_xticks(*across, rotation=90, fontsize=type_size(patients.height))
    grid[-1].set_xlabel(wrapped(f"{first} (n = {patients.height}), from least to most separable", 80))
    auc = run.summary.row(by_predicate=pl.col("measure") == "auc", named=True)
    grid[0].set_title(
        f"Held-out AUC {auc['value']:.2f} (95% CI {auc['low']:.2f} to {auc['high']:.2f}), {p_value(auc['p'])}"
    )
    return figure


def carriers(run: Run) -> Figure:
    """The features, phones and words that add most to the held-out lead."""
    channels = run.table("features").sort("contribution", descending=True)
    channels = channels.with_columns(label=pl.Series(map(feature_name, channels["feature"])))
    words = run.table("words").sort("contribution", descending=True)
    shown = {
        "Features": channels.filter(pl.col("feature_group") != PHONES),
        "Phones": channels.filter(feature_group=PHONES),
        "Words (position)": words.with_columns(label=pl.format("{} ({})", "word", "position")),
    }
    shown = {title: rows.head(_MOST_BARS) for title, rows in shown.items() if rows.height}
    figure, grid = panels(len(shown), (2.6, 4), margin=1.6)
    for axes, (title, rows) in zip(grid, shown.items(), strict=True):
        signed = "difference" in rows.columns
        colours = np.where(rows["difference"].fill_null(0) > 0, PATIENT, CONTROL) if signed else "0.4"
        axes.barh(range(rows.height), rows["contribution"], color=colours)
        axes.set_yticks(range(rows.height), rows["label"])
        axes.set(title=title, xlabel="Contribution to the\nseparation (log odds)")
        axes.set_ylim(max(map(len, shown.values())) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=3)
    first, _ = run_groups(run).values()
    key = [
        Patch(color=colour, label=wrapped(f"{word} on average in {first}", 40))
        for word, colour in (("Higher", PATIENT), ("Lower", CONTROL))
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=2)
    return figure


def confounds(run: Run) -> Figure:
    rows = run.summary.filter(pl.col("measure").is_in(list(_TESTS)))
    labels = [_TESTS[measure] for measure in rows["measure"]]
    figure = Figure(figsize=(5, 2.2))
    axes = figure.subplots()
    forest(axes, labels, rows.select("value", "low", "high", "p"), 0.5)
    axes.set(
        xlim=(-0.02, 1.02), xlabel="Held-out AUC with 95% CI\n(filled: p < 0.05)", title="Confound check"
    )
    return figure


FIGURES = {"matrix": matrix, "carriers": carriers, "confounds": confounds}
