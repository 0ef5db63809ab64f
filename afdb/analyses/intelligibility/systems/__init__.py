"""The systems of the intelligibility paper, its baselines, and running them over the folds."""
