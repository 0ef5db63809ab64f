-- Intraclass correlations of each scale, for one rater and for the raters' mean. icc_1 (one-way) allows
-- different raters for each recording; icc_2 (two-way, absolute agreement) needs all raters to rate all.
-- A recording that only one rater heard says nothing about agreement, and is left out.
-- The mean squares follow. `afdb agreement` adds intervals, and each rater's agreement with themselves.
WITH shared AS (
    FROM ratings QUALIFY count(*) OVER (PARTITION BY scale, recording_id) > 1
), cells AS (
    SELECT scale, recording_id, rater, value,
        count(*) OVER recording AS times,
        avg(value) OVER recording AS recording_mean,
        avg(value) OVER (PARTITION BY scale, rater) AS rater_mean,
        avg(value) OVER (PARTITION BY scale) AS grand_mean
    FROM shared
    WINDOW recording AS (PARTITION BY scale, recording_id)
), sums AS (
    SELECT scale, count(*) AS total, count(DISTINCT recording_id) AS n, count(DISTINCT rater) AS raters,
        (total - sum(times) / total) / nullif(n - 1, 0) AS k,
        sum((recording_mean - grand_mean) ** 2) / nullif(n - 1, 0) AS ms_recordings,
        sum((value - recording_mean) ** 2) / nullif(total - n, 0) AS ms_within,
        sum((rater_mean - grand_mean) ** 2) / nullif(raters - 1, 0) AS ms_raters,
        CASE WHEN total = n * raters THEN
            sum((value - recording_mean - rater_mean + grand_mean) ** 2) / nullif((n - 1) * (raters - 1), 0)
        END AS ms_error
    FROM cells
    GROUP BY scale
)
SELECT scale, n AS recordings, raters,
    (ms_recordings - ms_within) / nullif(ms_recordings + (k - 1) * ms_within, 0) AS icc_1,
    (ms_recordings - ms_within) / nullif(ms_recordings, 0) AS icc_1k,
    (ms_recordings - ms_error)
        / nullif(ms_recordings + (k - 1) * ms_error + k * (ms_raters - ms_error) / n, 0) AS icc_2,
    (ms_recordings - ms_error) / nullif(ms_recordings + (ms_raters - ms_error) / n, 0) AS icc_2k,
    total AS ratings, k, ms_recordings, ms_within, ms_raters, ms_error
FROM sums RIGHT JOIN (SELECT DISTINCT scale FROM ratings) USING (scale)
ORDER BY scale
