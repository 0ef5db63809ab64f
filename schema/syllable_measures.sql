-- How fast, how evenly and how fully a speaker repeats /pataka/ or /ka/. Pauses for breath are left out.
-- Task: syllables
-- @made_by measure tasks:syllables
-- @made_from audio, declared_task, set_aside
-- @exported
CREATE TABLE syllable_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    syllables INTEGER NOT NULL, -- Count: the syllables
    syllable_rate DOUBLE NOT NULL, -- Syllable rate [syllables a second]. From one vowel's onset to the next
    syllable_interval_cv DOUBLE NOT NULL, -- Irregularity of syllables [SD over mean]. Of the intervals between their vowels
    closure_depth_db DOUBLE NOT NULL, -- Depth of the closures [dB]. The mean fall in level between two vowels
    closed_share DOUBLE NOT NULL -- Full closures [share]. Those in which the level falls by 15 dB or more
);
