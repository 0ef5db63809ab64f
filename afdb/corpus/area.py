"""What the parts of `Corpus` share."""

from afdb.store.store import Store


class Area:
    """Methods for one kind of work. They delegate, and import what they need when called."""

    def __init__(self, store: Store) -> None:
        self.store = store
