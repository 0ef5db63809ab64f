-- The smoothed cepstral peak prominence of each recording. A breathy or rough voice lowers it.
-- @made_by measure praat:cpps
-- @made_from audio, set_aside
CREATE TABLE cpps_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    cpps_db DOUBLE, -- CPPS [dB]. As Praat gives it for the whole recording, pauses included
    speech_cpps_db DOUBLE -- CPPS without pauses [dB]. It does not depend on how much silence was recorded
);
