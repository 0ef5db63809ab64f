"""Decode the public corpora to 16 kHz WAV files, and list them with their texts."""

import csv
import gzip
import json
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

RATE = 16000
TEST_SPEAKERS = {"4088", "4406", "5652", "8226"}
HELD_OUT_ENGLISH = {"1970", "7367"}

# Common Voice folders whose spelling eSpeak NG reads well. `nl` is the Dutch test set and stays out.
SAME_NAME = "ca cs cy de el eo es et eu fa fi hi hu ia id it ka ky lt lv mt pl ro ru sl ta tr tt vi"
VOICES = {name: name for name in SAME_NAME.split()} | {
    "en": "en-us",
    "fr": "fr-fr",
    "pt": "pt-br",
    "sv-SE": "sv",
    "rw": "sw",
    "lg": "sw",
}
PROMPT_VOICES = {"en": "en-us", "es": "es-419", "fr": "fr-fr", "it": "it", "ru": "ru"}
MOST_LINES = {"kerstin": 200}


@dataclass
class Utterance:
    name: str
    corpus: str
    speaker: str
    language: str
    text: str
    source: str
    held_out: bool = False


def librispeech(root: Path) -> Iterator[Utterance]:
    for transcript in sorted(root.glob("Voice-Age/LibriSpeech/*/*/*/*.trans.txt")):
        for line in transcript.read_text().splitlines():
            name, text = line.split(" ", 1)
            speaker = name.split("-")[0]
            source = str(transcript.with_name(f"{name}.flac"))
            if speaker not in TEST_SPEAKERS:
                held_out = speaker in HELD_OUT_ENGLISH
                yield Utterance(name, "librispeech", speaker, "en-us", text.lower(), source, held_out)


def untranscribed(root: Path) -> Iterator[Utterance]:
    for path in sorted(root.glob("Resemblyzer/audio_data/librispeech_*/**/*.flac")):
        speaker = path.stem.split("-")[0]
        if speaker not in TEST_SPEAKERS | HELD_OUT_ENGLISH:
            yield Utterance(f"extra-{path.stem}", "untranscribed", speaker, "en-us", "", str(path))


def _clips(folder: Path) -> list[dict[str, str]]:
    with (folder / "validated.tsv").open(encoding="utf-8") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def common_voice(root: Path) -> Iterator[Utterance]:
    """The languages that eSpeak NG does not read well count as having no text."""
    sample = root / "rsample-100-cv-corpus-6.1-2020-12-11"
    # Some speakers of the Dutch test set also read another language.
    tested = {row["client_id"] for row in _clips(sample / "nl")}
    for folder in sorted(sheet.parent for sheet in sample.glob("*/validated.tsv")):
        for row in (row for row in _clips(folder) if row["client_id"] not in tested):
            path, speaker = folder / "clips" / row["path"], row["client_id"][:12]
            held_out = zlib.crc32(speaker.encode()) % 25 == 0
            if language := VOICES.get(folder.name):
                yield Utterance(
                    path.stem, "commonvoice", speaker, language, row["sentence"], str(path), held_out
                )
            elif not held_out:
                yield Utterance(path.stem, "unread", speaker, folder.name, "", str(path))


def rhasspy(root: Path) -> Iterator[Utterance]:
    for speaker, language, sheet, audio in (
        ("flemishguy", "nl", "metadata.csv", "wavs/{}.wav"),
        ("nathalie", "nl", "verified/metadata.csv", "verified/{}.flac"),
        ("kerstin", "de", "verified/metadata.csv", "verified/{}.flac"),
    ):
        folder = root / f"dataset-voice-{speaker}"
        for line in (folder / sheet).read_text(encoding="utf-8").splitlines()[: MOST_LINES.get(speaker)]:
            name, text = line.split("|", 1)
            yield Utterance(
                f"{speaker}-{name}", "rhasspy", speaker, language, text, str(folder / audio.format(name))
            )


def fillets(root: Path) -> Iterator[Utterance]:
    game = root / "debian/usr/share/games/fillets-ng"
    line = re.compile(r'dialogId\("([^"]+)",\s*"([^"]*)",[^\n]*\)\s*dialogStr\("([^\n]*)"\)')
    for language in ("nl", "cs"):
        for script in sorted(game.glob(f"script/*/dialogs_{language}.lua")):
            level = script.parent.name
            for name, font, text in line.findall(script.read_text(encoding="utf-8")):
                path = game / "sound" / level / language / f"{name}.ogg"
                # The two fish speak plainly; the other characters have sound effects.
                if font in ("font_small", "font_big"):
                    speaker = f"{language}-{font}"
                    yield Utterance(
                        f"{language}-{level}-{name}", "fillets", speaker, language, text, str(path)
                    )


def festvox(root: Path) -> Iterator[Utterance]:
    voice = root / "debian/usr/share/festival/voices/russian/msu_ru_nsh_clunits"
    prompts = (voice / "etc/txt.done.data").read_text(encoding="utf-8")
    for name, text in re.findall(r'\( (\S+) "(.*)" \)', prompts)[:200]:
        yield Utterance(name, "festvox", "nsh", "ru", text.replace("+", ""), str(voice / f"wav/{name}.wav"))


def asterisk(root: Path) -> Iterator[Utterance]:
    share = root / "debian/usr/share"
    for code, language in PROMPT_VOICES.items():
        folder = next(path for path in share.glob(f"asterisk/sounds/{code}_*"))
        listing = gzip.decompress(
            (share / f"doc/asterisk-core-sounds-{code}/core-sounds-{code}.txt.gz").read_bytes()
        )
        for name, text in re.findall(
            r"^([\w/-]+): *([^\[\]()<>*#\n]+)$", listing.decode(errors="replace"), re.M
        ):
            flat = f"{code}-{name.replace('/', '-')}"
            yield Utterance(
                flat, "asterisk", folder.name, language, text.strip(), str(folder / f"{name}.g722")
            )


def decode(path: Path) -> np.ndarray:
    if path.suffix == ".g722":
        with av.open(str(path), format="g722") as container:
            return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)]) / 32768
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples.mean(axis=1), rate, RATE)


def read_list(work: Path) -> list[Utterance]:
    return [Utterance(**row) for row in json.loads((work / "utterances.json").read_text())]


def main(root: Path, work: Path) -> None:
    (work / "audio").mkdir(parents=True, exist_ok=True)
    kept = {}
    for corpus in (librispeech, untranscribed, common_voice, rhasspy, fillets, festvox, asterisk):
        for utterance in corpus(root):
            if not Path(utterance.source).exists():
                continue
            path = work / "audio" / f"{utterance.name}.wav"
            if not path.exists():
                samples = decode(Path(utterance.source))
                if RATE // 3 < len(samples) < 36 * RATE and np.abs(samples).max() > 1e-3:
                    soundfile.write(path, samples * (0.7 / np.abs(samples).max()), RATE)
            if path.exists():
                kept[utterance.name] = asdict(utterance)
        print(corpus.__name__, len(kept), flush=True)
        (work / "utterances.json").write_text(json.dumps(list(kept.values())))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
