"""Aligning recordings."""

from afdb.corpus.area import Area


class Aligning(Area):
    pass
