-- Each patient's change from the baseline in the latest change run, with their tumour data.
SELECT COLUMNS('^(outcome|speaker_id)$'), visit, days_since_treatment, score - change AS baseline, score, change,
    t_stage, advanced, location, site, treatment
FROM change.visits LEFT JOIN tumours USING (speaker_id)
WHERE visit_number > 1
ORDER BY COLUMNS('^(outcome|visit_number)$'), change DESC, speaker_id
