"""A synthetic study that shows every command."""
