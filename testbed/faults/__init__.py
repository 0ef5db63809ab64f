"""Writers killed at random moments, beside a reader and a second writer."""
