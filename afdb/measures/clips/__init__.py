"""What the intelligibility classifiers know of each clip: a whole recording, or one of its sentences."""
