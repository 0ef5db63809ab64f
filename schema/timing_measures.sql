-- Each recording's timing, from its phone tier. A pause is a silence of 0.15 s or more between phones.
-- Task: reading
-- @made_by measure timing
-- @made_from phones, set_aside
-- @version 2
-- @exported
CREATE TABLE timing_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    phones INTEGER NOT NULL, -- Count: the phones
    syllables INTEGER NOT NULL, -- Count: the vowels and syllabic consonants
    span_s DOUBLE NOT NULL, -- Speaking time [s]. From the start of the first phone to the end of the last
    pauses INTEGER NOT NULL, -- Number of pauses [count]
    pause_s DOUBLE NOT NULL, -- Total length of the pauses [s]
    mean_pause_s DOUBLE, -- Mean pause [s]. Needs a pause
    mean_vowel_s DOUBLE, -- Mean vowel duration [s]. Needs a vowel
    speaking_rate DOUBLE NOT NULL, -- Speaking rate [syllables a second]. With pauses included
    articulation_rate DOUBLE NOT NULL -- Articulation rate [syllables a second]. With pauses left out
);
