-- The release of plosives before a vowel or approximant, for each speaker and visit.
-- @made_by view afdb.measures.summaries:PLOSIVES
-- @made_from token_labels, token_plosives, cohort
CREATE TABLE plosive_summary (
    speaker_id VARCHAR NOT NULL, -- Who speaks
    visit VARCHAR, -- The occasion
    vot_p_s DOUBLE, -- Voice onset time of /p/ [s]. The median. Needs 3 tokens with a burst
    vot_t_s DOUBLE, -- Voice onset time of /t/ [s]. The median. Needs 3 tokens with a burst
    vot_k_s DOUBLE, -- Voice onset time of /k/ [s]. The median. Needs 3 tokens with a burst
    vot_b_s DOUBLE, -- Voice onset time of /b/ [s]. The median. Needs 3 tokens with a burst
    vot_d_s DOUBLE, -- Voice onset time of /d/ [s]. The median. Needs 3 tokens with a burst
    vot_g_s DOUBLE, -- Voice onset time of /g/ [s]. The median. Needs 3 tokens with a burst
    burst_t_db DOUBLE, -- Burst of /t/ [dB against the next vowel]. The median. Needs 3 tokens with a burst
    burst_k_db DOUBLE, -- Burst of /k/ [dB against the next vowel]. The median. Needs 3 tokens with a burst
    released_t_share DOUBLE, -- Share of /t/ with a burst. Needs 3 tokens before a vowel or approximant
    released_k_share DOUBLE, -- Share of /k/ with a burst. Needs 3 tokens before a vowel or approximant
    released_share DOUBLE, -- Share of plosives with a burst. Needs 3 tokens before a vowel or approximant
    PRIMARY KEY (speaker_id, visit)
);
