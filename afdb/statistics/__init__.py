"""Estimates, intervals and tests on arrays with one value a speaker."""
