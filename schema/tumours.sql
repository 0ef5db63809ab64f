-- One row for each speaker with tumour data.
CREATE TABLE tumours (
    speaker_id VARCHAR PRIMARY KEY, -- The patient
    location VARCHAR, -- oral, oropharynx, hypopharynx, larynx, ...
    site VARCHAR, -- mobile tongue, floor of mouth, base of tongue, tonsil, soft palate, ...
    t_stage VARCHAR, -- The T category
    advanced BOOLEAN, -- True for T3 or T4
    n_stage VARCHAR, -- The N category
    m_stage VARCHAR, -- The M category
    treatment VARCHAR -- As the sheet gives it
);
