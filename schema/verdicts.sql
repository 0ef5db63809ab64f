-- A listener's latest verdict on a match, from the viewer.
-- @made_by user
-- @made_from audio
-- @exported
CREATE TABLE verdicts (
    match_id VARCHAR NOT NULL, -- The match, as afdb query names it
    recording_id VARCHAR NOT NULL, -- The recording that holds it
    pattern VARCHAR NOT NULL, -- The pattern in its normal spelling
    anchor_s DOUBLE NOT NULL, -- The match's anchor, in seconds
    frames_hash VARCHAR, -- Its recording's at the time; a verdict counts only while the scores are the same
    verdict VARCHAR NOT NULL, -- accepted or rejected
    judged VARCHAR NOT NULL, -- Date and time in UTC
    PRIMARY KEY (match_id, recording_id)
);
