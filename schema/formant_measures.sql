-- Praat's mean formants over each whole recording. The view tokens has each vowel's.
-- @made_by measure praat:formants
-- @made_from audio, ceiling, set_aside
CREATE TABLE formant_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    f1_hz DOUBLE, -- Mean first formant [Hz]
    f2_hz DOUBLE, -- Mean second formant [Hz]
    f3_hz DOUBLE, -- Mean third formant [Hz]
    f4_hz DOUBLE, -- Mean fourth formant [Hz]
    formant_ceiling_hz DOUBLE NOT NULL, -- Setting: the formants were sought below this
    formants_sought DOUBLE NOT NULL -- Setting: five, or fewer if the recording stops below the speaker's ceiling
);
