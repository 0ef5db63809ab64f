-- The harmonics-to-noise ratio of each recording.
-- @made_by measure praat:hnr
-- @made_from audio, set_aside
CREATE TABLE hnr_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    hnr_db DOUBLE -- Harmonics-to-noise ratio [dB]. The mean, by cross-correlation
);
