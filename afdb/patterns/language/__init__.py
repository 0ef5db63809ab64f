"""The pattern language, from text to a syntax tree."""
