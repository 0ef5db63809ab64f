-- The harmonics-to-noise ratio at the centre of each frame.
-- @made_by measure praat:hnr
CREATE TABLE hnr_frames (
    recording_id VARCHAR NOT NULL, -- The recording
    frame INTEGER NOT NULL, -- From 0; a frame lasts 10 ms
    hnr_db FLOAT, -- Harmonics-to-noise ratio; null in silence
    PRIMARY KEY (recording_id, frame)
);
