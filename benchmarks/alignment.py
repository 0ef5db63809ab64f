"""Aligning two recordings against three DTW libraries, and the memory that long recordings take."""

import sys
from collections.abc import Callable, Iterator

import numpy as np

from afdb.alignment.warping.assessment import Reading, align_recording
from afdb.alignment.warping.tracks import Track
from benchmarks.harness import Bench, Figure, best_time
from benchmarks.processes import afdb_cost
from testbed.corpora import frames_corpus
from testbed.readings import made_up_text, read

_WORDS_A_MINUTE = 140


def two_readings(minutes: float) -> list[np.ndarray]:
    """One text at two tempos, both cut at the same length, as the paper's recordings were."""
    text = made_up_text(0, round(_WORDS_A_MINUTE * minutes) + 20)
    return [
        read(text, seed, tempo=tempo).scores[: round(6000 * minutes)] for seed, tempo in ((1, 1), (2, 1.1))
    ]


def peers(first: np.ndarray, second: np.ndarray) -> dict[str, Callable[[], object]]:
    """Each finds the path under the Euclidean distance."""
    import dtw
    import librosa
    from dtaidistance import dtw_ndim

    first, second = first.astype(np.float64), second.astype(np.float64)
    return {
        "librosa": lambda: librosa.sequence.dtw(first.T, second.T),
        "dtaidistance": lambda: dtw_ndim.warping_path(first, second, use_c=True),
        "dtw-python": lambda: dtw.dtw(first, second),
    }


def measure(bench: Bench) -> Iterator[Figure]:
    first, second = two_readings(max(bench.scale, 0.2))
    for warm_up in peers(first[:50], second[:50]).values():
        warm_up()
    times = {name: best_time(job, 2) for name, job in peers(first, second).items()}
    fastest = min(times, key=times.__getitem__)
    print(", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items()), file=sys.stderr)
    # afdb's time includes the test for another text, the glitches and the quality of each stretch.
    own = best_time(lambda: align_recording(Reading(second), Track.of(first)), 5)
    yield Figure(f"Align two recordings of {len(first):,} x 28", own, 5, times[fastest], fastest)

    minutes = 30 * bench.scale
    path = bench.folder / f"two-readings-{minutes:g}"
    if not path.exists():
        frames_corpus(path, dict(zip("ab", two_readings(minutes), strict=True)))
    cost = afdb_cost("align", path, "--rebuild")
    yield Figure(
        f"`afdb align`, two recordings of {minutes:g} minutes: memory", cost.megabytes, 1000, unit="MB"
    )
