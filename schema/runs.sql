-- One row a stored run. Its result tables are run_<run_id>.<name>.
-- @made_by afdb
CREATE TABLE runs (
    run_id INTEGER PRIMARY KEY, -- From 1
    analysis VARCHAR NOT NULL, -- The analysis that was run
    parameters VARCHAR NOT NULL, -- Every parameter, defaults included, as JSON
    seed BIGINT NOT NULL, -- The seed of its random draws
    snapshot INTEGER, -- The state of the corpus that it read; null once its results are erased
    inputs VARCHAR[] NOT NULL, -- The tables that it read
    versions VARCHAR NOT NULL, -- Of afdb and the numerical libraries, as JSON
    created VARCHAR NOT NULL, -- Date and time in UTC
    methods VARCHAR NOT NULL, -- A paragraph that says what was done, with the actual parameters
    notes VARCHAR[] NOT NULL -- What the run told its user
);
