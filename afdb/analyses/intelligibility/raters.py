"""The tables of the raters' bias and agreement, from the named queries `raters` and `rater-agreement`."""

import polars as pl

from afdb.analyses.intelligibility.clips import Clips
from afdb.analyses.intelligibility.sample import Sample
from afdb.cohort.agreement import intraclass
from afdb.cohort.ratings import named_query
from afdb.store.snapshot import Snapshot


def rater_tables(snapshot: Snapshot, sample: Sample, clips: Clips) -> dict[str, pl.DataFrame]:
    if sample.scale is None or sample.scale.source != "ratings":
        return {}
    # The raters' weights, and so the labels, come from all recordings that --where selects.
    given = snapshot.sql(
        """SELECT ratings.*, speaker_id FROM ratings JOIN recordings USING (recording_id)
        SEMI JOIN chosen USING (recording_id) WHERE ratings.scale = ? ORDER BY recording_id, ratings.rater""",
        [sample.scale.name],
        chosen=sample.labels.select("recording_id"),
    )
    used = given.join(clips.rows, "recording_id", "semi", maintain_order="left")
    if used.is_empty():
        return {}
    return {"raters": named_query(snapshot, "raters", given), "agreement": intraclass(snapshot, used)}
