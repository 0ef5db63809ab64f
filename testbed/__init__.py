"""What tests and benchmarks share: made-up corpora and readings, and ways to make a command fail."""
