"""Named patterns and SQL."""
