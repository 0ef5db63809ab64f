-- Praat's pitch and intensity of each recording. Null is Praat's undefined.
-- @made_by measure praat:pitch
-- @made_from audio, set_aside
-- @version 3
CREATE TABLE pitch_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    pitch_mean_hz DOUBLE, -- Mean pitch [Hz]. Sought from 75 to 600 Hz
    pitch_median_hz DOUBLE, -- Median pitch [Hz]
    pitch_sd_hz DOUBLE, -- Standard deviation of pitch [Hz]
    voiced_share DOUBLE, -- Share of frames that are voiced. Without the pauses
    intensity_db DOUBLE -- Mean intensity [dB]. Averaged as energy, without the pauses; it depends on the recorder's gain
);
