-- The sentences that each rater has transcribed. It names no recording or speaker, and outlasts them.
-- @made_by afdb
CREATE TABLE transcribed (
    rater VARCHAR NOT NULL, -- The study's code for the listener
    wording VARCHAR NOT NULL, -- A hash of the sentence's letters
    PRIMARY KEY (rater, wording)
);
