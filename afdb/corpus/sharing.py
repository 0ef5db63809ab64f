"""Exporting, correcting and erasing."""

from afdb.corpus.area import Area


class Sharing(Area):
    pass
