-- Praat's formants at the centre of each frame.
-- @made_by measure praat:formants
CREATE TABLE formant_frames (
    recording_id VARCHAR NOT NULL, -- The recording
    frame INTEGER NOT NULL, -- From 0; a frame lasts 10 ms
    f1_hz FLOAT, -- First formant
    f2_hz FLOAT, -- Second formant
    f3_hz FLOAT, -- Third formant
    f4_hz FLOAT, -- Fourth formant
    PRIMARY KEY (recording_id, frame)
);
