"""TextGrid and ELAN files."""
