"""The made-up study: its speakers, text, audio and ratings, written as a clinic would hand them over."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import soundfile

from afdb.acoustics.spectrum import RATE, resample
from afdb.demo.impairment import Severity, impaired
from afdb.demo.voices import speak_phones
from afdb.errors import AfdbError
from afdb.formats.destination import outside_corpus
from afdb.progress import track

TEXT_ID = "synthetic-story"
# Dense in plosives and velars after vowels.
TEXT = (
    "Op een koude dag in oktober liep Kees met zijn dochter naar de bakker. "
    "Ze kochten koeken, appels en een pak boter. "
    "Achter het loket lag een dikke kat te slapen."
)
NOTICE = "Synthetic: made by afdb demo with eSpeak NG. No speaker, tumour or rating here is real."

CONTROLS = 12
_STAGES = {"T1": 0.3, "T2": 0.5, "T3": 0.75, "T4": 0.95}
# How much a tumour at each site affects plosives and velars.
_SITES = {
    "mobile tongue": Severity(1.0, 0.9),
    "floor of mouth": Severity(0.9, 0.5),
    "base of tongue": Severity(0.6, 1.0),
    "tonsil": Severity(0.4, 0.7),
    "soft palate": Severity(0.35, 0.6),
}
_WORSE_AFTER_TREATMENT = 0.2
_VARIANTS = {"m": ("m1", "m3", "m6", "m7"), "f": ("f1", "f2", "f4")}
_RATER_BIAS = {"rater1": 0.4, "rater2": 0.0, "rater3": -0.5}


@dataclass(frozen=True)
class _Reading:
    row: dict[str, Any]
    voice: dict[str, Any]
    severity: Severity


def write_sources(folder: Path) -> None:
    """Write `audio/` and the sheets of recordings, speakers, texts and ratings into a new or empty folder."""
    outside_corpus(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AfdbError(f"{folder}: exists, and is not an empty folder. Name a new one.")
    (folder / "audio").mkdir(parents=True)
    (folder / "README.txt").write_text(NOTICE + "\n", encoding="utf-8")
    rng = np.random.default_rng(0)
    speakers = _speakers(rng)
    readings = [each for number, row in enumerate(speakers) for each in _readings(number, row, rng)]
    for reading in track(readings, "Synthesising", len(readings)):
        _write_audio(reading, folder / reading.row["file"], rng)
    sheets = {
        "speakers": speakers,
        "recordings": [reading.row for reading in readings],
        "texts": [{"text_id": TEXT_ID, "language": "nl", "text": TEXT}],
        "ratings": [rating for reading in readings for rating in _ratings(reading, rng)],
    }
    for name, rows in sheets.items():
        pl.DataFrame(rows).write_csv(folder / f"{name}.csv")


def _speakers(rng: np.random.Generator) -> list[dict[str, Any]]:
    """A patient for each stage at each site, then the controls. Sex and age do not depend on either."""
    patients = [
        {
            "speaker_id": f"p{number:02}",
            "role": "patient",
            "site": site,
            "t_stage": stage,
            "treatment": "surgery" if stage in ("T1", "T2") else "surgery and radiotherapy",
        }
        for number, (stage, site) in enumerate(product(_STAGES, _SITES), 1)
    ]
    controls = [{"speaker_id": f"c{number:02}", "role": "control"} for number in range(1, CONTROLS + 1)]
    return [
        row | {"sex": "mf"[number % 2], "age": int(rng.integers(35, 76)), "origin": "synthetic"}
        for number, row in enumerate([*patients, *controls])
    ]


def _readings(number: int, speaker: dict[str, Any], rng: np.random.Generator) -> list[_Reading]:
    """Controls read once. Patients read before treatment, and three in five again after it."""
    name, variants = speaker["speaker_id"], _VARIANTS[speaker["sex"]]
    pitch, pace = int(rng.integers(35, 66)), rng.uniform(150, 175)
    visits: list[tuple[str | None, int | None, float]] = [(None, None, 0)]
    if speaker["role"] == "patient":
        level = _STAGES[speaker["t_stage"]] + rng.normal(0, 0.05)
        visits = [("before", -int(rng.integers(5, 21)), level)]
        if (number + number // 5) % 5 < 3:
            worse = level + _WORSE_AFTER_TREATMENT + rng.normal(0, 0.05)
            visits.append(("after", int(rng.integers(160, 201)), worse))
    weights = _SITES.get(speaker.get("site", ""), Severity(0, 0))
    readings = []
    for visit, days, level in visits:
        recording_id = f"{name}_{visit}" if visit else name
        row = {"file": f"audio/{recording_id}.wav", "speaker_id": name, "text_id": TEXT_ID}
        voice = {
            "variant": variants[number // 2 % len(variants)],
            "pitch": pitch,
            "words_per_minute": round(pace + rng.normal(0, 3)),
        }
        # Healthy speakers differ a little too.
        severity = Severity(*(min(level * weight + rng.uniform(0.01, 0.08), 1) for weight in weights))
        readings.append(_Reading(row | {"visit": visit, "days_since_treatment": days}, voice, severity))
    return readings


def _write_audio(reading: _Reading, path: Path, rng: np.random.Generator) -> None:
    """The reading in a quiet room, with a pause at both ends."""
    samples = resample(*impaired(*speak_phones(TEXT, "nl", **reading.voice), reading.severity))
    noise = samples.std() * 10 ** (-rng.uniform(35, 42) / 20)
    samples = np.pad(samples, tuple(rng.integers(RATE // 4, RATE // 2, 2)))
    samples = samples + rng.normal(0, noise, len(samples))
    with path.open("xb") as file, soundfile.SoundFile(file, "w", RATE, 1, "PCM_16", format="WAV") as sound:
        sound.comment = NOTICE
        sound.write(samples * rng.uniform(0.5, 0.8) / np.abs(samples).max())


def _ratings(reading: _Reading, rng: np.random.Generator) -> list[dict[str, Any]]:
    """Intelligibility from 1 to 10, which falls with severity."""
    heard = 9.3 - 6.5 * np.mean(reading.severity)
    return [
        {
            "recording_id": Path(reading.row["file"]).stem,
            "rater": rater,
            "scale": "intelligibility",
            "value": int(np.clip(round(heard + bias + rng.normal(0, 0.6)), 1, 10)),
        }
        for rater, bias in _RATER_BIAS.items()
    ]
