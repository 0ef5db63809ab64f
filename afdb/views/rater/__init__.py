"""The page of a rater in a listening experiment."""
