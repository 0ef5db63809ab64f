-- The patients' visits in time order: by their median days since treatment, or else by their names.
-- @made_by query afdb.cohort.visits:visit_numbers
CREATE TABLE visit_order (
    visit VARCHAR PRIMARY KEY, -- The occasion
    visit_number INTEGER -- The visit's place in time, from 1; empty where neither days nor names tell the order
);
