"""The 28 articulatory features and the estimators that score them."""
