-- Each answer that a rater gave in `afdb listen`. The first presentations make up the rater's ratings.
-- @made_by user
-- @made_from audio
-- @summed_in ratings
-- @exported
CREATE TABLE trials (
    recording_id VARCHAR NOT NULL, -- The recording that was heard
    sentence INTEGER NOT NULL, -- The sentence's place in the text, from 1; 0 for the whole recording
    rater VARCHAR NOT NULL, -- The study's code for the listener
    scale VARCHAR NOT NULL, -- What was rated; words_right for a transcription
    presentation INTEGER NOT NULL, -- 1, or 2 for a repeat
    value DOUBLE, -- The rating, or the share of words right; null if the text no longer has these words
    kind VARCHAR NOT NULL, -- likert, vas or transcription
    low INTEGER NOT NULL, -- The scale's lowest value
    high INTEGER NOT NULL, -- The scale's highest value
    labels VARCHAR, -- The labels of its ends or points, from low to high, with colons between them
    typed VARCHAR, -- A transcription, as it was typed
    expected VARCHAR, -- The words of the text that it was compared with
    words INTEGER, -- How many those are
    start_s DOUBLE NOT NULL, -- Where the item starts in the recording, in seconds
    end_s DOUBLE NOT NULL, -- Where it ends
    trial INTEGER NOT NULL, -- Counts the rater's trials in the order of answering
    plays INTEGER NOT NULL, -- How often the rater started the sound
    answered VARCHAR NOT NULL, -- Date and time in UTC
    PRIMARY KEY (recording_id, sentence, rater, scale, presentation)
);
