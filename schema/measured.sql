-- Which measures each recording has, and what they were computed from. Changed inputs mean computing again.
-- @made_by measure
CREATE TABLE measured (
    recording_id VARCHAR NOT NULL, -- The recording
    kind VARCHAR NOT NULL, -- The group of measures, such as praat or timing
    inputs VARCHAR NOT NULL, -- A hash of the audio, text and tiers that they rest on
    version INTEGER NOT NULL, -- Goes up when afdb changes how they are computed
    problem VARCHAR, -- Why the recording has no such measures; null if it has them
    PRIMARY KEY (recording_id, kind)
);
