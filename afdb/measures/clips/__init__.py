"""What the classifiers measure of a recording or a sentence."""
