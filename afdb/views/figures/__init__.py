"""Each analysis's figures, drawn from its stored tables."""
