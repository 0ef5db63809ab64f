"""Writing one channel as FLAC, without tags."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile

from afdb.errors import AfdbError

# FLAC's level 3 is as quick as level 0, and within 1% of the size of level 5.
_COMPRESSION = 3 / 8


class _Unsynced(soundfile.SoundFile):
    def flush(self) -> None:
        """soundfile would wait for the disk, and do so before the last samples are written."""


def holds_rate(rate: int) -> bool:
    """FLAC's frames state a high rate in tens of hertz."""
    return rate < 2**16 or rate % 10 == 0


def quantised(samples: np.ndarray, bits: int) -> np.ndarray:
    """The samples as a file of this depth holds them."""
    steps = np.float32(2 ** (bits - 1))
    whole = samples * steps
    np.rint(whole, out=whole)
    np.clip(whole, -steps, steps - 1, out=whole)
    whole /= steps
    return whole


@contextmanager
def flac_writer(target: Path | BytesIO, rate: int, bits: int) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that appends `quantised` samples."""
    if isinstance(target, Path):
        target.touch()  # Python names the cause of a failure, and libsndfile does not.
    try:
        with _Unsynced(
            target, "w", rate, 1, f"PCM_{bits}", format="FLAC", compression_level=_COMPRESSION
        ) as sound:
            yield lambda samples: sound.write((samples * np.float32(2**31)).astype(np.int32))
            count = sound.frames
        if count and isinstance(target, Path):  # libsndfile does not report a failure of its last write.
            soundfile.read(target, 1, start=count - 1)
    except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts that all was written.
        if isinstance(target, Path):
            target.stat()  # Says so if the file or its folder has gone.
        raise AfdbError(f"{target}: the audio could not be written. Is the disk full?") from error
