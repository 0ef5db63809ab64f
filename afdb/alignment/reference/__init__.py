"""Building a text's time axis from its readings."""
