"""A corpus database of articulatory-feature trajectories for clinical speech research."""
