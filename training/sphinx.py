"""A second opinion on the phone times of the transcribed English speech, from PocketSphinx."""

import sys
from collections.abc import Iterator
from pathlib import Path

import soundfile
from pocketsphinx import Decoder

from afdb.articulation.phones import SILENCE, phone_table
from training.corpora import read_list
from training.labels import write_labels


def align(decoder: Decoder, audio: bytes, text: str) -> list[str]:
    """Each frame's phone. The first pass finds words, the second phones."""
    decoder.set_align_text(text)
    for finds_words in (True, False):
        decoder.start_utt()
        decoder.process_raw(audio, full_utt=True)
        decoder.end_utt()
        if finds_words:
            decoder.set_alignment()
    phones = [
        phone_table().to_ipa(phone.name, "arpabet") or SILENCE
        for phone in decoder.get_alignment().phones()
        for _ in range(phone.duration)
    ]
    # The centre of PocketSphinx's window lies 8 ms after that of afdb's frame of the same number.
    return phones[:1] + phones


def timed(work: Path) -> Iterator[tuple[str, list[str]]]:
    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")
    for utterance in (own for own in read_list(work) if own.corpus == "librispeech"):
        samples, _ = soundfile.read(work / "audio" / f"{utterance.name}.wav", dtype="int16")
        try:
            yield utterance.name, align(decoder, samples.tobytes(), utterance.text)
        except RuntimeError:  # A word that the dictionary lacks.
            continue


def main(work: Path) -> None:
    write_labels(work / "sphinx.jsonl", timed(work))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
