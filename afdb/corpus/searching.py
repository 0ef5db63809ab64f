"""Finding patterns."""

from afdb.corpus.area import Area


class Searching(Area):
    pass
