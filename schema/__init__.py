"""The definition of each table, as SQL."""
