-- Median closure of plosives that follow another sound, and the share that close at all, by speaker and visit.
SELECT speaker_id, visit, role, place, voiced, count(*) AS plosives,
    avg((closure_s IS NOT NULL)::INTEGER) AS closed_share,
    median(closure_s) AS closure_s, median(duration_s) AS duration_s
FROM (SELECT recording_id, speaker_id, visit, role FROM cohort WHERE speech_task = 'reading')
JOIN token_labels USING (recording_id) JOIN token_plosives USING (recording_id, token)
LEFT JOIN visit_order USING (visit)
WHERE NOT after_pause
GROUP BY ALL
ORDER BY speaker_id, any_value(visit_number), visit, place, voiced
