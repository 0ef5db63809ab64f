-- The latest deviation run's patients with their tumour data, the most deviant first.
SELECT speaker_id, visit, score, low, high, p, nasality, speaking_rate, t_stage, advanced, location, site
FROM deviation.speakers LEFT JOIN tumours USING (speaker_id)
WHERE NOT in_norm
ORDER BY score DESC, speaker_id
