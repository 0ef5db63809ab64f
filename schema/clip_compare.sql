-- openSMILE's ComParE 2016 functionals of each clip. They need the extra `baseline`.
-- @made_by measure clips.compare
-- @made_from audio, set_aside
CREATE TABLE clip_compare (
    recording_id VARCHAR NOT NULL, -- The recording
    unit VARCHAR NOT NULL, -- recording or sentence
    sentence INTEGER NOT NULL, -- The sentence's place in the text, from 1; 0 for a whole recording
    functionals FLOAT[] NOT NULL -- 6,373 values, in openSMILE's order
);
