-- The median centre of gravity of fricatives, for each speaker and visit.
-- @made_by view afdb.measures.summaries:FRICATIVES
-- @made_from token_labels, token_fricatives, cohort
CREATE TABLE fricative_summary (
    speaker_id VARCHAR NOT NULL, -- Who speaks
    visit VARCHAR, -- The occasion
    centre_of_gravity_s_hz DOUBLE, -- Centre of gravity of /s/ [Hz]. Needs 3 tokens, recorded up to 7,500 Hz
    centre_of_gravity_sh_hz DOUBLE, -- Centre of gravity of /ʃ/ [Hz]. Needs 3 tokens, recorded up to 7,500 Hz
    centre_of_gravity_x_hz DOUBLE, -- Centre of gravity of /x/ [Hz]. With /χ ɣ/. Needs 3 tokens, recorded up to 7,500 Hz
    PRIMARY KEY (speaker_id, visit)
);
