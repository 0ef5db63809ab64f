"""Matches drawn over one another, as in figure 13 of the AF paper."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from afdb.articulation.features import PRESENT
from afdb.errors import AfdbError
from afdb.patterns.language.parser import parse
from afdb.patterns.language.syntax import MS_PER_FRAME, Pattern
from afdb.patterns.search import Columns, Search, curves
from afdb.progress import log
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier
from afdb.views.style import MUTED, PALETTE, house_style
from afdb.views.wording import capital, feature_name, group_name, group_title, in_words, wrapped

MOST_PANELS = 12
# Samples, so that a large corpus draws quickly and single curves stay visible.
MOST_AVERAGED = 5000
MOST_DRAWN = 150
_PANELS_ACROSS = 3
_REACH_FRAMES = 10
_LINE_STYLES = ("solid", "dashed", "dotted", "dashdot")


@house_style()
def draw_overlay(snapshot: Snapshot, search: Search, matches: pl.DataFrame, by: Columns) -> Figure:
    """The pattern's features round each anchor, in a panel for each role or each group of `by`."""
    pattern = parse(search.pattern)
    if matches.is_empty():
        raise AfdbError(f"Nothing matches {pattern.text}, so there is nothing to draw")
    if not (features := _features(pattern)):
        raise AfdbError('The pattern tests no feature to draw. Add one, as in <+stop,phone="t">.')
    groups = _groups(snapshot, matches, search.groups(snapshot, by or "role"))
    if len(groups) > MOST_PANELS:
        log.info("%d groups are too many panels, so the figure is by role", len(groups))
        groups = _groups(snapshot, matches, search.groups(snapshot, "role"))
    if len(groups) > MOST_PANELS:
        raise AfdbError(
            "There are too many visits for a panel each. Choose with --where, or add --pool-visits."
        )
    samples = {title: rows.sample(min(rows.height, MOST_AVERAGED), seed=0) for title, rows in groups.items()}
    anchors = pl.concat(rows.with_columns(panel=pl.lit(title)) for title, rows in samples.items())
    scores = curves(snapshot, anchors, features, before=_REACH_FRAMES, after=_REACH_FRAMES - 1)

    nouns = ("place", "places") if "place_id" in matches else ("match", "matches")
    across = min(len(groups), _PANELS_ACROSS)
    down = -(-len(groups) // across)
    figure = Figure(figsize=(max(3.4 * across, 5), 2.7 * down + 0.9))
    for index, (title, rows) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(down, across, index)
        _draw_panel(axes, scores.filter(panel=title), features)
        averaged = f" (mean of {MOST_AVERAGED:,})" * (rows.height > MOST_AVERAGED)
        size = _counted(rows.height, *nouns) + averaged
        speakers = _counted(rows["speaker_id"].n_unique(), "speaker", "speakers")
        axes.set_title(f"{wrapped(title, 38)}\n{size}, {speakers}")
        axes.set_ylabel("Score (0 to 1)" if (index - 1) % across == 0 else "")
    figure.suptitle(shorten(pattern.text, 30 * max(across, 2), placeholder=" …"))
    figure.legend(
        handles=axes.get_legend_handles_labels()[0],
        loc="outside lower center",
        ncols=min(len(features), 2 * across),
    )
    return figure


def _features(pattern: Pattern) -> list[str]:
    """What each step is about, the target first."""
    branches = pattern.branches
    main = [branch.feature(index) for branch in branches for index in range(len(branch.steps))]
    tested = [test.feature for branch in branches for step in branch.steps for test in step.features]
    named = dict.fromkeys(name for name in (pattern.target_feature, *main, *tested) if name)
    return list(named)[: len(_LINE_STYLES)]


def _groups(snapshot: Snapshot, matches: pl.DataFrame, by: Sequence[str]) -> dict[str, pl.DataFrame]:
    columns = ", ".join(f"{identifier(name)} AS key_{index}" for index, name in enumerate(by))
    keys = snapshot.sql(f"SELECT recording_id, {columns} FROM cohort")
    rows = matches["recording_id", "speaker_id", "anchor_s"].join(keys, "recording_id", maintain_order="left")
    times = dict(snapshot.sql("FROM visit_order").drop_nulls().rows())
    order = [
        pl.col(key).replace_strict(times, default=None) if name == "visit" and times else pl.col(key)
        for name, key in zip(by, keys.columns[1:], strict=True)
    ]
    parts = rows.sort([*order, *keys.columns[1:]], nulls_last=True, maintain_order=True).partition_by(
        keys.columns[1:], as_dict=True, include_key=False
    )
    if list(parts) == [(None,)]:
        return {"All speakers": parts[(None,)]}
    return {_title(dict(zip(by, key, strict=True))): part for key, part in parts.items()}


def _title(values: dict[str, object]) -> str:
    # Controls who came once often have no visit, and need none in their title.
    named = {name: value for name, value in values.items() if (name, value) != ("visit", None)} or values
    first, *rest = (
        f"no {in_words(name)}" if value is None else group_name(name, value) for name, value in named.items()
    )
    return ", ".join([group_title(first), *rest])


def _draw_panel(axes: Axes, scores: pl.DataFrame, features: Sequence[str]) -> None:
    centres = pl.col("offset_s") * 1000 + MS_PER_FRAME / 2
    scores = scores.select("curve", *features, ms=centres)
    numbers = scores["curve"].unique(maintain_order=True)
    drawn = numbers.sample(min(len(numbers), MOST_DRAWN), seed=0)
    singles = scores.filter(pl.col("curve").is_in(drawn.implode())).partition_by("curve")
    means = scores.group_by("ms").agg(pl.col(features).mean()).sort("ms")
    opacity = float(np.clip(12 / len(singles), 0.1, 0.5))
    halo = [withStroke(linewidth=4, foreground="white")]
    for feature, colour, style in zip(features, PALETTE, _LINE_STYLES, strict=False):
        lines = [single["ms", feature].to_numpy() for single in singles]
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.6, alpha=opacity))
        axes.plot(
            means["ms"],
            means[feature],
            color=colour,
            ls=style,
            lw=2.2,
            label=capital(feature_name(feature)),
            path_effects=halo,
            zorder=3,
        )
    axes.axvline(0, color=MUTED, lw=0.6)
    axes.axhline(PRESENT, color=MUTED, lw=0.6, ls="dotted")
    axes.set(xlabel="Time from the anchor (ms)", ylim=(-0.02, 1.02))
    axes.margins(x=0)


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
