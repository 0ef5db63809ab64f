"""Intelligibility classification."""
