-- One row a phone of the phone tier, without pauses. Acoustic values are null where there is no audio.
-- @made_by measure phones
-- @made_from audio, ceiling, phones, acoustic_frames
-- @version 2
-- @exported
CREATE TABLE phone_measures (
    recording_id VARCHAR NOT NULL, -- The recording
    start_s DOUBLE NOT NULL, -- In seconds
    end_s DOUBLE NOT NULL, -- In seconds
    label VARCHAR NOT NULL, -- As it stands in the tier
    phone VARCHAR, -- In IPA, without length or other marks; null for an unknown label
    manner VARCHAR, -- vowel, stop, fric, nasal or approx
    place VARCHAR, -- labial, alveol or velar; high, mid or low for vowels
    voiced BOOLEAN, -- Whether the phone is meant to be voiced
    gliding BOOLEAN NOT NULL, -- Whether it is half of a diphthong that the model's tier writes as two vowels
    duration_s DOUBLE NOT NULL, -- end_s minus start_s
    closure_s DOUBLE, -- A plosive's dip in level; null after a pause, or if the dip is under 10 dB
    after_pause BOOLEAN NOT NULL, -- Whether silence comes before it
    mid_s DOUBLE NOT NULL, -- The centre of the frame at the phone's middle, where the next values are read
    pitch_hz FLOAT, -- Null where unvoiced
    intensity_db FLOAT, -- It depends on the recorder's gain
    hnr_db FLOAT, -- Harmonics-to-noise ratio
    f1_hz FLOAT, -- First formant
    f2_hz FLOAT, -- Second formant
    f3_hz FLOAT, -- Third formant
    f4_hz FLOAT -- Fourth formant
);
