"""Listening experiments: what a rater is asked, which items they hear, and their answers."""
