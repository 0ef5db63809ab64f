"""From audio files to stored recordings."""
