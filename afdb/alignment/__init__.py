"""Recordings of one text on one time axis, and aligned to its words."""
