"""The places in a text at which speakers are compared on a pattern."""
