"""Correcting, removing and forgetting."""
