"""`best`, the system of afdb itself: training it, storing it, and scoring recordings with it."""
