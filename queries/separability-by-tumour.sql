-- The latest separability run's patients with their tumour data, the least separable first: the paper's table 24.
-- To compare sites or stages, use the analysis tumour: plain separability favours the larger side.
SELECT rank, speaker_id, score, membership, t_stage, tumours.advanced, tumours.location, tumours.site
FROM separability.speakers LEFT JOIN tumours USING (speaker_id)
WHERE speaker_id IN (SELECT patient_id FROM separability.pairs)
ORDER BY rank
