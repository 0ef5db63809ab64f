-- The /i a u/ triangle of each speaker and visit: median F1 and F2 in the middle of voiced vowels of 50 ms
-- or more, its area and the formant centralisation ratio. A corner without such a vowel leaves both null.
WITH vowels AS (
    SELECT recording_id, f1_hz, f2_hz, CASE WHEN phone = 'ɑ' THEN 'a' ELSE phone END AS corner
    FROM phone_measures
    WHERE duration_s >= 0.0499 AND NOT gliding AND pitch_hz IS NOT NULL AND f2_hz IS NOT NULL
), corners AS (
    SELECT speaker_id, visit, role,
        count(*) FILTER (corner = 'i') AS i_n,
        count(*) FILTER (corner = 'a') AS a_n,
        count(*) FILTER (corner = 'u') AS u_n,
        median(f1_hz) FILTER (corner = 'i') AS i_f1, median(f2_hz) FILTER (corner = 'i') AS i_f2,
        median(f1_hz) FILTER (corner = 'a') AS a_f1, median(f2_hz) FILTER (corner = 'a') AS a_f2,
        median(f1_hz) FILTER (corner = 'u') AS u_f1, median(f2_hz) FILTER (corner = 'u') AS u_f2
    FROM (SELECT recording_id, speaker_id, visit, role FROM cohort) LEFT JOIN vowels USING (recording_id)
    GROUP BY ALL
)
SELECT *,
    abs(i_f1 * (a_f2 - u_f2) + a_f1 * (u_f2 - i_f2) + u_f1 * (i_f2 - a_f2)) / 2 AS area_hz2,
    (u_f2 + a_f2 + i_f1 + u_f1) / (i_f2 + a_f1) AS centralisation
FROM corners
ORDER BY speaker_id, visit
