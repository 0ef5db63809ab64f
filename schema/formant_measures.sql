-- Praat's mean formants over each recording's vowels and other loud sounds. The view tokens has each vowel's.
-- @made_by measure praat:formants
-- @made_from audio, ceiling, set_aside
-- @version 3
CREATE TABLE formant_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    f1_hz DOUBLE, -- Mean first formant [Hz]. Of all loud sounds; f1_a_hz is one vowel's
    f2_hz DOUBLE, -- Mean second formant [Hz]. Of all loud sounds; f2_i_hz is one vowel's
    f3_hz DOUBLE, -- Mean third formant [Hz]. Of all loud sounds
    f4_hz DOUBLE, -- Mean fourth formant [Hz]. Of all loud sounds
    formant_ceiling_hz DOUBLE NOT NULL, -- Setting: the formants were sought below this
    formants_sought DOUBLE NOT NULL -- Setting: five, or fewer if the recording stops below the speaker's ceiling
);
