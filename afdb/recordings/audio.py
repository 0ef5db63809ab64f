"""A recording's stored audio."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile

from afdb.formats.audio import Audio
from afdb.store.files import known_sha256
from afdb.store.snapshot import UnreadableFileError


@contextmanager
def opened_audio(root: Path, audio_file: str, content: bytes | None = None) -> Iterator[soundfile.SoundFile]:
    path = root / audio_file
    damaged = UnreadableFileError(f"{root}: {audio_file} is missing or damaged. Run `afdb check`.")
    try:
        # FLAC's own checksums leave out the header, which has the sample rate and the length.
        if content is None and known_sha256(path) != path.stem:
            raise damaged
        with soundfile.SoundFile(path if content is None else BytesIO(content)) as sound:
            yield sound
    except (soundfile.SoundFileError, FileNotFoundError) as error:
        raise damaged from error


def stored_audio(
    root: Path,
    audio_file: str,
    start_s: float | None = None,
    end_s: float | None = None,
    content: bytes | None = None,
) -> Audio:
    """A recording, or the part of it between two times. A worker gives the file's `content`."""
    with opened_audio(root, audio_file, content) as sound:
        first, end = (
            default if seconds is None else min(max(round(seconds * sound.samplerate), 0), sound.frames)
            for seconds, default in ((start_s, 0), (end_s, sound.frames))
        )
        if end <= first:
            return Audio(np.empty(0, np.float32), sound.samplerate)
        if first:
            sound.seek(first)
        return Audio(sound.read(end - first, "float32"), sound.samplerate)
