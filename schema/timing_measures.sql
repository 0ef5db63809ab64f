-- Each recording's timing, from its phone tier. A pause is a silence of 0.15 s or more between phones.
-- @made_by measure timing
-- @made_from phones
-- @exported
CREATE TABLE timing_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    phones INTEGER NOT NULL, -- The number of phones
    syllables INTEGER NOT NULL, -- The number of vowels and syllabic consonants
    span_s DOUBLE NOT NULL, -- From the start of the first phone to the end of the last
    pauses INTEGER NOT NULL, -- The number of pauses
    pause_s DOUBLE NOT NULL, -- Their total length
    mean_pause_s DOUBLE, -- Null without a pause
    mean_vowel_s DOUBLE, -- Null without a vowel
    speaking_rate DOUBLE NOT NULL, -- Syllables a second, pauses included
    articulation_rate DOUBLE NOT NULL -- Syllables a second, pauses left out
);
