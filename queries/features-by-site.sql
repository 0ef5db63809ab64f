-- For each site, stage and visit, the median deviation in each feature group, from the latest deviation run.
SELECT site, advanced, visit, feature, count(*) AS patients, median(z) AS median_z, sum(flagged::INTEGER) AS flagged
FROM deviation.features
JOIN (SELECT recording_id, visit FROM deviation.speakers WHERE NOT in_norm) USING (recording_id)
LEFT JOIN tumours USING (speaker_id)
LEFT JOIN visit_order USING (visit)
GROUP BY ALL
ORDER BY site, advanced, any_value(visit_number), visit, median_z DESC
