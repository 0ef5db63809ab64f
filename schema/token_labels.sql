-- One row a phone of the tier that counts, without pauses.
-- @made_by measure phones:labels
-- @made_from phones, words, set_aside
CREATE TABLE token_labels (
    recording_id VARCHAR NOT NULL, -- The recording
    token INTEGER NOT NULL, -- The phone's number in its recording, from 1
    start_s DOUBLE NOT NULL, -- In seconds
    end_s DOUBLE NOT NULL, -- In seconds
    label VARCHAR NOT NULL, -- As it stands in the tier
    phone VARCHAR, -- In IPA, without length or other marks; null for an unknown label
    word VARCHAR, -- The word in which the phone's middle lies
    previous_phone VARCHAR, -- The phone before it; null after a pause
    next_phone VARCHAR, -- The phone after it; null before a pause
    manner VARCHAR, -- vowel, stop, fric, nasal or approx
    place VARCHAR, -- labial, alveol or velar; high, mid or low for vowels
    voiced BOOLEAN, -- Whether the phone is meant to be voiced
    gliding BOOLEAN NOT NULL, -- Whether it is half of a diphthong that the model's tier writes as two vowels
    duration_s DOUBLE NOT NULL, -- end_s minus start_s
    after_pause BOOLEAN NOT NULL, -- Whether silence comes before it
    mid_frame INTEGER NOT NULL, -- The frame at the phone's middle
    mid_s DOUBLE NOT NULL, -- The centre of that frame, where pitch, intensity, HNR and formants are read
    PRIMARY KEY (recording_id, token)
);
