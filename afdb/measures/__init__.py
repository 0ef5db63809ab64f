"""Acoustic measures that are computed once, when first needed, and kept in the corpus."""
