"""Timing a text's words and phones in a recording."""
