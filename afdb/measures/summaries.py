"""The views that sum up a speaker's tokens at a visit. Their columns are outcomes, described in `schema/`.

They pool the visit's read recordings, and give null where there are too few tokens.
"""

from afdb.store.sql import literal

LEAST_TOKENS = 3


def _by_visit(tokens: str, *columns: str) -> str:
    """A query for `columns` over each visit's rows of the query `tokens`."""
    return f"""SELECT speaker_id, visit, {", ".join(columns)}
        FROM (SELECT recording_id, speaker_id, visit FROM cohort WHERE speech_task = 'reading')
        LEFT JOIN ({tokens}) USING (recording_id) GROUP BY speaker_id, visit"""


def _summary(name: str, value: str, *phones: str, function: str = "median") -> str:
    own = f"FILTER (phone IN ({', '.join(map(literal, phones))}))" if phones else ""
    return f"CASE WHEN count({value}) {own} >= {LEAST_TOKENS} THEN {function}({value}) {own} END AS {name}"


# Before another consonant or a pause, a healthy speaker need not release a plosive.
PLOSIVES = _by_visit(
    """SELECT *, (burst_s IS NOT NULL)::INTEGER AS released
    FROM (FROM token_labels QUALIFY next_phone IS NOT NULL
        AND lead(manner) OVER (PARTITION BY recording_id ORDER BY token) IN ('vowel', 'approx'))
    JOIN token_plosives USING (recording_id, token)""",
    *(_summary(f"vot_{name}_s", "vot_s", phone) for name, phone in zip("ptkbdg", "ptkbdɡ", strict=True)),
    *(_summary(f"burst_{phone}_db", "burst_db", phone) for phone in "tk"),
    *(_summary(f"released_{phone}_share", "released", phone, function="avg") for phone in "tk"),
    _summary("released_share", "released", function="avg"),
)

FRICATIVES = _by_visit(
    "FROM token_labels JOIN token_fricatives USING (recording_id, token)",
    _summary("centre_of_gravity_s_hz", "centre_of_gravity_hz", "s"),
    _summary("centre_of_gravity_sh_hz", "centre_of_gravity_hz", "ʃ"),
    # Most speakers of Dutch make no difference between these.
    _summary("centre_of_gravity_x_hz", "centre_of_gravity_hz", "x", "χ", "ɣ"),
)

# A vowel beside a nasal consonant is nasal in healthy speech too.
NASALITY = _by_visit(
    """FROM (FROM token_labels WINDOW reading AS (PARTITION BY recording_id ORDER BY token)
        QUALIFY NOT contains(label, chr(771)) AND NOT contains(label, '~')
            AND lag(manner) OVER reading IS DISTINCT FROM 'nasal'
            AND lead(manner) OVER reading IS DISTINCT FROM 'nasal')
    JOIN token_scores USING (recording_id, token)""",
    _summary("nasality", "nasality", function="avg"),
)

# A vowel that lies far from the speaker's other tokens of it was lost by the tracker, or misaligned.
_TYPICAL_VOWELS = """
    SELECT recording_id, replace(phone, 'ɑ', 'a') AS phone, f1_hz::DOUBLE AS f1, f2_hz::DOUBLE AS f2
    FROM (SELECT *, mid_frame AS frame FROM token_labels) JOIN token_formants USING (recording_id, token)
    JOIN pitch_frames USING (recording_id, frame)
    JOIN (SELECT recording_id, speaker_id, visit FROM cohort WHERE speech_task = 'reading')
        USING (recording_id)
    WHERE phone IN ('i', 'a', 'ɑ', 'u') AND duration_s >= 0.0499 AND NOT gliding AND pitch_hz IS NOT NULL
    WINDOW same AS (PARTITION BY speaker_id, visit, replace(phone, 'ɑ', 'a'))
    QUALIFY abs(ln(f1 / median(f1) OVER same)) < ln(1.4) AND abs(ln(f2 / median(f2) OVER same)) < ln(1.4)"""
_CORNERS = _by_visit(
    _TYPICAL_VOWELS,
    *(f"count(*) FILTER (phone = '{vowel}') AS {vowel}_n" for vowel in "iau"),
    *(_summary(f"f{number}_{vowel}_hz", f"f{number}", vowel) for vowel in "iau" for number in (1, 2)),
)
VOWEL_SPACE = f"""
    SELECT *,
        abs(f1_i_hz * (f2_a_hz - f2_u_hz) + f1_a_hz * (f2_u_hz - f2_i_hz) + f1_u_hz * (f2_i_hz - f2_a_hz)) / 2
            AS vowel_space_hz2,
        (f2_u_hz + f2_a_hz + f1_i_hz + f1_u_hz) / (f2_i_hz + f1_a_hz) AS vowel_centralisation
    FROM ({_CORNERS})"""
