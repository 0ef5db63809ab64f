-- The /i a u/ triangle of each speaker and visit: median F1 and F2 of voiced vowels of 50 ms or more,
-- its area and the formant centralisation ratio. A corner needs three such vowels.
SELECT speaker_id, visit, role, i_n, a_n, u_n, f1_i_hz AS i_f1, f2_i_hz AS i_f2, f1_a_hz AS a_f1,
    f2_a_hz AS a_f2, f1_u_hz AS u_f1, f2_u_hz AS u_f2, vowel_space_hz2 AS area_hz2,
    vowel_centralisation AS centralisation,
    'Too few usable tokens of ' || nullif(concat_ws(', ',
        CASE WHEN i_f1 IS NULL THEN '/i/' END, CASE WHEN a_f1 IS NULL THEN '/a/' END,
        CASE WHEN u_f1 IS NULL THEN '/u/' END), '') AS why
FROM vowel_space JOIN (SELECT speaker_id, role FROM speakers) USING (speaker_id)
LEFT JOIN visit_order USING (visit)
ORDER BY speaker_id, visit_number, visit
