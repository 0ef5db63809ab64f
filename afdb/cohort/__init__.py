"""Who takes part in an analysis, and with which values."""
