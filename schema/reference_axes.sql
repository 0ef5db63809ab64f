-- One row for each text that has a reference.
-- @made_by align
-- @made_from estimator
CREATE TABLE reference_axes (
    text_id VARCHAR PRIMARY KEY, -- The text
    frame_count INTEGER NOT NULL, -- Rows in reference_frames
    source_count INTEGER NOT NULL -- The number of recordings that it was built from
);
