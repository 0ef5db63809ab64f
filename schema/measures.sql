-- Pitch, voice quality and formants of each recording's speech. Null is Praat's undefined.
-- @exported
CREATE VIEW measures AS
SELECT * FROM pitch_measures JOIN hnr_measures USING (recording_id)
JOIN perturbation_measures USING (recording_id)
LEFT JOIN formant_measures USING (recording_id)
LEFT JOIN cpps_measures USING (recording_id)
ORDER BY recording_id;
