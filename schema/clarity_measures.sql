-- How clearly each recording is articulated. It needs no controls, ratings or shared text.
-- Task: reading, free
-- @made_by measure clarity
-- @made_from scores, text, declared_task, set_aside
-- @exported
CREATE TABLE clarity_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    clarity DOUBLE NOT NULL, -- Clarity [0 to 100]. How surely the text's sounds are heard, or without a text, any sounds. Needs a text that fits, as others have one (clarity_without_text takes everybody)
    clarity_without_text DOUBLE NOT NULL, -- Clarity without the text [0 to 100]. How surely any sounds are heard
    uses_text BOOLEAN NOT NULL -- Whether clarity rests on the text
);
