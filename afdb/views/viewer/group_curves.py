"""Each group's mean track round the anchors of a search's matches."""

from dataclasses import replace

import polars as pl

from afdb.patterns.language.syntax import MS_PER_FRAME
from afdb.patterns.search import Search, curves
from afdb.patterns.sql.scope import selecting
from afdb.statistics.intervals import mean
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier
from afdb.timebase import FRAMES_PER_SECOND
from afdb.views.cells import as_given
from afdb.views.style import CONTROL, PALETTE, PATIENT
from afdb.views.viewer.listing import MatchListing

_REACH_FRAMES = 15
_SHIFTS = range(-_REACH_FRAMES, _REACH_FRAMES + 1)
# A larger group is sampled, so that its curve comes at once.
_GROUP_SECONDS = 3600
_ROLE_COLOURS = {"control": CONTROL, "patient": PATIENT}


def group_curves(snapshot: Snapshot, listing: MatchListing, by: str) -> dict[str, object]:
    """The speaker is the unit: a curve is the mean of its speakers' means, with its 95% interval."""
    pattern = listing.pattern
    feature = pattern.target_feature or pattern.first_feature
    if feature is None:
        return {"groups": [], "remark": "This pattern wants no feature high, so there is none to draw."}
    features = list(dict.fromkeys([feature, pattern.first_feature or feature]))
    recordings, remark = _sample(snapshot, listing.search, by)
    found = replace(listing.search, where=None, recording_ids=recordings["recording_id"]).matches(snapshot)
    if found.is_empty():
        return {"groups": [], "remark": f"There are no matches to draw.{remark}"}
    anchors = found.select("recording_id", "speaker_id", "anchor_s").join(recordings, "recording_id")
    scores = curves(snapshot, anchors, features, before=_REACH_FRAMES, after=_REACH_FRAMES)
    shift = (pl.col("offset_s") * FRAMES_PER_SECOND).round().cast(int).alias("shift")
    speakers = scores.group_by("level", "speaker_id", shift).agg(pl.col(features).mean())
    levels = speakers.sort("level", nulls_last=True).partition_by("level", maintain_order=True)
    taken = [_ROLE_COLOURS.get(rows["level"][0]) if by == "role" else None for rows in levels]
    spare = iter(colour for colour in PALETTE if colour not in taken)
    return {
        "times_ms": [(shift + 0.5) * MS_PER_FRAME for shift in _SHIFTS],  # The frames' centres.
        "feature": feature,
        "before": features[1] if len(features) > 1 else None,
        "groups": [
            _group(rows, features, colour or next(spare)) for rows, colour in zip(levels, taken, strict=True)
        ],
        "remark": f"Means over speakers, with 95% intervals.{remark}",
    }


def _sample(snapshot: Snapshot, search: Search, by: str) -> tuple[pl.DataFrame, str]:
    """The recordings to draw with their `level`, and what to say about any that were left out."""
    level = ", ".join(
        map(identifier, columns := replace(search, task=search.task_for()).groups(snapshot, by))
    )
    level = f"concat_ws(', ', {level})" if columns[1:] else level
    every = snapshot.sql(f"""
        SELECT recording_id, {level} AS level, duration_s FROM cohort
        WHERE {selecting(search.where, search.task_for())} ORDER BY md5(recording_id)""")
    sizes = every.group_by("level").len().sort("len", "level", descending=[True, False], nulls_last=True)
    largest = every.join(sizes.head(len(PALETTE)), "level", "semi", nulls_equal=True, maintain_order="left")
    sample = largest.filter(
        (pl.col("duration_s").cum_sum() - pl.col("duration_s")).over("level") < _GROUP_SECONDS
    )
    remark = f" The {len(PALETTE)} largest of {sizes.height} groups." * (largest.height < every.height)
    remark += " From a random hour of each group." * (sample.height < largest.height)
    return sample.drop("duration_s"), remark


def _group(speakers: pl.DataFrame, features: list[str], colour: str) -> dict[str, object]:
    at = [speakers.filter(pl.col("shift") == shift) for shift in _SHIFTS]
    estimates = [mean(rows[features[0]]) for rows in at]
    return {
        "name": as_given(speakers["level"][0]) or "none",
        "colour": colour,
        "speakers": speakers["speaker_id"].n_unique(),
        "mean": [each.value for each in estimates],
        "low": [each.low and max(each.low, 0) for each in estimates],
        "high": [each.high and min(each.high, 1) for each in estimates],
        "before": [rows[features[1]].mean() for rows in at] if len(features) > 1 else None,
    }
