"""The made-up study: its speakers, visits and ratings, written as a clinic would hand them over."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import soundfile
import xlsxwriter

from afdb.acoustics.spectrum import RATE
from afdb.demo.impairment import Severity
from afdb.demo.sessions import TEXT_ID, TEXTS, Session, recorded
from afdb.errors import AfdbError
from afdb.formats.destination import outside_corpus
from afdb.progress import track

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
_PITCH_HZ = {"m": 115, "f": 200}
_RATER_BIAS = {"rater1": 0.4, "rater2": 0.0, "rater3": -0.5}
_FIRST_SURGERY = date(2023, 1, 9)
_HEADERS = {
    "speaker_id": "Study ID",
    "site": "Tumour site",
    "t_stage": "T stage",
    "text_id": "Text ID",
    "recording_id": "Recording ID",
}

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class _Visit:
    """A control's only visit has no name and no day."""

    speaker_id: str
    name: str | None
    days_since_treatment: int | None
    session: Session

    def row(self, text_id: str) -> dict[str, Any]:
        stem = self.session.name if text_id == TEXT_ID else f"{self.session.name}_{text_id}"
        return {
            "file": f"audio/{stem}.wav",
            "speaker_id": self.speaker_id,
            "text_id": text_id,
            "visit": self.name,
        }


def write_sources(folder: Path) -> None:
    """Write `audio/`, the clinic's workbook and plain sheets of the readings into a new or empty folder."""
    outside_corpus(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AfdbError(f"{folder}: exists, and is not an empty folder. Name a new one.")
    (folder / "audio").mkdir(parents=True)
    (folder / "README.txt").write_text(NOTICE + "\n", encoding="utf-8")
    rng = np.random.default_rng(0)
    speakers = _speakers(rng)
    visits = [each for number, row in enumerate(speakers) for each in _visits(number, row, rng)]
    for visit in track(visits, "Synthesising", len(visits)):
        for text_id, samples in recorded(visit.session, rng):
            _write_audio(samples, folder / visit.row(text_id)["file"])
    ratings = [rating for visit in visits for rating in _ratings(visit.session, rng)]
    sheets = {
        "speakers": speakers,
        "recordings": [
            each.row(TEXT_ID) | {"days_since_treatment": each.days_since_treatment} for each in visits
        ],
        "texts": TEXTS,
        "ratings": ratings,
    }
    for name, rows in sheets.items():
        pl.DataFrame(rows).write_csv(folder / f"{name}.csv")
    _write_workbook(folder / "clinic.xlsx", _tabs(speakers, visits, rng) | {"Ratings": ratings})


def _speakers(rng: np.random.Generator) -> Rows:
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


def _visits(number: int, speaker: dict[str, Any], rng: np.random.Generator) -> list[_Visit]:
    """Controls come once. Patients come before treatment, and three in five again after it."""
    name, variants = speaker["speaker_id"], _VARIANTS[speaker["sex"]]
    pitch, pace = int(rng.integers(35, 66)), rng.uniform(150, 175)
    occasions: list[tuple[str | None, int | None, float]] = [(None, None, 0)]
    if speaker["role"] == "patient":
        level = _STAGES[speaker["t_stage"]] + rng.normal(0, 0.05)
        occasions = [("before", -int(rng.integers(5, 21)), level)]
        if (number + number // 5) % 5 < 3:
            worse = level + _WORSE_AFTER_TREATMENT + rng.normal(0, 0.05)
            occasions.append(("after", int(rng.integers(160, 201)), worse))
    weights = _SITES.get(speaker.get("site", ""), Severity(0, 0))
    visits = []
    for visit, days, level in occasions:
        session = Session(
            name=f"{name}_{visit}" if visit else name,
            variant=variants[number // 2 % len(variants)],
            pitch=pitch,
            words_per_minute=round(pace + rng.normal(0, 3)),
            vowel_hz=_PITCH_HZ[speaker["sex"]] * (0.5 + pitch / 100),
            # Healthy speakers differ a little too.
            severity=Severity(*(min(level * weight + rng.uniform(0.01, 0.08), 1) for weight in weights)),
            is_hoarse=visit == "after" and "radiotherapy" in speaker["treatment"],
        )
        visits.append(_Visit(name, visit, days, session))
    return visits


def _write_audio(samples: np.ndarray, path: Path) -> None:
    with path.open("xb") as file, soundfile.SoundFile(file, "w", RATE, 1, "PCM_16", format="WAV") as sound:
        sound.comment = NOTICE
        sound.write(samples)


def _ratings(session: Session, rng: np.random.Generator) -> Rows:
    """Intelligibility of the reading from 1 to 10, which falls with severity."""
    heard = 9.3 - 6.5 * np.mean(session.severity)
    return [
        {
            "recording_id": session.name,
            "rater": rater,
            "scale": "intelligibility",
            "value": int(np.clip(round(heard + bias + rng.normal(0, 0.6)), 1, 10)),
        }
        for rater, bias in _RATER_BIAS.items()
    ]


def _tabs(speakers: Rows, visits: list[_Visit], rng: np.random.Generator) -> dict[str, Rows]:
    """A clinic notes dates, and not days. The Speech Handicap Index, from 0 to 120, rises with severity."""
    patients = [row for row in speakers if row["role"] == "patient"]
    surgery = {row["speaker_id"]: _FIRST_SURGERY + timedelta(int(rng.integers(365))) for row in patients}
    return {
        "Patients": [row | {"Surgery date": surgery[row["speaker_id"]]} for row in patients],
        "Controls": [row for row in speakers if row["role"] == "control"],
        "Visits": [
            {
                "speaker_id": each.speaker_id,
                "visit": each.name,
                "date": surgery[each.speaker_id] + timedelta(each.days_since_treatment),
                "SHI total": max(round(rng.normal(5 + 60 * np.mean(each.session.severity), 6)), 0),
            }
            for each in visits
            if each.days_since_treatment is not None
        ],
        "Recordings": [each.row(str(text["text_id"])) for each in visits for text in TEXTS],
        "Texts": TEXTS,
    }


def _write_workbook(path: Path, tabs: dict[str, Rows]) -> None:
    with xlsxwriter.Workbook(path) as book:
        book.set_properties({"comments": NOTICE})
        for name, rows in tabs.items():
            table = pl.DataFrame(rows).drop("role", strict=False)
            table = table.rename(lambda column: _HEADERS.get(column, column[0].upper() + column[1:]))
            table.write_excel(book, name, autofit=True)
