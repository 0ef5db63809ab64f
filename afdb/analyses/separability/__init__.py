"""Experiment B: how well a linear classifier tells one held-out patient from one held-out control."""
