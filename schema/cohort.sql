-- One row a recording, with its speaker's and tumour's data.
-- @exported
CREATE VIEW cohort AS
SELECT * FROM recordings LEFT JOIN speakers USING (speaker_id) LEFT JOIN tumours USING (speaker_id);
