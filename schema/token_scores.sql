-- What the estimator makes of each phone.
-- @made_by measure phones:heard
-- @made_from audio, scores, token_labels
CREATE TABLE token_scores (
    recording_id VARCHAR NOT NULL, -- The recording
    token INTEGER NOT NULL, -- The phone's number in its recording, from 1
    heard VARCHAR, -- The phone that the estimator hears there, or sil for nothing
    nasality DOUBLE, -- How nasal a vowel sounds, from 0 to 1
    manner_null FLOAT, -- The mean score over the phone
    manner_approx FLOAT, -- The mean score over the phone
    manner_fric FLOAT, -- The mean score over the phone
    manner_nasal FLOAT, -- The mean score over the phone
    manner_stop FLOAT, -- The mean score over the phone
    manner_vowel FLOAT, -- The mean score over the phone
    place_null FLOAT, -- The mean score over the phone
    place_alveol FLOAT, -- The mean score over the phone
    place_high FLOAT, -- The mean score over the phone
    place_labial FLOAT, -- The mean score over the phone
    place_low FLOAT, -- The mean score over the phone
    place_mid FLOAT, -- The mean score over the phone
    place_velar FLOAT, -- The mean score over the phone
    voice_null FLOAT, -- The mean score over the phone
    voice_unvoiced FLOAT, -- The mean score over the phone
    voice_voiced FLOAT, -- The mean score over the phone
    frontback_null FLOAT, -- The mean score over the phone
    frontback_back FLOAT, -- The mean score over the phone
    frontback_central FLOAT, -- The mean score over the phone
    frontback_front FLOAT, -- The mean score over the phone
    frontback_nil FLOAT, -- The mean score over the phone
    round_null FLOAT, -- The mean score over the phone
    round_nil FLOAT, -- The mean score over the phone
    round_round FLOAT, -- The mean score over the phone
    round_unround FLOAT, -- The mean score over the phone
    static_null FLOAT, -- The mean score over the phone
    static_dynamic FLOAT, -- The mean score over the phone
    static_static FLOAT, -- The mean score over the phone
    PRIMARY KEY (recording_id, token)
);
