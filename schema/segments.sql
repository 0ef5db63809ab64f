-- Labelled intervals and points. Where a recording has a tier from both sources, the user's wins.
-- @made_by user
-- @made_from source
-- @aligned_rows source = model
-- @exported
CREATE TABLE segments (
    recording_id VARCHAR NOT NULL, -- The recording
    tier VARCHAR NOT NULL, -- The tier's name, such as words or phones
    start_s DOUBLE NOT NULL, -- In seconds
    end_s DOUBLE NOT NULL, -- Equal to start_s for a point
    label VARCHAR NOT NULL, -- The text of the interval or point
    source VARCHAR NOT NULL, -- user or model
    position INTEGER, -- In the model's tiers, the word's place in the text, from 1
    sentence INTEGER -- In the model's tiers, the sentence's place in the text, from 1
);
