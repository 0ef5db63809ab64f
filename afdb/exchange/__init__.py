"""Exports for Praat, statistics programs and Kaldi."""
