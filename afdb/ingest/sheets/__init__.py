"""Matching a sheet's headers and cells to afdb's columns."""
