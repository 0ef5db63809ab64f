"""Speech inside a report, for those who ask for it."""

import io
from pathlib import Path

import numpy as np
import soundfile
import soxr

from afdb.recordings.audio import stored_audio
from afdb.views.embedding import data_address

# MP3 has only certain rates. Every browser plays it, and it keeps the file small enough to send.
_RATE = 32000
_PEAK = 0.8


def embedded_audio(root: Path, audio_file: str | None, seconds: float) -> str | None:
    """The opening `seconds` of a stored recording. Imported frames have none."""
    if audio_file is None:
        return None
    audio = stored_audio(root, audio_file, 0, seconds)
    samples = soxr.resample(audio.samples, audio.rate, _RATE)
    file = io.BytesIO()
    soundfile.write(file, samples * _PEAK / max(np.abs(samples).max(), 1e-4), _RATE, format="MP3")
    return data_address(file.getvalue(), "audio/mpeg")
