-- For each site and visit, the words that the latest deviation run flagged, the most often flagged first.
SELECT site, visit, position, word, count(*) AS readers, sum(words.flagged::INTEGER) AS flags, median(z) AS median_z
FROM deviation.words
JOIN (SELECT recording_id, visit FROM deviation.speakers WHERE NOT in_norm) USING (recording_id)
LEFT JOIN tumours USING (speaker_id)
LEFT JOIN visit_order USING (visit)
GROUP BY ALL
HAVING flags > 0
ORDER BY site, any_value(visit_number), visit, flags DESC, median_z DESC
