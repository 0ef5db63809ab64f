"""Which stretches of a recording are not the speaker doing the task. All the rest counts.

This is the rule as SQL sees it, in the view `set_aside`. `recordings.speech` applies it to arrays.
"""

from afdb.store.sql import literal

NOISE, TONE, MACHINE, OVERLAP = "noise", "tone", "machine", "overlap"
TALK, INTERVIEWER = "talk", "interviewer"
# Two people in free speech, of whom either may be the speaker.
EITHER_VOICE = ("voice 1", "voice 2")
KEEP = "keep"

USER_MARKS = """
    SELECT recording_id, greatest(start_s, 0) AS start_s, end_s, lower(trim(label)) AS kind, source
    FROM segments WHERE source = 'user' AND regexp_full_match(lower(trim(tier)), 'set[-_ ]?aside')"""
KEPT_BY_USER = f"(FROM ({USER_MARKS}) WHERE kind = {literal(KEEP)})"
BEFORE_ALIGNING = f"(FROM set_aside WHERE source = 'user' OR kind <> {literal(TALK)})"

# The marks cut a recording into pieces. On each piece the user's label goes before afdb's.
# A steady vowel or an electrolarynx sounds like a machine, so in that task none is set aside.
SET_ASIDE_VIEW = f"""
    WITH marks AS (
        SELECT recording_id, start_s, end_s, kind, 'model' AS source FROM intrusions
        WHERE kind <> {literal(MACHINE)} OR recording_id NOT IN (
            SELECT recording_id FROM recordings LEFT JOIN texts USING (text_id)
            WHERE 'vowel' IN (lower(recordings.task), lower(texts.task))
        )
        UNION ALL {USER_MARKS}
    ), pieces AS (
        SELECT recording_id, edge AS start_s,
            lead(edge) OVER (PARTITION BY recording_id ORDER BY edge) AS end_s
        FROM (SELECT DISTINCT recording_id, unnest([start_s, end_s]) AS edge FROM marks)
    ), decided AS (
        SELECT pieces.*, kind, source FROM pieces JOIN marks ON pieces.recording_id = marks.recording_id
            AND marks.start_s <= pieces.start_s AND pieces.end_s <= marks.end_s
        QUALIFY row_number() OVER (
            PARTITION BY pieces.recording_id, pieces.start_s ORDER BY source DESC, kind
        ) = 1
    )
    FROM decided WHERE kind <> {literal(KEEP)}"""


def of_kinds(*kinds: str) -> str:
    """The rows of `set_aside` that have one of these kinds, as SQL."""
    return f"(FROM set_aside WHERE kind IN ({', '.join(map(literal, kinds))}))"


def outside_set_aside(rows: str) -> str:
    """An SQL condition: the interval in the table `rows` overlaps nothing that is set aside."""
    return f"""NOT EXISTS (FROM set_aside aside WHERE aside.recording_id = {rows}.recording_id
        AND aside.start_s < {rows}.end_s - 1e-6 AND aside.end_s > {rows}.start_s + 1e-6)"""
