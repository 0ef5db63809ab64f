"""Experiment A: how two groups realise a pattern."""
