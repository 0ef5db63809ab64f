"""Warping one recording onto a reference."""
