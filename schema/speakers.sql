-- One row a speaker. A sheet's other columns are kept beside these.
-- @made_by user
-- @exported
CREATE TABLE speakers (
    speaker_id VARCHAR PRIMARY KEY, -- The study's code for the speaker
    role VARCHAR, -- patient, control or null
    sex VARCHAR, -- f, m, other or null
    age DOUBLE -- In years
);
