"""Which of a recording's tiers counts: the one rule, which SQL sees as the view `tiers`.

A tier counts under its name in lower case, or as `words`, `phones` or `anchors` if it is named as
aligners name those. Of several that could, the user's goes before the model's.
"""

import re

from afdb.store.sql import literal

NO_PHONES = "it has no phone tier; `afdb align` makes one from its text"

# MFA and FAVE write `SPEAKER - phones`, Praat's aligner `NAME/phon`, and MAUS `MAU` and `ORT-MAU`.
_SPELLINGS = {
    "words": "(.+ - )?words?|.+/word|ort(-mau)?",
    "phones": "(.+ - )?phones?|.+/phon|mau",
    "anchors": "anchors?",
}
_SPEAKER = "^(.+)( - |/)"
_KEY = " ".join(f"WHEN regexp_full_match(name, '{names}') THEN '{key}'" for key, names in _SPELLINGS.items())

# Where tiers are named for several people, only the one named for the recording's speaker is theirs.
TIERS_VIEW = f"""
    WITH named AS (
        SELECT recording_id, tier, source, lower(trim(tier)) AS name, CASE {_KEY} ELSE name END AS key,
            CASE WHEN key IN ('words', 'phones')
                THEN nullif(regexp_extract(name, '{_SPEAKER}', 1), '') END AS person,
            key NOT IN ('words', 'phones') OR bool_or(end_s > start_s) AS usable
        FROM segments GROUP BY recording_id, tier, source
    ), eligible AS (
        SELECT named.*, usable AND (person IS NULL OR person = lower(speaker_id)
            OR min(person) OVER rivals = max(person) OVER rivals) AS fits
        FROM named LEFT JOIN recordings USING (recording_id)
        WINDOW rivals AS (PARTITION BY recording_id, key)
    ), ranked AS (
        SELECT recording_id, tier, source, CASE WHEN fits AND row_number() OVER (
            PARTITION BY recording_id, key ORDER BY fits DESC, source = 'model', name <> key, tier
        ) = 1 THEN key END AS counts_as
        FROM eligible
    )
    SELECT segments.*, counts_as FROM segments JOIN ranked USING (recording_id, tier, source)
    WHERE source = 'user' OR counts_as IS NOT NULL"""


def tier_key(name: str) -> str:
    """What a tier of this name may count as: `Word`, `ORT-MAU` and `P01 - words` all give `words`."""
    name = name.strip().lower()
    return next((key for key, names in _SPELLINGS.items() if re.fullmatch(names, name)), name)


def tier_sql(key: str, *, only_user: bool = False) -> str:
    """A query for the intervals that count as `key`, such as `phones`, in the recordings of `wanted`."""
    return f"""SELECT recording_id, start_s, end_s, label, source, position, sentence
        FROM tiers SEMI JOIN wanted USING (recording_id)
        WHERE counts_as = {literal(key)} AND end_s > start_s {"AND source = 'user'" * only_user}"""
