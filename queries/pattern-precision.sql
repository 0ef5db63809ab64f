-- Each judged pattern's precision, overall and by role: the share of its judged matches that were accepted.
-- The 95% interval is Wilson's, widened because one speaker's matches resemble each other. It needs two speakers.
WITH by_speaker AS (
    SELECT pattern, coalesce(role, 'no role') AS speaker_role, speaker_id,
        count(*) AS n, count(*) FILTER (verdict = 'accepted') AS hits
    FROM verdicts
    JOIN (SELECT recording_id, frames_hash, speaker_id, role FROM cohort) USING (recording_id, frames_hash)
    GROUP BY ALL
), totals AS (
    SELECT pattern, coalesce(speaker_role, 'all') AS role, count(*) AS speakers,
        sum(n) AS judged, sum(hits) AS accepted, accepted / judged AS p, nullif(speakers - 1, 0) AS df,
        (sum(hits * hits) - 2 * p * sum(hits * n) + p * p * sum(n * n)) / judged ** 2 * speakers / df AS variance
    FROM by_speaker
    GROUP BY GROUPING SETS ((pattern), (pattern, speaker_role))
), widths AS (
    SELECT *,
        /* As many independent verdicts would give the same variance. */
        CASE WHEN variance > 1e-12 THEN least(judged, p * (1 - p) / variance) ELSE judged END AS effective,
        /* Student's t at 97.5%, by its series in 1 / df. The last term makes it right for one degree too. */
        1.96 + 2.3723 / df + 2.8225 / df ** 2 + 2.5558 / df ** 3 + 1.5895 / df ** 4 + 1.406 / df ** 5 AS t,
        t * t / effective AS pull,
        (p + pull / 2) / (1 + pull) AS centre,
        sqrt(pull * p * (1 - p) + pull * pull / 4) / (1 + pull) AS half
    FROM totals
)
SELECT pattern, role, speakers, judged, accepted, p AS "precision",
    round(centre - half, 6) + 0 AS low, round(centre + half, 6) AS high
FROM widths
ORDER BY pattern, role
