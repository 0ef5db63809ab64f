"""Adding recordings and sheets."""

from afdb.corpus.area import Area


class Loading(Area):
    pass
