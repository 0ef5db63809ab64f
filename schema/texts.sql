-- The texts that speakers read.
-- @made_by user
-- @exported
CREATE TABLE texts (
    text_id VARCHAR PRIMARY KEY, -- The study's name for the text
    language VARCHAR NOT NULL, -- An eSpeak NG language code, such as nl or en-us
    text VARCHAR NOT NULL -- The words, as they were shown to the reader
);
