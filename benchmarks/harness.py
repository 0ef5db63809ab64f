"""What a benchmark is: a module with `measure(bench) -> Iterator[Figure]`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Bench:
    """`folder` keeps generated corpora between runs. `scale` shrinks the inputs for a trial."""

    folder: Path
    scale: float = 1.0


@dataclass(frozen=True)
class Figure:
    """A time against a peer's, with the least speed-up wanted; or, without a peer, a cost and its limit."""

    name: str
    afdb: float
    target: float
    peer: float | None = None
    peer_name: str = ""
    unit: str = "s"

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self.peer / self.afdb

    @property
    def met(self) -> bool:
        return self.afdb <= self.target if self.ratio is None else self.ratio >= self.target


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time in seconds. With repeats, the first call warms the caches."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)
