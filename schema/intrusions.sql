-- What afdb found in a recording besides the speaker doing the task. The view set_aside adds your corrections.
-- @made_by ingest
-- @made_from scores
-- @aligned_rows kind = talk
CREATE TABLE intrusions (
    recording_id VARCHAR NOT NULL, -- The recording
    start_s DOUBLE NOT NULL, -- In seconds
    end_s DOUBLE NOT NULL, -- In seconds
    kind VARCHAR NOT NULL -- noise, tone, machine or overlap; talk, found by align; in free speech, interviewer, voice 1 or voice 2
);
