-- Praat's formants at the middle of each phone.
-- @made_by measure phones:mid_formants
-- @made_from audio, ceiling, token_labels
CREATE TABLE token_formants (
    recording_id VARCHAR NOT NULL, -- The recording
    token INTEGER NOT NULL, -- The phone's number in its recording, from 1
    f1_hz FLOAT, -- First formant
    f2_hz FLOAT, -- Second formant
    f3_hz FLOAT, -- Third formant
    f4_hz FLOAT, -- Fourth formant
    PRIMARY KEY (recording_id, token)
);
