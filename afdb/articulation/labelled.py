"""Folders of recordings with phone TextGrids, as `afdb train` and `afdb evaluate` read them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from afdb.articulation.features import FEATURES
from afdb.articulation.phones import SILENCE, PhoneTable
from afdb.errors import AfdbError
from afdb.formats.audio import AUDIO_SUFFIXES, Audio, read_audio
from afdb.formats.tiers.segments import Segment
from afdb.formats.tiers.textgrid import read_textgrid
from afdb.progress import log
from afdb.timebase import frame_at

_PHONE_TIER = re.compile(r"\b(phones?|phonemes?|phon|fonemen|foneem|fon|mau|segments?)\b", re.IGNORECASE)
# Lossy codecs and rounding make a TextGrid a little longer than its audio.
_OVERHANG_S = 0.25


@dataclass(frozen=True)
class LabelledRecording:
    audio: Path
    phones: list[Segment]

    def read(self) -> Audio:
        audio = read_audio(self.audio)
        duration, labelled = len(audio.samples) / audio.rate, max(p.end_s for p in self.phones if p.label)
        if labelled > duration + _OVERHANG_S:
            raise AfdbError(
                f"{self.audio}: it lasts {duration:.2f} s, but its phones go on to {labelled:.2f} s."
            )
        return audio

    def frame_labels(self, frames: int) -> list[str | None]:
        """Each frame's label, or None outside the tier."""
        labels = np.full(frames, None)
        for phone in self.phones:
            labels[max(frame_at(phone.start_s), 0) : max(frame_at(phone.end_s), 0)] = phone.label
        return labels.tolist()


@dataclass(frozen=True)
class LabelledSpeech:
    recordings: list[LabelledRecording]
    table: PhoneTable
    alphabet: str

    def frame_features(self, labels: Sequence[str | None]) -> np.ndarray:
        """The table's features for each label, (labels, 28); all zero where it has none."""
        vectors = {
            label: self.table.features(label, self.alphabet) for label in set(labels) if label is not None
        }
        known: dict[str | None, np.ndarray] = {
            label: own for label, own in vectors.items() if own is not None
        }
        unknown = np.zeros(len(FEATURES), dtype=np.float32)
        return np.array([known.get(label, unknown) for label in labels]).reshape(-1, len(FEATURES))


def _pairs(folder: Path) -> list[tuple[Path, Path]]:
    if not folder.is_dir():
        raise AfdbError(f"{folder} is not a folder.")
    files = sorted(path for path in folder.resolve().rglob("*") if not path.name.startswith("."))
    grids = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".textgrid"}
    audio = {path.with_suffix(""): path for path in files if path.suffix.lower() in AUDIO_SUFFIXES}
    if not grids.keys() & audio.keys():
        raise AfdbError(f"{folder} holds no audio file with a TextGrid of the same name beside it.")
    if alone := sorted(grids.keys() ^ audio.keys()):
        log.warning(
            "Left out %d names that lack either audio or a TextGrid, such as %s.", len(alone), alone[0]
        )
    return [(path, grids[stem]) for stem, path in audio.items() if stem in grids]


def _read_phones(grid: Path, tier: str | None) -> list[Segment]:
    intervals = [segment for segment in read_textgrid(grid) if segment.end_s > segment.start_s]
    names = list(dict.fromkeys(segment.tier for segment in intervals))
    if tier is not None:
        chosen = [name for name in names if name.casefold() == tier.casefold()]
    else:
        chosen = names if len(names) == 1 else [n for n in names if _PHONE_TIER.search(n.replace("_", " "))]
    if len(chosen) != 1:
        raise AfdbError(
            f"{grid}: name the phone tier with --tier. Its interval tiers are: {', '.join(names)}."
        )
    return [
        segment._replace(label=segment.label.strip()) for segment in intervals if segment.tier == chosen[0]
    ]


def read_labelled(
    folders: Sequence[Path], table: PhoneTable, tier: str | None = None, alphabet: str | None = None
) -> LabelledSpeech:
    """Pair audio files with the TextGrids beside them, in all subfolders, and report unknown labels."""
    pairs = dict(pair for folder in folders for pair in _pairs(folder))
    recordings = [LabelledRecording(audio, _read_phones(grid, tier)) for audio, grid in pairs.items()]
    # An empty tier is a recording that nobody has labelled yet, not a silent one.
    if blank := [own for own in recordings if not any(phone.label for phone in own.phones)]:
        log.warning(
            "Left out %d recordings whose phone tier is empty, such as %s.", len(blank), blank[0].audio
        )
        recordings = [own for own in recordings if any(phone.label for phone in own.phones)]
    counts = Counter(phone.label for own in recordings for phone in own.phones if phone.label != SILENCE)
    alphabet = alphabet or table.alphabet_of(counts)
    unknown = Counter({label: n for label, n in counts.items() if table.features(label, alphabet) is None})
    commonest = ", ".join(repr(label) for label, _ in unknown.most_common(8)) or "none"
    if 2 * unknown.total() >= counts.total():
        raise AfdbError(
            f"{folders[0]}: most labels are not {alphabet} phones (unknown: {commonest}). "
            "Check --tier and --alphabet, or give your own --phone-table."
        )
    log.info("Read %d recordings with %d phones in %s.", len(recordings), counts.total(), alphabet)
    if unknown:
        log.warning(
            "Left out %d intervals whose label the phone table lacks: %s.", unknown.total(), commonest
        )
    return LabelledSpeech(recordings, table, alphabet)
