"""What measures are computed from, and whether that has changed since."""

import polars as pl

from afdb.measures.ceiling import ceiling_sql
from afdb.measures.kinds import Kind
from afdb.recordings.tiers import tier_sql
from afdb.store.snapshot import Snapshot


def _tier_hash(tier: str) -> str:
    return f"""(SELECT sum(md5_number_lower(concat_ws('|', start_s, end_s, label, sentence))) FROM ({tier}) t
        WHERE t.recording_id = r.recording_id)"""


_INPUTS = {
    "audio": "r.audio_file",
    "scores": "r.frames_hash",
    "ceiling": "ceiling_hz",
    "declared_task": "concat_ws('|', r.speech_task, r.task, r.sounds_like)",
    "text": "x.language || '|' || x.text",
    "phones": _tier_hash(tier_sql("phones")),
    "set_aside": _tier_hash("SELECT *, NULL AS label, NULL AS sentence FROM set_aside"),
    "user_phones": _tier_hash(tier_sql("phones", only_user=True)),
    "words": f"concat({_tier_hash(tier_sql('words'))}, x.text)",
}
_FROM_ALIGN = {"phones", "words", "set_aside"}
# Most recordings have none, and then the hash is that of the other inputs alone.
_OPTIONAL = {"set_aside"}


def recordings_for(snapshot: Snapshot, kind: Kind, wanted: pl.DataFrame) -> pl.DataFrame:
    """The `wanted` recordings with what computing needs, and how their stored measures stand.

    `is_current` says that they rest on today's inputs, and `is_latest` that today's method made them too.
    """
    inputs = ", ".join(
        f"coalesce(({_INPUTS[name]})::VARCHAR, {'NULL' if name in _OPTIONAL else repr('')})"
        for name in kind.inputs
    )
    # What a measure reads of another is the same for as long as that one's stamp is.
    for needed in kind.needs:
        inputs += f""", (SELECT inputs || version FROM measured
            WHERE kind = '{needed.name}' AND measured.recording_id = r.recording_id)"""
    ceiling = ceiling_sql(snapshot.stored) if "ceiling" in kind.inputs else "NULL"
    if _FROM_ALIGN.intersection(kind.inputs):
        snapshot.about(wanted["recording_id"]).require_fresh(["tiers"])
    return snapshot.stored.sql(
        f"""SELECT now.*, problem, coalesce(m.inputs = now.inputs, false) AS is_current,
            is_current AND m.version = {kind.version} AS is_latest
        FROM (
            SELECT r.recording_id, r.audio_file, r.duration_s, r.frame_count, x.text, x.language,
                r.speech_task,
                {ceiling}::DOUBLE AS ceiling_hz, md5(concat_ws('|', {inputs})) AS inputs
            FROM cohort r SEMI JOIN wanted ON r.recording_id = wanted.recording_id
            LEFT JOIN texts x ON r.text_id = x.text_id
                AND r.recording_id NOT IN (SELECT recording_id FROM alignment_quality WHERE wrong_text)
        ) now LEFT JOIN (FROM measured WHERE kind = ?) m USING (recording_id)
        ORDER BY recording_id""",
        [kind.name],
        wanted=wanted.select("recording_id"),
    )
