-- The timing of free speech, from the phones that the estimator hears. A pause is a silence of 0.15 s or more.
-- Task: free
-- @made_by measure tasks:free
-- @made_from audio, scores, declared_task, set_aside
-- @exported
CREATE TABLE free_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    phones INTEGER NOT NULL, -- Count: the phones
    syllables INTEGER NOT NULL, -- Count: the vowels; several in a row are one
    span_s DOUBLE NOT NULL, -- Speaking time [s]. From the start of the first phone to the end of the last
    other_voice_s DOUBLE NOT NULL, -- Count: the seconds left out as the interviewer's
    pauses INTEGER NOT NULL, -- Count: the pauses
    pause_s DOUBLE NOT NULL, -- Count: the seconds of all pauses
    pauses_per_minute DOUBLE NOT NULL, -- Pauses [a minute]. In free speech
    mean_pause_s DOUBLE, -- Mean pause [s]. Needs a pause
    speaking_rate DOUBLE NOT NULL, -- Speaking rate [syllables a second]. Of free speech, with pauses included
    articulation_rate DOUBLE NOT NULL -- Articulation rate [syllables a second]. Of free speech, with pauses left out
);
