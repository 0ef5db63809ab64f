-- Listeners' ratings.
-- @made_by user
-- @exported
CREATE TABLE ratings (
    recording_id VARCHAR NOT NULL, -- The recording that was rated
    rater VARCHAR NOT NULL, -- The study's code for the listener
    scale VARCHAR NOT NULL, -- What was rated, such as intelligibility
    value DOUBLE NOT NULL, -- The rating
    PRIMARY KEY (recording_id, rater, scale)
);
