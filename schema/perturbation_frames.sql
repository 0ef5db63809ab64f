-- Jitter and shimmer round each frame.
-- @made_by measure praat:perturbation
CREATE TABLE perturbation_frames (
    recording_id VARCHAR NOT NULL, -- The recording
    frame INTEGER NOT NULL, -- From 0; a frame lasts 10 ms
    jitter FLOAT, -- Mean relative difference between neighbouring periods, within 30 ms
    shimmer FLOAT, -- Mean relative difference between neighbouring amplitudes, within 30 ms
    PRIMARY KEY (recording_id, frame)
);
