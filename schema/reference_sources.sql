-- The recordings that each text's reference was built from.
-- @made_by align
-- @made_from estimator
CREATE TABLE reference_sources (
    text_id VARCHAR NOT NULL, -- The text
    recording_id VARCHAR NOT NULL, -- A recording whose scores are part of the reference
    PRIMARY KEY (text_id, recording_id)
);
