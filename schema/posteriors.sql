-- The estimator's phone posteriors, packed. They spare `align` and the measures a second run of the network.
-- Recordings that release 0.1.0 scored, and imported frames, have none.
-- @made_by ingest
-- @made_from scores
CREATE TABLE posteriors (
    recording_id VARCHAR NOT NULL, -- The recording
    frame INTEGER NOT NULL, -- From 0
    phones VARCHAR, -- At frame 0, the estimator's phones with a space between them; silence is empty
    changes BLOB NOT NULL -- A byte a phone: -8 times its log posterior, less that of the frame before, modulo 256
);
