-- Intelligibility models that `--model FILE` read, kept so that their runs can be repeated without the file.
-- @made_by user
-- @made_from anybody
CREATE TABLE imported_models (
    file VARCHAR PRIMARY KEY, -- As it was given to --model
    model VARCHAR NOT NULL -- The rows of the table `model`, as JSON
);
