-- Every number that describes a recording or a visit. `afdb outcomes` gives their units and meanings.
-- @made_by query afdb.cohort.outcome_table:outcome_table
CREATE TABLE outcomes (
    speaker_id VARCHAR NOT NULL, -- Whom it describes
    visit VARCHAR, -- The occasion; null where the recordings name none
    recording_id VARCHAR, -- Null for an outcome of the whole visit
    outcome VARCHAR NOT NULL, -- Its name, as --score takes it
    value DOUBLE NOT NULL, -- In the outcome's unit
    task VARCHAR -- What the speaker did: reading, vowel, syllables or free. Null for a questionnaire
);
