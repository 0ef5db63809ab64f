-- Spectral moments of each fricative's middle half, from 500 to 7,500 Hz, if the recording has that band.
-- @made_by measure phones:fricatives
-- @made_from audio, token_labels
CREATE TABLE token_fricatives (
    recording_id VARCHAR NOT NULL, -- The recording
    token INTEGER NOT NULL, -- The phone's number in its recording, from 1
    centre_of_gravity_hz DOUBLE, -- The mean frequency of a fricative's power, from 500 to 7,500 Hz
    spread_hz DOUBLE, -- The standard deviation round the centre of gravity
    skewness DOUBLE, -- Positive if the spectrum trails off upward
    kurtosis DOUBLE, -- Above 0 if the spectrum is more peaked than a normal curve
    PRIMARY KEY (recording_id, token)
);
