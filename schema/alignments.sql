-- One row for each frame of the text's reference that the speaker read.
-- @made_by align
-- @made_from scores, text
CREATE TABLE alignments (
    recording_id VARCHAR NOT NULL, -- The recording
    reference_frame INTEGER NOT NULL, -- The place on the text's time axis
    frame INTEGER NOT NULL, -- The median frame of the recording's path at that place
    PRIMARY KEY (recording_id, reference_frame)
);
