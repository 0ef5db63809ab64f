-- The nasality of vowels that should be oral, for each speaker and visit.
-- @made_by view afdb.measures.summaries:NASALITY
-- @made_from token_labels, token_scores, cohort
CREATE TABLE nasality_summary (
    speaker_id VARCHAR NOT NULL, -- Who speaks
    visit VARCHAR, -- The occasion
    nasality DOUBLE, -- Nasality of oral vowels [0 to 1]. The mean. Needs 3 vowels that are not beside a nasal
    PRIMARY KEY (speaker_id, visit)
);
