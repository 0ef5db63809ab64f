-- One row a recording. A sheet's other columns are kept beside these.
-- @made_by user
-- @exported
CREATE TABLE recordings (
    recording_id VARCHAR PRIMARY KEY, -- By default the audio file's stem
    speaker_id VARCHAR NOT NULL, -- Who speaks
    text_id VARCHAR, -- The text that was read
    visit VARCHAR, -- The occasion, such as before or after treatment
    days_since_treatment DOUBLE, -- Negative before treatment
    duration_s DOUBLE NOT NULL, -- Length in seconds
    frame_count INTEGER NOT NULL, -- Rows in frames
    speech_s DOUBLE NOT NULL, -- Seconds in which manner_null is under 0.5
    audio_file VARCHAR, -- The stored FLAC file, relative to the corpus; null for imported frames
    audio_hash VARCHAR, -- SHA-256 of the source file; null for imported frames
    annotation_hash VARCHAR, -- Stands for the TextGrid and ELAN files that came with the source file
    frames_hash VARCHAR NOT NULL, -- Stands for the scores: the same for the same audio, channel and estimator
    channel INTEGER, -- The source file's channel, from 1
    source_start_s DOUBLE, -- Where it starts in the source file, if it is a part of that file
    source_end_s DOUBLE, -- Where it ends in the source file, if before its end
    sample_rate INTEGER, -- In hertz
    estimator VARCHAR NOT NULL, -- SHA-256 of the estimator's weights, or imported
    clipping DOUBLE, -- Share of samples at full scale or on a flat top
    snr_db DOUBLE, -- Level of the speech above the noise
    bandwidth_hz DOUBLE, -- The highest frequency that holds signal
    speech_share DOUBLE NOT NULL, -- speech_s over duration_s
    task VARCHAR, -- reading, vowel, syllables or free; where null, the text's
    recording_age DOUBLE, -- In years, where it is known for the recording itself
    sounds_like VARCHAR -- The tasks that it can be by its sound, joined by or; null unless that is plain
);
