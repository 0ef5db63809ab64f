-- Where each feature is present (0.5 or more), 64 frames to a number. It makes patterns fast.
-- Bit j stands for frame 60 * block - 3 + j: a block has 60 frames of its own, 3 before and 1 after.
-- @made_by ingest
-- @made_from scores
CREATE TABLE frame_index (
    recording_id VARCHAR NOT NULL, -- The recording
    block INTEGER NOT NULL, -- From 0
    recorded UBIGINT NOT NULL, -- The frames that lie inside the recording
    manner_null UBIGINT NOT NULL, -- Manner: silence
    manner_approx UBIGINT NOT NULL, -- Manner: approximant
    manner_fric UBIGINT NOT NULL, -- Manner: fricative
    manner_nasal UBIGINT NOT NULL, -- Manner: nasal
    manner_stop UBIGINT NOT NULL, -- Manner: plosive
    manner_vowel UBIGINT NOT NULL, -- Manner: vowel
    place_null UBIGINT NOT NULL, -- Place: silence
    place_alveol UBIGINT NOT NULL, -- Place: alveolar
    place_high UBIGINT NOT NULL, -- Place: high
    place_labial UBIGINT NOT NULL, -- Place: labial
    place_low UBIGINT NOT NULL, -- Place: low
    place_mid UBIGINT NOT NULL, -- Place: mid
    place_velar UBIGINT NOT NULL, -- Place: velar
    voice_null UBIGINT NOT NULL, -- Voicing: silence
    voice_unvoiced UBIGINT NOT NULL, -- Voicing: unvoiced
    voice_voiced UBIGINT NOT NULL, -- Voicing: voiced
    frontback_null UBIGINT NOT NULL, -- Tongue position: silence
    frontback_back UBIGINT NOT NULL, -- Tongue position: back
    frontback_central UBIGINT NOT NULL, -- Tongue position: central
    frontback_front UBIGINT NOT NULL, -- Tongue position: front
    frontback_nil UBIGINT NOT NULL, -- Tongue position: does not apply (a consonant)
    round_null UBIGINT NOT NULL, -- Lip rounding: silence
    round_nil UBIGINT NOT NULL, -- Lip rounding: does not apply (a consonant)
    round_round UBIGINT NOT NULL, -- Lip rounding: rounded
    round_unround UBIGINT NOT NULL, -- Lip rounding: unrounded
    static_null UBIGINT NOT NULL, -- Movement: silence
    static_dynamic UBIGINT NOT NULL, -- Movement: dynamic
    static_static UBIGINT NOT NULL, -- Movement: static
    PRIMARY KEY (recording_id, block)
);
