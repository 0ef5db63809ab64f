-- One row a recording, with its speaker's, tumour's and visit's data. age is the age at the visit where that
-- is known. speech_task is reading, vowel, syllables or free. task is the same, unless the recordings sheet has
-- a column of that name with other values. speech_task is mismatch where a recording that has a text or a task
-- plainly sounds like another task.
-- @exported
CREATE VIEW cohort AS
WITH named AS (
    SELECT
        (SELECT bool_and(lower(task) IN ('reading', 'vowel', 'syllables', 'free')) FROM recordings) AS by_recordings,
        (SELECT bool_and(lower(task) IN ('reading', 'vowel', 'syllables', 'free')) FROM texts) AS by_texts
)
SELECT
    r.* EXCLUDE (task),
    s.* EXCLUDE (speaker_id) REPLACE (coalesce(r.recording_age, v.age, s.age) AS age),
    u.* EXCLUDE (speaker_id),
    v.* EXCLUDE (speaker_id, visit, days_since_treatment, age),
    coalesce(
        if(coalesce(r.task, r.text_id) NOTNULL AND NOT contains(
            r.sounds_like, lower(coalesce(if(by_recordings, r.task, NULL), if(by_texts, t.task, NULL), 'reading'))
        ), 'mismatch', NULL),
        lower(coalesce(if(by_recordings, r.task, NULL), if(by_texts, t.task, NULL), 'reading'))
    ) AS speech_task,
    if(NOT by_recordings, r.task, lower(coalesce(r.task, if(by_texts, t.task, NULL), 'reading'))) AS task
FROM recordings r
    LEFT JOIN speakers s ON s.speaker_id = r.speaker_id
    LEFT JOIN tumours u ON u.speaker_id = r.speaker_id
    LEFT JOIN visits v ON v.speaker_id = r.speaker_id AND v.visit = r.visit
    LEFT JOIN texts t ON t.text_id = r.text_id,
    named;
