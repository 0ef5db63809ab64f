"""A score across visits."""
