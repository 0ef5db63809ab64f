"""Stored analyses: one module or package each, behind `interface`."""
