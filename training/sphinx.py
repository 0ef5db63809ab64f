"""A second opinion on the phone times of the transcribed English speech, from PocketSphinx."""

import json
import sys
from pathlib import Path

import soundfile
from pocketsphinx import Decoder

from training.corpora import read_list


def align(decoder: Decoder, audio: bytes, text: str) -> list[tuple[int, int, str]]:
    """(first frame, end frame, ARPAbet phone). The first pass finds words, the second phones."""
    decoder.set_align_text(text)
    for finds_words in (True, False):
        decoder.start_utt()
        decoder.process_raw(audio, full_utt=True)
        decoder.end_utt()
        if finds_words:
            decoder.set_alignment()
    return [
        (phone.start, phone.start + phone.duration, phone.name) for phone in decoder.get_alignment().phones()
    ]


def main(work: Path) -> None:
    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")
    with (work / "sphinx.jsonl").open("w") as out:
        for utterance in read_list(work):
            if utterance.corpus != "librispeech":
                continue
            samples, _ = soundfile.read(work / "audio" / f"{utterance.name}.wav", dtype="int16")
            try:
                phones = align(decoder, samples.tobytes(), utterance.text)
            except RuntimeError:  # A word that the dictionary lacks.
                continue
            print(json.dumps({"name": utterance.name, "phones": phones}), file=out, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
