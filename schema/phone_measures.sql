-- One row a phone, with its closure and Praat's values at its middle. The view tokens has more.
-- @exported
CREATE VIEW phone_measures AS
SELECT recording_id, start_s, end_s, label, phone, manner, place, voiced, gliding, duration_s, closure_s,
    after_pause, mid_s, pitch_hz, intensity_db, hnr_db, f1_hz, f2_hz, f3_hz, f4_hz, token
FROM (SELECT *, mid_frame AS frame FROM token_labels)
LEFT JOIN token_plosives USING (recording_id, token) LEFT JOIN pitch_frames USING (recording_id, frame)
LEFT JOIN token_hnr USING (recording_id, token) LEFT JOIN token_formants USING (recording_id, token)
ORDER BY recording_id, token;
