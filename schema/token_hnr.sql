-- The harmonics-to-noise ratio at the middle of each phone.
-- @made_by measure phones:mid_hnr
-- @made_from audio, token_labels
CREATE TABLE token_hnr (
    recording_id VARCHAR NOT NULL, -- The recording
    token INTEGER NOT NULL, -- The phone's number in its recording, from 1
    hnr_db FLOAT, -- Harmonics-to-noise ratio; null in silence
    PRIMARY KEY (recording_id, token)
);
