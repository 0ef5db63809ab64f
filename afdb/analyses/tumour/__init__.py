"""A score for each patient against stage, location and site."""
