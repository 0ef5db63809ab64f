-- One row for each speaker and visit. A sheet's other columns, such as a questionnaire, are kept beside these.
-- @made_by user
-- @exported
CREATE TABLE visits (
    speaker_id VARCHAR NOT NULL, -- Who came
    visit VARCHAR NOT NULL, -- The occasion, spelt as in recordings
    visit_date DATE, -- The day of the visit
    days_since_treatment DOUBLE, -- Negative before treatment
    age DOUBLE, -- In years, at the visit
    PRIMARY KEY (speaker_id, visit)
);
