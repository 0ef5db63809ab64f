-- The voice in the steady part of each held vowel: the longest one in the recording, without its two ends.
-- Task: vowel
-- @made_by measure tasks:vowel
-- @made_from audio, declared_task, ceiling, set_aside
-- @exported
CREATE TABLE vowel_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    phonation_time_s DOUBLE NOT NULL, -- Phonation time [s]. The length of the longest held vowel
    steady_start_s DOUBLE NOT NULL, -- Setting: where the steady part starts, in seconds
    steady_end_s DOUBLE NOT NULL, -- Setting: where it ends
    pitch_mean_hz DOUBLE, -- Mean pitch [Hz]. Of the vowel's steady part. Needs voice
    pitch_median_hz DOUBLE, -- Median pitch [Hz]. Of the vowel's steady part. Needs voice
    pitch_sd_hz DOUBLE, -- Standard deviation of pitch [Hz]. In the vowel's steady part. Needs voice
    voiced_share DOUBLE, -- Share of frames that are voiced. In the vowel's steady part
    intensity_db DOUBLE, -- Mean intensity [dB]. Of the vowel's steady part; it depends on the recorder's gain
    hnr_db DOUBLE, -- Harmonics-to-noise ratio [dB]. Of the vowel's steady part
    jitter DOUBLE, -- Local jitter [share of the period]. Of the vowel's steady part. Needs voice
    shimmer DOUBLE, -- Local shimmer [share of the amplitude]. Of the vowel's steady part. Needs voice
    cpps_db DOUBLE, -- CPPS [dB]. Of the vowel's steady part
    f1_hz DOUBLE, -- Mean first formant [Hz]. Of the vowel's steady part
    f2_hz DOUBLE, -- Mean second formant [Hz]. Of the vowel's steady part
    f3_hz DOUBLE, -- Mean third formant [Hz]. Of the vowel's steady part
    f4_hz DOUBLE, -- Mean fourth formant [Hz]. Of the vowel's steady part
    formant_ceiling_hz DOUBLE NOT NULL, -- Setting: the formants were sought below this
    formants_sought DOUBLE NOT NULL -- Setting: five, or fewer if the recording stops below the speaker's ceiling
);
