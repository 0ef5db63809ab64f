"""Reading recordings on their text's time axis."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from afdb.alignment.status import current_states
from afdb.articulation.features import FEATURES, PRESENT
from afdb.errors import AfdbError
from afdb.recordings.tasks import READING
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at_sql

# Each reference frame takes the word that most of the reference's sources say there, and their commonest
# phone in that word. Ties go to the earliest, so labels never depend on the order of rows.
_LABELS = f"""
    WITH sources AS (
        SELECT recording_id, text_id
        FROM reference_sources JOIN alignment_quality USING (recording_id, text_id)
        SEMI JOIN wanted USING (text_id) WHERE words > 0
    ),
    spans AS (
        SELECT recording_id, text_id, tier, label, position, sentence,
            {frame_at_sql("start_s")} AS first, {frame_at_sql("end_s")} AS last
        FROM segments JOIN sources USING (recording_id) WHERE source = 'model'
    ),
    said AS (
        SELECT recording_id, unnest(range(first, last)) AS frame, position, label AS phone
        FROM spans WHERE tier = 'phones'
    ),
    votes AS (
        SELECT sources.text_id, reference_frame, position, phone, count(*) AS votes
        FROM alignments JOIN sources USING (recording_id) LEFT JOIN said USING (recording_id, frame)
        GROUP BY ALL
    ),
    winners AS (
        FROM (
            SELECT *, sum(votes) OVER (PARTITION BY text_id, reference_frame, position) AS word_votes
            FROM votes
        )
        QUALIFY row_number() OVER (
            PARTITION BY text_id, reference_frame ORDER BY word_votes DESC, position, votes DESC, phone
        ) = 1
    )
    SELECT text_id, reference_frame, manner_null < {PRESENT} AS speech, word, position, sentence, phone
    FROM (FROM reference_frames SEMI JOIN wanted USING (text_id))
    LEFT JOIN winners USING (text_id, reference_frame)
    LEFT JOIN (SELECT DISTINCT text_id, position, sentence, label AS word FROM spans WHERE tier = 'words')
        USING (text_id, position)
    ORDER BY text_id, reference_frame"""


def alignment_status(snapshot: Snapshot, recording_ids: Sequence[str]) -> pl.DataFrame:
    """`recording_id`, `aligned`, `reason`, `coverage` and `quality`, in the order given.

    A recording that was never tried, or whose alignment is stale, is an error that names `afdb align`.
    """
    is_reading = pl.col("speech_task") == READING
    untried = pl.when(is_reading).then(pl.lit("no text_id")).otherwise(pl.lit("not a reading"))
    return current_states(snapshot, recording_ids).select(
        "recording_id",
        pl.col("aligned").fill_null(False),
        pl.when("tried").then("reason").otherwise(untried).alias("reason"),
        "coverage",
        "quality",
    )


def reference_length(snapshot: Snapshot, text_id: str) -> int:
    """The number of frames on a text's axis."""
    lengths = snapshot.stored.sql("SELECT frame_count FROM reference_axes WHERE text_id = ?", [text_id])
    if lengths.is_empty():
        raise AfdbError(
            f"Text {text_id} has no reference. `afdb align` builds one from recordings with speech."
        )
    return int(lengths.item())


def aligned_frames(snapshot: Snapshot, text_id: str, recording_ids: Sequence[str]) -> np.ndarray:
    """Each recording's frame at each reference frame: (recordings, reference frames), -1 where unread."""
    of_this_text = pl.when(pl.col("text_id") == text_id).then("recording_id")
    ids = current_states(snapshot, recording_ids).select(of_this_text).to_series()
    length = reference_length(snapshot, text_id)
    return _paths(snapshot, ids, np.full(len(ids), length)).reshape(-1, length)


def frames_by_text(snapshot: Snapshot, texts: Sequence[pl.DataFrame]) -> list[np.ndarray]:
    """`aligned_frames` for many texts in one pass. Each frame has one text's aligned recordings."""
    lengths = dict(snapshot.stored.sql("SELECT text_id, frame_count FROM reference_axes").rows())
    shapes = np.array([(readers.height, lengths[readers["text_id"][0]]) for readers in texts])
    ids = pl.concat(readers["recording_id"] for readers in texts)
    paths = _paths(snapshot, ids, np.repeat(shapes[:, 1], shapes[:, 0]))
    return [
        each.reshape(shape)
        for each, shape in zip(np.split(paths, shapes.prod(axis=1).cumsum()[:-1]), shapes, strict=True)
    ]


def _paths(snapshot: Snapshot, recording_ids: pl.Series, lengths: np.ndarray) -> np.ndarray:
    """The recordings' frames at each of their `lengths` reference frames, end to end."""
    frames = np.full(lengths.sum(), -1, dtype=np.int32)
    readers = pl.DataFrame({"recording_id": recording_ids, "first": np.cumsum(lengths) - lengths})
    query = "SELECT first + reference_frame, frame FROM alignments JOIN readers USING (recording_id)"
    with snapshot.stored.relation(query, readers=readers) as relation:
        for batch in relation.to_arrow_reader():
            frames[batch.column(0).to_numpy()] = batch.column(1).to_numpy()
    return frames


def aligned_scores(snapshot: Snapshot, text_id: str, recording_ids: Sequence[str]) -> np.ndarray:
    """The scores at those frames: (recordings, reference frames, 28) float32, NaN where unread."""
    from afdb.recordings.scores import stored_scores

    frames = aligned_frames(snapshot, text_id, recording_ids)
    trajectories = np.full((*frames.shape, len(FEATURES)), np.nan, dtype=np.float32)
    ids = np.array(recording_ids, dtype=object)
    for recording_id, scores in stored_scores(snapshot, list(dict.fromkeys(recording_ids))):
        for row in np.flatnonzero(ids == recording_id):
            read = frames[row] >= 0
            trajectories[row, read] = scores[frames[row, read]]
    return trajectories


def reference_labels(snapshot: Snapshot, text_id: str) -> pl.DataFrame:
    """A row a reference frame: `reference_frame`, `speech`, `word`, `position`, `sentence` and `phone`.

    The last four are null in pauses, and without audio or the text's words.
    """
    reference_length(snapshot, text_id)
    return labels_by_text(snapshot, [text_id])[text_id]


def labels_by_text(snapshot: Snapshot, text_ids: Sequence[str]) -> dict[str, pl.DataFrame]:
    """`reference_labels` for many texts in one pass."""
    wanted = id_table("text_id", text_ids)
    sources = snapshot.stored.sql("FROM reference_sources SEMI JOIN wanted USING (text_id)", wanted=wanted)
    current_states(snapshot, sources["recording_id"].to_list())
    rows = snapshot.stored.sql(_LABELS, wanted=wanted)
    return {own["text_id"][0]: own.drop("text_id") for own in rows.partition_by("text_id")}


def reference_scores(snapshot: Snapshot, text_ids: Sequence[str]) -> dict[str, np.ndarray]:
    """The references that these texts have: (reference frames, 28) each."""
    rows = snapshot.stored.sql(
        "FROM reference_frames SEMI JOIN wanted USING (text_id) ORDER BY text_id, reference_frame",
        wanted=id_table("text_id", text_ids),
    )
    lengths = rows["text_id"].rle().struct.unnest()
    scores = np.split(rows.select(FEATURES).to_numpy(order="c"), lengths["len"].cum_sum().to_numpy())
    return dict(zip(lengths["value"], scores, strict=False))
