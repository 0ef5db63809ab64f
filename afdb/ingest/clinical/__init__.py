"""The clinic's vocabulary: sites, stages and REDCap's events."""
