-- Syllables a second without and with pauses, in the readings of each speaker and visit.
SELECT speaker_id, visit, role, count(*) AS recordings, sum(t.syllables) AS syllables,
    sum(t.syllables) / sum(t.span_s - t.pause_s) AS articulation_rate,
    sum(t.syllables) / sum(t.span_s) AS speaking_rate,
    sum(t.pauses) AS pauses, sum(t.pause_s) / nullif(sum(t.pauses), 0) AS mean_pause_s
FROM (SELECT recording_id, speaker_id, visit, role FROM cohort WHERE speech_task = 'reading')
LEFT JOIN timing_measures t USING (recording_id)
LEFT JOIN visit_order USING (visit)
GROUP BY ALL
ORDER BY speaker_id, any_value(visit_number), visit
