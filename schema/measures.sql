-- Praat's measures of each whole recording, with its standard settings. Null is Praat's undefined.
-- @made_by measure praat
-- @made_from audio, ceiling
-- @exported
CREATE TABLE measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    pitch_mean_hz DOUBLE, -- Mean pitch, sought from 75 to 600 Hz
    pitch_median_hz DOUBLE, -- Median pitch
    pitch_sd_hz DOUBLE, -- Standard deviation of pitch
    voiced_share DOUBLE, -- Share of Praat's pitch frames that are voiced, pauses included
    intensity_db DOUBLE, -- Mean intensity, averaged as energy; it depends on the recorder's gain
    hnr_db DOUBLE, -- Mean harmonics-to-noise ratio, by cross-correlation
    jitter DOUBLE, -- Local jitter, as a share of the period
    shimmer DOUBLE, -- Local shimmer, as a share of the amplitude
    f1_hz DOUBLE, -- Mean first formant over the whole recording; phone_measures has each vowel's
    f2_hz DOUBLE, -- Mean second formant
    f3_hz DOUBLE, -- Mean third formant
    f4_hz DOUBLE, -- Mean fourth formant
    formant_ceiling_hz DOUBLE NOT NULL -- Five formants were sought below this
);
