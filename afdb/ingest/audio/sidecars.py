"""The TextGrid and ELAN files that lie beside the audio."""

from collections.abc import Sequence

import polars as pl

from afdb.errors import AfdbError
from afdb.ingest.audio.source_files import SourceFiles, shown
from afdb.ingest.report import PLACE, Report
from afdb.ingest.tables.segments import NO_SEGMENTS


def read_sidecars(
    rows: pl.DataFrame, audio: Sequence[str], files: SourceFiles, report: Report
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with their `annotation_hash`, and the tiers of the files that are new or have changed.

    A file that was ingested before is not read again, so it never undoes a later `import segments`.
    """
    beside = [files.annotation_files(path) for path in audio]
    files.look_at(path for paths in beside for path in paths)
    hashes = ["".join(files.hashes.get(path, "unread")[:32] for path in paths) or None for paths in beside]
    rows = rows.with_columns(annotation_hash=pl.Series(hashes, dtype=pl.String))
    new = pl.col("_fresh") & ~pl.col("_same_sound") | pl.col("annotation_hash").ne_missing(
        pl.col("_annotations")
    )
    read = [NO_SEGMENTS]
    for row in rows.with_row_index("_index").filter(new).drop_nulls("annotation_hash").iter_rows(named=True):
        paths = beside[row["_index"]]
        try:
            tiers = _within(files.annotations(paths), row["source_start_s"], row["source_end_s"])
        except AfdbError as error:
            report.problem(row[PLACE], str(error))
            continue
        origin = {PLACE: pl.lit(shown(paths[0])), "recording_id": pl.lit(row["recording_id"], pl.String)}
        read.append(tiers.with_columns(**origin)[NO_SEGMENTS.columns])
    return rows, pl.concat(read)


def _within(tiers: pl.DataFrame, start_s: float | None, end_s: float | None) -> pl.DataFrame:
    """The segments whose middle lies in a part of a file, timed from the start of that part."""
    if start_s is None and end_s is None:
        return tiers
    start_s, end_s = start_s or 0, end_s or float("inf")
    inside = ((pl.col("start_s") + pl.col("end_s")) / 2).is_between(start_s, end_s)
    return tiers.filter(inside).with_columns(pl.col("start_s", "end_s").clip(start_s, end_s) - start_s)
