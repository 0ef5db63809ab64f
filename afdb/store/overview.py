"""What a corpus holds, at a glance."""

import polars as pl

from afdb.store.manifest import FORMAT
from afdb.store.snapshot import Snapshot

_CONTENTS = """
    SELECT
        (SELECT count(*) FROM speakers) AS speakers,
        (SELECT count(*) FROM speakers WHERE role = 'patient') AS patients,
        (SELECT count(*) FROM speakers WHERE role = 'control') AS controls,
        count(*) AS recordings,
        count(DISTINCT text_id) AS texts,
        round(coalesce(sum(duration_s), 0) / 3600, 3) AS hours,
        round(coalesce(sum(speech_s), 0) / 3600, 3) AS speech_hours,
        min(estimator) AS estimator
    FROM recordings"""


def overview(snapshot: Snapshot) -> pl.DataFrame:
    """Rows of `item` and `value`."""
    files = [file for files in snapshot.manifest.tables.values() for file in files]
    items = {
        **snapshot.sql(_CONTENTS).row(0, named=True),
        **{table: snapshot.row_count(table) for table in ("frames", "segments", "ratings", "runs")},
        "table_files": len(files),
        "table_megabytes": round(sum(file.size for file in files) / 1e6, 2),
        "snapshot": snapshot.number,
        "format": FORMAT,
    }
    values = [None if value is None else str(value) for value in items.values()]
    return pl.DataFrame({"item": list(items), "value": values})
