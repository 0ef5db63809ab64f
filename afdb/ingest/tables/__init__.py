"""A module for each table that users fill."""
