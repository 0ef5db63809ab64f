-- Each text's reference: the mean scores of its sources on one time axis, floored to multiples of 1/256.
-- @made_by align
-- @made_from estimator
CREATE TABLE reference_frames (
    text_id VARCHAR NOT NULL, -- The text
    reference_frame INTEGER NOT NULL, -- The place on the text's time axis, from 0, in steps of 10 ms
    manner_null FLOAT NOT NULL, -- Manner: silence
    manner_approx FLOAT NOT NULL, -- Manner: approximant
    manner_fric FLOAT NOT NULL, -- Manner: fricative
    manner_nasal FLOAT NOT NULL, -- Manner: nasal
    manner_stop FLOAT NOT NULL, -- Manner: plosive
    manner_vowel FLOAT NOT NULL, -- Manner: vowel
    place_null FLOAT NOT NULL, -- Place: silence
    place_alveol FLOAT NOT NULL, -- Place: alveolar
    place_high FLOAT NOT NULL, -- Place: high
    place_labial FLOAT NOT NULL, -- Place: labial
    place_low FLOAT NOT NULL, -- Place: low
    place_mid FLOAT NOT NULL, -- Place: mid
    place_velar FLOAT NOT NULL, -- Place: velar
    voice_null FLOAT NOT NULL, -- Voicing: silence
    voice_unvoiced FLOAT NOT NULL, -- Voicing: unvoiced
    voice_voiced FLOAT NOT NULL, -- Voicing: voiced
    frontback_null FLOAT NOT NULL, -- Tongue position: silence
    frontback_back FLOAT NOT NULL, -- Tongue position: back
    frontback_central FLOAT NOT NULL, -- Tongue position: central
    frontback_front FLOAT NOT NULL, -- Tongue position: front
    frontback_nil FLOAT NOT NULL, -- Tongue position: does not apply (a consonant)
    round_null FLOAT NOT NULL, -- Lip rounding: silence
    round_nil FLOAT NOT NULL, -- Lip rounding: does not apply (a consonant)
    round_round FLOAT NOT NULL, -- Lip rounding: rounded
    round_unround FLOAT NOT NULL, -- Lip rounding: unrounded
    static_null FLOAT NOT NULL, -- Movement: silence
    static_dynamic FLOAT NOT NULL, -- Movement: dynamic
    static_static FLOAT NOT NULL, -- Movement: static
    PRIMARY KEY (text_id, reference_frame)
);
