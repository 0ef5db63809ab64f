-- Praat's pitch and intensity at the centre of each frame.
-- @made_by measure praat:pitch
CREATE TABLE pitch_frames (
    recording_id VARCHAR NOT NULL, -- The recording
    frame INTEGER NOT NULL, -- From 0; a frame lasts 10 ms
    pitch_hz FLOAT, -- Null where unvoiced
    intensity_db FLOAT, -- It depends on the recorder's gain; null in digital silence and at the recording's edges
    PRIMARY KEY (recording_id, frame)
);
