-- Each recording's quality figures, the noisiest first.
SELECT recording_id, speaker_id, role, duration_s, snr_db, clipping, bandwidth_hz, speech_share, task, sounds_like
FROM cohort
ORDER BY snr_db, recording_id
