-- One row for each speaker with tumour data. Stages give the extent before treatment.
-- @made_by user
-- @exported
CREATE TABLE tumours (
    speaker_id VARCHAR PRIMARY KEY, -- The patient
    location VARCHAR, -- oral, oropharynx, hypopharynx, larynx, ...
    site VARCHAR, -- mobile tongue, floor of mouth, base of tongue, tonsil, soft palate, ...
    t_stage VARCHAR, -- The T category, such as T2, T4a or T3-4; ypT1 or rT2 if only a later one is known
    advanced BOOLEAN, -- True for T3 or T4
    n_stage VARCHAR, -- The N category, such as N0 or N2b
    m_stage VARCHAR, -- The M category
    treatment VARCHAR, -- As the sheet gives it
    t_basis VARCHAR, -- Whether t_stage is clinical or pathological, where the sheet says so
    clinical_t VARCHAR, -- The cT category
    pathological_t VARCHAR, -- The pT category, with its y or r
    tnm_edition VARCHAR, -- The edition of the TNM classification, such as 7 or 8
    overall_stage VARCHAR, -- The stage group, I to IVC; it says nothing of the T category
    topography VARCHAR, -- The sheet's ICD-O code
    location_original VARCHAR, -- The cell that location was read from
    site_original VARCHAR, -- The cell that site was read from
    t_stage_original VARCHAR, -- The cell that t_stage was read from
    n_stage_original VARCHAR, -- The cell that n_stage was read from
    m_stage_original VARCHAR, -- The cell that m_stage was read from
    clinical_n VARCHAR, -- The cN category
    pathological_n VARCHAR -- The pN category, with its y or r
);
