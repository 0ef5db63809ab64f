"""What a made-up speaker records at a visit: a reading, a held vowel, /pataka/ and an answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from afdb.acoustics.spectrum import RATE, resample
from afdb.demo.impairment import Severity, impaired
from afdb.demo.sounds import cough, held_vowel
from afdb.demo.voices import speak_phones

TEXT_ID = "synthetic-story"
# Dense in plosives and velars after vowels. The last sentence brings enough of /i/ and /u/ for a vowel space.
TEXT = (
    "Op een koude dag in oktober liep Kees met zijn dochter naar de bakker. "
    "Ze kochten koeken, appels en een pak boter. "
    "Achter het loket lag een dikke kat te slapen. "
    "Piet gaf die lieve poes zoete soep."
)
TEXTS: list[dict[str, str | None]] = [
    {"text_id": TEXT_ID, "language": "nl", "text": TEXT, "task": "reading"},
    {"text_id": "a", "task": "vowel"},
    {"text_id": "pataka", "task": "syllables"},
    {"text_id": "holiday", "task": "free"},
]

_ANSWERS = (
    "We gingen kamperen aan de kust. Het regende, maar dat gaf niet.",
    "Ik ben thuis gebleven. De keuken moest, eindelijk, geverfd worden.",
    "Met de trein naar Parijs. Lekker gegeten, en veel gelopen.",
)
_COUGHS = {"p03_before"}
_COUGH_DB = 20
# What the clinician says before a recording, by its session and text.
_TALK = {
    ("p07_before", TEXT_ID): "De opname loopt. Leest u het verhaal maar rustig voor.",
    ("p02_before", "a"): "Haal diep adem, en houd de klank zo lang mogelijk aan.",
}


@dataclass(frozen=True)
class Session:
    """`variant`, `pitch` and `words_per_minute` are eSpeak NG's."""

    name: str
    variant: str
    pitch: int
    words_per_minute: int
    vowel_hz: float = 0
    severity: Severity = Severity(0, 0)  # noqa: RUF009
    is_hoarse: bool = False

    def says(self, text: str) -> np.ndarray:
        """At 16 kHz, with unit power."""
        spoken = speak_phones(
            text, variant=self.variant, pitch=self.pitch, words_per_minute=self.words_per_minute
        )
        samples = resample(*impaired(*spoken, self.severity))
        return samples / samples.std()


_CLINICIAN = Session("clinician", "f3", 60, 175)


def recorded(session: Session, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    """Each text's id, and its recording in a quiet room."""
    hnr_db = rng.normal(27, 2) - 10 * session.is_hoarse
    sounds = {
        TEXT_ID: session.says(TEXT),
        "a": held_vowel(rng.uniform(2.2, 3) - 0.6 * session.is_hoarse, rng, session.vowel_hz, hnr_db),
        "pataka": replace(session, words_per_minute=session.words_per_minute + 10).says("pataka" * 5),
        "holiday": session.says(_ANSWERS[rng.integers(len(_ANSWERS))]),
    }
    pause = np.zeros(RATE // 2)
    for text_id, sound in sounds.items():
        parts = [sound]
        if talk := _TALK.get((session.name, text_id)):
            parts = [_CLINICIAN.says(talk), pause, pause, sound]
        if text_id == TEXT_ID and session.name in _COUGHS:
            parts = [cough(rng) * 10 ** (_COUGH_DB / 20), pause, *parts]
        samples = np.pad(np.concatenate(parts), tuple(rng.integers(RATE // 4, RATE // 2, 2)))
        samples = samples + rng.normal(0, 10 ** (-rng.uniform(35, 42) / 20), len(samples))
        yield text_id, samples * rng.uniform(0.5, 0.8) / np.abs(samples).max()
