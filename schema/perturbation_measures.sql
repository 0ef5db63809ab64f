-- Praat's jitter and shimmer of each recording.
-- @made_by measure praat:perturbation
-- @made_from audio, set_aside
-- @version 2
CREATE TABLE perturbation_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    jitter DOUBLE, -- Local jitter [share of the period]
    shimmer DOUBLE -- Local shimmer [share of the amplitude]
);
