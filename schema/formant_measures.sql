-- Praat's mean formants over each whole recording. The view tokens has each vowel's.
-- @made_by measure praat:formants
-- @made_from audio, ceiling, set_aside
-- @version 2
CREATE TABLE formant_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    f1_hz DOUBLE, -- Mean first formant, pauses included [Hz]. Silence raises it; f1_a_hz is a vowel's
    f2_hz DOUBLE, -- Mean second formant, pauses included [Hz]. f2_i_hz is a vowel's
    f3_hz DOUBLE, -- Mean third formant, pauses included [Hz]
    f4_hz DOUBLE, -- Mean fourth formant, pauses included [Hz]
    formant_ceiling_hz DOUBLE NOT NULL, -- Setting: the formants were sought below this
    formants_sought DOUBLE NOT NULL -- Setting: five, or fewer if the recording stops below the speaker's ceiling
);
