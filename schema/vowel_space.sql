-- The corner vowels of each speaker and visit, from voiced tokens of 50 ms or more. /ɑ/ counts as /a/.
-- @made_by view afdb.measures.summaries:VOWEL_SPACE
-- @made_from token_labels, pitch_frames, token_formants, cohort
CREATE TABLE vowel_space (
    speaker_id VARCHAR NOT NULL, -- Who speaks
    visit VARCHAR, -- The occasion
    i_n BIGINT, -- Count: the usable tokens of /i/
    a_n BIGINT, -- Count: the usable tokens of /a/
    u_n BIGINT, -- Count: the usable tokens of /u/
    f1_i_hz DOUBLE, -- F1 of /i/ [Hz]. The median. Needs 3 usable tokens
    f2_i_hz DOUBLE, -- F2 of /i/ [Hz]. The median. Needs 3 usable tokens
    f1_a_hz DOUBLE, -- F1 of /a/ [Hz]. The median. Needs 3 usable tokens
    f2_a_hz DOUBLE, -- F2 of /a/ [Hz]. The median. Needs 3 usable tokens
    f1_u_hz DOUBLE, -- F1 of /u/ [Hz]. The median. Needs 3 usable tokens
    f2_u_hz DOUBLE, -- F2 of /u/ [Hz]. The median. Needs 3 usable tokens
    vowel_space_hz2 DOUBLE, -- Vowel space [Hz²]. The area of the triangle. Needs 3 usable tokens each of /i/, /a/ and /u/
    vowel_centralisation DOUBLE, -- Formant centralisation ratio. Needs 3 usable tokens each of /i/, /a/ and /u/
    PRIMARY KEY (speaker_id, visit)
);
