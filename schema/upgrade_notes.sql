-- What changed, or is left to do, since the corpus was brought to a newer format.
-- @made_by afdb
CREATE TABLE upgrade_notes (
    format INTEGER NOT NULL, -- The format that the corpus was brought to
    speaker_id VARCHAR, -- Whom the note is about; null if it is about the corpus
    note VARCHAR NOT NULL -- What changed, or what to do
);
