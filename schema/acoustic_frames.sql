-- Praat's tracks at the centre of each frame. They join frames on recording_id and frame.
CREATE VIEW acoustic_frames AS
SELECT * FROM pitch_frames JOIN hnr_frames USING (recording_id, frame)
JOIN perturbation_frames USING (recording_id, frame) LEFT JOIN formant_frames USING (recording_id, frame)
ORDER BY recording_id, frame;
