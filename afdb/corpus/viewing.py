"""The report and the viewer."""

from afdb.corpus.area import Area


class Viewing(Area):
    pass
