"""Kaldi-style data folders, with the files that PathBench adds. Each file has lines of `KEY VALUE`."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError
from afdb.progress import log

# The files that hold a sheet's column. Those for ids carry what Kaldi's keys cannot, such as spaces.
SPEAKER_FILES = {"speaker_id": "spk2id", "role": "spk2role", "sex": "spk2gender", "age": "spk2age"}
RECORDING_FILES = {
    "recording_id": "utt2id",
    "text_id": "utt2text_id",
    "visit": "utt2visit",
    "days_since_treatment": "utt2days",
}
# Where an exported folder keeps its audio.
AUDIO_FOLDER = "wav"

# PathBench keeps each group in DATASET/GROUP/TASK/SUBSET.
_ROLES = {"pathological": "patient", "control": "control"}
_MISSING = {"", "n/a", "nan"}

Row = dict[str, str | None]


@dataclass(frozen=True)
class KaldiFolder:
    """Text frames with the sheets' columns. Each may be empty.

    `recordings.file` is absolute. With a `segments` file, `recordings` also has `start_s` and `end_s`
    (null for the end): the part of the file that is the recording, and `channel` if that file gives one.
    """

    recordings: pl.DataFrame
    speakers: pl.DataFrame
    texts: pl.DataFrame
    ratings: pl.DataFrame


def read_kaldi(folder: str | PathLike[str]) -> KaldiFolder:
    """Each utterance is a recording. A command in `wav.scp` is refused, never run."""
    folder = Path(folder).resolve()
    recordings = _utterances(folder)
    speaker_keys = _pairs(folder / "utt2spk") if (folder / "utt2spk").exists() else _from_spk2utt(folder)
    if not speaker_keys:
        log.warning("%s has no utt2spk, so each utterance is its own speaker", folder)
    elif unowned := [key for key in recordings if not speaker_keys.get(key)]:
        raise AfdbError(f"{folder / 'utt2spk'}: no speaker for {unowned[0]} ({len(unowned)} in all)")
    speaker_keys = {key: speaker_keys.get(key, key) for key in recordings}
    speakers = _speakers(folder, list(dict.fromkeys(speaker_keys.values())))
    _add_columns(recordings, folder, RECORDING_FILES)
    for key, row in recordings.items():
        row["speaker_id"] = speakers[speaker_keys[key]]["speaker_id"]
    texts = _texts(folder, recordings)
    speaker_scores = _values(folder / "spk2score")
    scores: dict[str, Mapping[str, str | None]] = {
        "score": _values(folder / "utt2score"),
        "speaker_score": {key: speaker_scores.get(speaker) for key, speaker in speaker_keys.items()},
    }
    ratings: list[Row] = [
        {"recording_id": row["recording_id"], "rater": "mean", "scale": scale, "value": values[key]}
        for scale, values in scores.items()
        for key, row in recordings.items()
        if values.get(key)
    ]
    return KaldiFolder(
        _frame(list(recordings.values()), "file", "recording_id", "speaker_id"),
        _frame(list(speakers.values()), "speaker_id"),
        _frame(texts, "text_id", "language", "text"),
        _frame(ratings, "recording_id", "rater", "scale", "value"),
    )


def _utterances(folder: Path) -> dict[str, Row]:
    files = {key: _audio_path(folder, key, entry) for key, entry in _pairs(folder / "wav.scp").items()}
    if not files:
        raise AfdbError(f"{folder / 'wav.scp'}: lists no audio")
    segments = _pairs(folder / "segments")
    if not segments:
        return {key: {"file": file, "recording_id": key} for key, file in files.items()}
    utterances: dict[str, Row] = {}
    for key, fields in segments.items():
        try:
            source, start, end, *channel = fields.split()
            valid = source in files and 0 <= float(start) < (float("inf") if float(end) == -1 else float(end))
        except ValueError:
            valid = False
        if not valid or not re.fullmatch(r"\d{0,3}", " ".join(channel)):
            raise AfdbError(
                f"{folder / 'segments'}: after {key}, expected a key of wav.scp, a start, a later end "
                "and perhaps a channel"
            )
        times = {"start_s": start, "end_s": None if float(end) == -1 else end}
        utterances[key] = {"file": files[source], "recording_id": key, **times}
        if channel:  # Kaldi counts them from 0.
            utterances[key]["channel"] = str(int(channel[0]) + 1)
    return utterances


def _audio_path(folder: Path, key: str, entry: str) -> str:
    if not entry or entry.endswith("|"):
        cause = "is a command, and afdb never runs one" if entry else "has no path"
        raise AfdbError(f"{folder / 'wav.scp'}: {key} {cause}. Give the audio file's path: afdb decodes it.")
    # Kaldi's paths are relative to the recipe's folder, which lies somewhere above. An export may have moved.
    for base in (folder, *folder.parents, Path.cwd()):
        if (base / entry).is_file():
            return str(base / entry)
    moved = folder / AUDIO_FOLDER / entry.replace("\\", "/").rpartition(f"/{AUDIO_FOLDER}/")[2]
    return str(moved if moved.is_file() else folder / entry)


def _from_spk2utt(folder: Path) -> dict[str, str]:
    return {key: speaker for speaker, keys in _pairs(folder / "spk2utt").items() for key in keys.split()}


def _speakers(folder: Path, keys: list[str]) -> dict[str, Row]:
    speakers: dict[str, Row] = {key: {"speaker_id": key} for key in keys}
    groups = [name for name in folder.parts[-3:] if name in _ROLES]
    if groups and not (folder / SPEAKER_FILES["role"]).exists():
        log.warning("%s: the speakers get the role %s, from the folder's path", folder, _ROLES[groups[-1]])
        for row in speakers.values():
            row["role"] = _ROLES[groups[-1]]
    _add_columns(speakers, folder, SPEAKER_FILES)
    return speakers


def _texts(folder: Path, recordings: dict[str, Row]) -> list[Row]:
    """Give utterances with the same words one `text_id`, and return the texts whose language is known."""
    languages = _values(folder / "utt2lang")
    common = next(iter(_pairs(folder / "language")), None)
    texts: dict[str, Row] = {}
    for key, words in _pairs(folder / "text").items():
        if words and key in recordings:
            language = languages.get(key, common)
            language = "en-us" if language == "en" else language  # As PathBench reads it.
            digest = hashlib.sha256(f"{language} {' '.join(words.split())}".encode()).hexdigest()
            text_id = recordings[key]["text_id"] = recordings[key].get("text_id") or f"text-{digest[:12]}"
            texts[text_id] = {"text_id": text_id, "language": language, "text": " ".join(words.split())}
    if any(row["language"] is None for row in texts.values()):
        log.warning(
            "%s: the words are not kept. Add a file `language` that holds a code, such as nl.", folder
        )
    return [row for row in texts.values() if row["language"]]


def _add_columns(rows: dict[str, Row], folder: Path, files: dict[str, str]) -> None:
    for column, name in files.items():
        for key, value in _values(folder / name).items():
            if key in rows:
                rows[key][column] = value


def _values(path: Path) -> dict[str, str]:
    return {key: value for key, value in _pairs(path).items() if value.lower() not in _MISSING}


def _pairs(path: Path) -> dict[str, str]:
    """A file's values by key, and none if it is absent."""
    if not path.exists():
        return {}
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise AfdbError(f"{path}: not UTF-8 text ({error})") from error
    pairs: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            key, *rest = line.strip().split(maxsplit=1)
            if pairs.setdefault(key, "".join(rest)) != "".join(rest):
                raise AfdbError(f"{path}, line {number}: {key} stands here again, with another value")
    return pairs


def _frame(rows: list[Row], *required: str) -> pl.DataFrame:
    columns = dict.fromkeys([*required, *(column for row in rows for column in row)], pl.String)
    return pl.DataFrame(rows, schema=columns)
