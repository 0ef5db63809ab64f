-- Each recording's median, mean and evaluator-weighted mean (ewe) on each scale. `raters` gives the weights.
WITH weights AS (
    SELECT scale, rater, greatest(nullif(corr(value, everyone), 'nan'), 0) AS weight
    FROM (SELECT *, avg(value) OVER (PARTITION BY scale, recording_id) AS everyone FROM ratings)
    GROUP BY scale, rater
)
SELECT recording_id, scale, count(*) AS raters, median(value) AS median, round(avg(value), 9) AS mean,
    round(coalesce(sum(weight * value) / nullif(sum(weight), 0), avg(value)), 9) AS ewe
FROM ratings JOIN weights USING (scale, rater)
GROUP BY recording_id, scale
ORDER BY recording_id, scale
