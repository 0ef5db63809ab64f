-- One row for each recording that `afdb align` has tried.
-- @made_by align
-- @made_from scores, text
-- @exported
CREATE TABLE alignment_quality (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    text_id VARCHAR NOT NULL, -- The text that it was aligned to
    aligned BOOLEAN NOT NULL, -- Whether it has rows in alignments
    reason VARCHAR, -- Why not: no speech, or another text
    coverage DOUBLE, -- The share of the reference's speech that was read
    quality DOUBLE, -- Mean similarity to the reference: 1 for equal scores, 0 for unrelated frames
    glitches INTEGER, -- Glitches that remain after the second try
    extra_s DOUBLE, -- Seconds of speech that are no part of the text
    beyond_s DOUBLE, -- The part of extra_s that comes after the reference's end
    words INTEGER, -- Words in the model's tier; null without audio or the text's words
    text_fit DOUBLE, -- From 0 to 1: how well the sounds fit those words' phones
    inputs VARCHAR NOT NULL, -- A hash of the scores, text and tiers that were used
    wrong_text BOOLEAN, -- Whether the text's words are not what its readers say; null if aligned by 0.1.0
    text_margin DOUBLE, -- How much better the words fit than said backwards: about 0 for unrelated words, at most 1
    sureness DOUBLE, -- The mean probability of the likeliest phone in the speech, whatever the text
    explained DOUBLE -- The share of the speech that lies in the words; 1 where they plainly fit
);
