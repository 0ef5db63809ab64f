-- Each rater's mean, distance from and correlation with the other raters, and weight in the
-- evaluator-weighted mean: their correlation with the mean of all, or 0 if that is negative or undefined.
WITH cells AS (
    SELECT scale, rater, value, avg(value) OVER recording AS everyone,
        (sum(value) OVER recording - value) / nullif(count(*) OVER recording - 1, 0) AS others
    FROM ratings
    WINDOW recording AS (PARTITION BY scale, recording_id)
)
SELECT scale, rater, count(*) AS recordings, avg(value) AS mean, stddev_samp(value) AS sd,
    avg(value - others) AS bias, nullif(corr(value, others), 'nan') AS r_with_others,
    greatest(nullif(corr(value, everyone), 'nan'), 0) AS weight
FROM cells
GROUP BY scale, rater
ORDER BY scale, rater
