"""Two groups compared on any outcomes."""
