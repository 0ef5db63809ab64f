-- One Gaussian over each clip's 12 LPC cepstra, by which voices are clustered.
-- @made_by measure clips.voices
-- @made_from audio, set_aside
CREATE TABLE clip_voices (
    recording_id VARCHAR NOT NULL, -- The recording
    unit VARCHAR NOT NULL, -- recording or sentence
    sentence INTEGER NOT NULL, -- The sentence's place in the text, from 1; 0 for a whole recording
    moments DOUBLE[] NOT NULL -- 13 by 13: over the loud frames, the sums of products of 1 and the cepstra
);
