-- The texts that speakers read, and their other tasks.
-- @made_by user
-- @exported
CREATE TABLE texts (
    text_id VARCHAR PRIMARY KEY, -- The study's name for the text
    language VARCHAR, -- An eSpeak NG language code, such as nl or en-us
    text VARCHAR, -- The words, as they were shown to the reader; only reading needs them
    task VARCHAR -- reading (also if null), vowel, syllables or free
);
