"""The recipe of the shipped weights. See docs/training.md."""
