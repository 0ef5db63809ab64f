"""Reading what is stored of a recording: its audio, scores and tiers."""
