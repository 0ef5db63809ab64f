"""The systems' recall, `best`'s predictions, the voice clusters (the paper's figure 1) and the networks."""

from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from afdb.analyses.intelligibility.parameters import BASELINES, voters
from afdb.analyses.intelligibility.parameters import Parameters as _Parameters
from afdb.store.runs import Run
from afdb.views.marks import MOST_LABELS, few_labels
from afdb.views.style import CONTROL, MUTED, PALETTE, PATIENT
from afdb.views.wording import capital, in_words

_SYSTEMS = {
    "mlpp": "phone probabilities",
    "svm": "baseline: SVM",
    "forest": "baseline: random forest",
    "duration": "baseline: duration",
    "naive_bayes": "naive Bayes",
    "joint": "joint, by votes",
    "joint_posterior": "joint, by posteriors",
    "best": "recommended model (best)",
}


def systems(run: Run) -> Figure | None:
    if run.parameters["model"] is not None:
        return None
    summary = run.summary
    figure = Figure(figsize=(6, 1.2 + 0.26 * summary.height))
    axes = figure.subplots()
    for place, row in enumerate(summary.iter_rows(named=True)):
        colour = PATIENT if row["system"] == "best" else MUTED if row["system"] in BASELINES else CONTROL
        axes.plot([row["low"], row["high"]], [place, place], color=colour)
        axes.plot(
            row["uar"], place, "o", color=colour, mfc="white" if row["uses_other_recordings"] else colour
        )
        axes.annotate(f"{row['uar']:.1f}", (1.01, place), xycoords=("axes fraction", "data"), va="center")
    axes.axvline(50, color=MUTED, linestyle=":", linewidth=1)
    axes.set_yticks(range(summary.height), [_system_name(system) for system in summary["system"]])
    axes.set_ylim(summary.height - 0.5, -0.5)
    axes.set_xlim(min(45, summary["low"].to_numpy().min() - 2), 101)
    hollow = "\nHollow: helped by the other test recordings" if summary["uses_other_recordings"].any() else ""
    axes.set_xlabel(f"Unweighted average recall (%), with 95% CI{hollow}")
    axes.set_title(f"Held-out speakers (n = {summary['speakers'].to_numpy().max()})")
    return figure


def scored(run: Run) -> Figure | None:
    """A stored model's prediction for each speaker and visit."""
    if run.parameters["model"] is None:
        return None
    column = "probability" if run.summary["predicted_rating"].has_nulls() else "predicted_rating"
    speakers = run.summary.sort(column, "speaker_id", "visit")
    named = speakers.height <= MOST_LABELS
    figure = Figure(figsize=(5, 1.2 + 0.15 * speakers.height if named else 5))
    axes = figure.subplots()
    for flagged, colour, label in ((True, PATIENT, "flagged"), (False, CONTROL, "not flagged")):
        places = np.flatnonzero(speakers["flagged"].to_numpy() == flagged)
        axes.plot(speakers[column].to_numpy()[places], places, "o", color=colour, markersize=4, label=label)
    names = speakers.select(
        pl.concat_str("speaker_id", "visit", separator=", ", ignore_nulls=True)
    ).to_series()
    axes.set_yticks(*few_labels(names))
    axes.set_xlabel("Predicted probability" if column == "probability" else "Predicted rating")
    axes.legend()
    return figure


def predictions(run: Run) -> Figure | None:
    if "calibration" not in run.tables:
        return None
    rated = run.parameters["label"] is None
    figure = Figure(figsize=(9 if rated else 3.4, 3.2))
    *panels, last = figure.subplots(1, 3 if rated else 1, squeeze=False)[0]
    for axes, level in zip(panels, ("recording", "speaker"), strict=False):
        _against_ratings(axes, run, level)
    bins = run.table("calibration")
    last.plot([0, 1], [0, 1], color=MUTED, linestyle=":", linewidth=1)
    last.plot(bins["probability"], bins["observed"], "o-", color=PATIENT, markersize=4)
    share = "Share not intelligible" if rated else "Share of patients"
    last.set(xlabel="Predicted probability", ylabel=share, title="Calibration")
    return figure


def _against_ratings(axes: Axes, run: Run, level: str) -> None:
    rows = run.table(f"{level}s")
    tested = run.table("folds").filter(pl.col("set").is_null() | (pl.col("fold") == pl.col("fold").max()))
    ratings, predicted = rows.join(tested, "speaker_id", "semi")["rating", "predicted_rating"].to_numpy().T
    axes.axline((ratings.mean(),) * 2, slope=1, color=MUTED, linestyle=":", linewidth=1)
    axes.scatter(
        ratings, predicted, s=14, color=CONTROL, alpha=min(0.8, 8 / len(ratings) ** 0.5), linewidths=0
    )
    found = run.table("correlations").filter(pl.col("level") == level).drop_nulls("low")
    fit = "".join(
        f"\nr = {r:.2f} (95% CI {low:.2f} to {high:.2f})" for r, low, high in found["r", "low", "high"].rows()
    )
    axes.set(
        xlabel=f"Listeners' rating: {in_words(run.parameters['scale'])}",
        ylabel="Predicted rating",
        title=f"By {level}{fit}",
    )


def clusters(run: Run) -> Figure | None:
    if "clusters" not in run.tables:
        return None
    rows = run.table("clusters").sort("intelligible_share", "ewe_mean", "cluster")
    places = np.arange(1, rows.height + 1)
    figure = Figure(figsize=(7, 3.2))
    axes = figure.subplots()
    axes.bar(places, 100 * rows["intelligible_share"], 0.8 if rows.height < 80 else 1, color=PALETTE[5])
    good = "Intelligible" if run.parameters["label"] is None else "Controls"
    axes.set(
        xlabel=f"Voice clusters, sorted ({rows['n'].sum()} clips)",
        ylabel=f"{good} (bars: % of clips)",
        ylim=(0, 102),
    )
    axes.set_xlim(0.4, rows.height + 0.6)
    if not rows["ewe_mean"].has_nulls():
        right = axes.twinx()
        right.errorbar(
            places, rows["ewe_mean"], rows["ewe_sd"].fill_null(0), color=PATIENT, lw=1.2, elinewidth=0.5
        )
        right.set_ylabel("Evaluator-weighted rating\n(line: mean, with SD)", color=PATIENT)
        right.spines["right"].set_visible(True)
    return figure


def networks(run: Run) -> Figure | None:
    if "network_tables" not in run.tables:
        return None
    names = run.table("network_tables")["system"].unique(maintain_order=True).to_list()
    votes = voters(_Parameters(fuse=tuple(run.parameters["fuse"])))
    across = np.linspace(0, 1, len(votes))
    figure = Figure(figsize=(3.2 * len(names), 3))
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        places = {"label": (0.5, 1.0), **{voter: (x, 0.0) for voter, x in zip(votes, across, strict=True)}}
        if name == "noisy_majority":
            places |= {f"{voter} heard": (x, 0.5) for voter, x in zip(votes, across, strict=True)}
        edges = run.table("network_edges").filter(pl.col("system") == name)
        _graph(axes, places, edges["parent", "child"].rows())
        axes.set_title(_system_name(name))
    return figure


def _system_name(system: str) -> str:
    return capital(_SYSTEMS.get(system, in_words(system)))


def _graph(axes: Axes, places: dict[str, tuple[float, float]], edges: list[tuple[str, str]]) -> None:
    box = {"boxstyle": "round,pad=0.35", "facecolor": "white"}
    nodes = {
        node: axes.text(
            *place,
            node.replace("mlpp", "phones").replace(" ", "\n"),
            ha="center",
            va="center",
            bbox={**box, "edgecolor": CONTROL},
        )
        for node, place in places.items()
    }
    for parent, child in edges:
        (start, level), (end, end_level) = places[parent], places[child]
        # An edge within a row bends under the nodes between.
        bend = 0.4 * np.sign(end - start) if level == end_level else 0
        ends = {"patchA": nodes[parent].get_bbox_patch(), "patchB": nodes[child].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>", "color": "black", "connectionstyle": f"arc3,rad={bend}", **ends}
        axes.annotate("", places[child], places[parent], arrowprops=arrow)
    axes.set(xlim=(-0.25, 1.25), ylim=(-0.3, 1.15))
    axes.set_axis_off()


FIGURES: dict[str, Callable[[Run], Figure | None]] = {
    "systems": systems,
    "scored": scored,
    "predictions": predictions,
    "clusters": clusters,
    "networks": networks,
}
