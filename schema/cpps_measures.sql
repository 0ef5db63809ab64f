-- The smoothed cepstral peak prominence of each recording. A breathy or rough voice lowers it.
-- @made_by measure praat:cpps
-- @made_from audio, set_aside
-- @version 2
CREATE TABLE cpps_measures (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    cpps_db DOUBLE, -- CPPS [dB]. Without the pauses
    cpps_with_pauses_db DOUBLE -- CPPS with pauses [dB]. Praat's for the whole file, for published norms; silence lowers it
);
