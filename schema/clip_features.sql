-- What the intelligibility classifiers know of each clip: a whole recording, or one of its sentences.
-- @made_by measure clips.features
-- @made_from audio, scores, text, user_phones, set_aside
-- @version 6
CREATE TABLE clip_features (
    recording_id VARCHAR NOT NULL, -- The recording
    unit VARCHAR NOT NULL, -- recording or sentence
    sentence INTEGER NOT NULL, -- The sentence's place in the text, from 1; 0 for a whole recording
    feature VARCHAR NOT NULL, -- Its family and name, such as fit.gop_mean; an undefined one has no row
    value FLOAT NOT NULL -- The value
);
