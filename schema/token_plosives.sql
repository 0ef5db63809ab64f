-- The closure and release of each plosive.
-- @made_by measure phones:plosives
-- @made_from audio, token_labels
CREATE TABLE token_plosives (
    recording_id VARCHAR NOT NULL, -- The recording
    token INTEGER NOT NULL, -- The phone's number in its recording, from 1
    closure_s DOUBLE, -- From the fall in level to the release; null after a pause, or if the dip is under 10 dB
    burst_s DOUBLE, -- The time of the burst in the recording; null without one
    vot_s DOUBLE, -- From the burst to voicing, negative if voicing leads; null without a burst or a sonorant next
    burst_db DOUBLE, -- The level of the burst's first 10 ms against that of the next vowel
    PRIMARY KEY (recording_id, token)
);
