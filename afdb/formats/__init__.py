"""Audio, sheets, TextGrid and ELAN files, in and out."""
