-- Praat's tracks at the centre of each frame. They join frames on recording_id and frame.
-- @made_by measure praat
CREATE TABLE acoustic_frames (
    recording_id VARCHAR NOT NULL, -- The recording
    frame INTEGER NOT NULL, -- From 0; a frame lasts 10 ms
    pitch_hz FLOAT, -- Null where unvoiced
    intensity_db FLOAT, -- Null in digital silence and at the recording's edges
    hnr_db FLOAT, -- Harmonics-to-noise ratio; null where unvoiced
    jitter FLOAT, -- Mean relative difference between neighbouring periods, within 30 ms
    shimmer FLOAT, -- Mean relative difference between neighbouring amplitudes, within 30 ms
    f1_hz FLOAT, -- First formant
    f2_hz FLOAT, -- Second formant
    f3_hz FLOAT, -- Third formant
    f4_hz FLOAT, -- Fourth formant
    PRIMARY KEY (recording_id, frame)
);
