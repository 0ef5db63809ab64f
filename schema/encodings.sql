-- A pretrained encoder's middle layer for the recordings that `--input neural` has needed.
-- @made_by measure
CREATE TABLE encodings (
    recording_id VARCHAR NOT NULL, -- The recording
    weights VARCHAR NOT NULL, -- The SHA-256 of the encoder's weights
    piece INTEGER NOT NULL, -- Counts the recording's pieces of 10 s
    channels BLOB NOT NULL, -- For each 40 ms, a signed byte a channel: 24 times its standard score
    scales BLOB NOT NULL, -- The channels' means over the recording, then their deviations, as 32-bit floats
    PRIMARY KEY (recording_id, weights, piece)
);
