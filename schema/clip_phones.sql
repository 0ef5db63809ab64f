-- What the estimator heard in each phone of a clip: from the user's tier, else the text, else free decoding.
-- @made_by measure clips.features
CREATE TABLE clip_phones (
    recording_id VARCHAR NOT NULL, -- The recording
    unit VARCHAR NOT NULL, -- recording or sentence
    sentence INTEGER NOT NULL, -- The sentence's place in the text, from 1; 0 for a whole recording
    start_s DOUBLE NOT NULL, -- In the recording, in seconds
    end_s DOUBLE NOT NULL, -- In the recording, in seconds
    phone VARCHAR NOT NULL, -- The nearest of the estimator's phones to the expected one
    position INTEGER, -- Its word's place in the text, from 1; null unless the phone comes from the text
    mispronounced BOOLEAN NOT NULL, -- Whether another phone was likelier in each of its frames
    scores UTINYINT[] NOT NULL, -- Mean of the 28 features, in 255ths
    posteriors UTINYINT[] NOT NULL -- Mean posteriors of the Czech, Hungarian and Russian phones, in 255ths
);
