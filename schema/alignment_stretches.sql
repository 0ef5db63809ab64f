-- Each aligned recording's path, cut at its anchors, gaps and glitches.
-- @made_by align
-- @made_from scores, text
CREATE TABLE alignment_stretches (
    recording_id VARCHAR NOT NULL, -- The recording
    stretch INTEGER NOT NULL, -- From 1, in order
    kind VARCHAR NOT NULL, -- read, glitch, extra (speech that is no part of the text) or unread
    start_s DOUBLE NOT NULL, -- In the recording, in seconds
    end_s DOUBLE NOT NULL, -- Equal to start_s for unread text
    reference_start INTEGER NOT NULL, -- The first reference frame
    reference_end INTEGER NOT NULL, -- The reference frame after the last; equal to the first for extra speech
    quality DOUBLE, -- As in alignment_quality; null where no speech is matched
    anchor VARCHAR, -- What the stretch begins at: a user or an automatic anchor, or null
    PRIMARY KEY (recording_id, stretch)
);
