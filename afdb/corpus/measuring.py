"""Acoustic measures and stored classifiers."""

from afdb.corpus.area import Area


class Measuring(Area):
    def _measure_for(self, query: str) -> None:
        """Compute the measures that a query reads, where they are not stored yet."""
