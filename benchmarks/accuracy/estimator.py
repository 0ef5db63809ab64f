"""The accuracy of the shipped estimators, on speech that they never saw.

python -m benchmarks.accuracy.estimator --dutch rsample-100-cv-corpus-6.1-2020-12-11/nl
"""

import argparse
import csv
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
from pocketsphinx import Decoder

from afdb.acoustics.spectrum import RATE, resample
from afdb.alignment.text.timing import align_text
from afdb.articulation.estimator import Estimator, load_estimator
from afdb.articulation.evaluation import Evaluation
from afdb.articulation.features import COLUMN, GROUP_COLUMNS, GROUPS, PRESENT
from afdb.articulation.labelled import LabelledRecording, LabelledSpeech, read_labelled
from afdb.articulation.phones import phone_features, phone_table
from afdb.articulation.pronunciation import pronounce
from afdb.cli.output import emit
from afdb.formats.audio import read_audio
from afdb.formats.tiers.segments import Segment
from afdb.formats.tiers.textgrid import read_textgrid
from benchmarks.accuracy.conditions import through_mp3, with_noise, with_reverberation
from benchmarks.harness import SHARED_DATA

MANNER = GROUP_COLUMNS["manner"]
# The rules for the training labels' boundaries were chosen on the other four TIMIT speakers.
UNSEEN_TIMIT = ("fblv0", "fvmh0", "madd0", "mcpm0")

Figures = Iterator[tuple[str, float]]


def measures(
    estimator: Estimator, speech: LabelledSpeech, degrade: Callable | None = None
) -> dict[str, float]:
    evaluation, random = Evaluation(speech), np.random.default_rng(0)
    for recording in speech.recordings:
        samples = resample(*recording.read())
        evaluation.add(recording, estimator.scores(degrade(samples, random) if degrade else samples, RATE))
    return dict(evaluation.summary().iter_rows())


def english_figures(estimator: Estimator, speech: LabelledSpeech) -> Figures:
    yield from measures(estimator, speech).items()
    for degrade in (with_noise, with_reverberation, through_mp3):
        yield f"manner {degrade.__name__.replace('_', ' ')}", measures(estimator, speech, degrade)["manner"]


def labelled_words(recording: LabelledRecording) -> list[Segment]:
    grid = read_textgrid(recording.audio.with_suffix(".TextGrid"))
    return [segment for segment in grid if segment.tier == "words" and segment.label]


def word_errors(estimator: Estimator, recording: LabelledRecording, language: str) -> np.ndarray:
    """(words, 2): the seconds by which text alignment misses each start and end. A lost word has infinity."""
    words = labelled_words(recording)
    text = pronounce(" ".join(word.label for word in words), language)
    found = align_text(estimator.outputs(*recording.read())[1], estimator.phones, text).words
    times = np.full((len(words), 2), np.inf)
    times[[word.position for word in found]] = [(word.start_s, word.end_s) for word in found]
    return abs(times - [(word.start_s, word.end_s) for word in words])


def timit_figures(estimator: Estimator, speech: LabelledSpeech) -> Figures:
    unseen = [own for own in speech.recordings if own.audio.name.startswith(UNSEEN_TIMIT)]
    for name, recordings in (("TIMIT", speech.recordings), ("TIMIT, unseen half", unseen)):
        found = measures(estimator, replace(speech, recordings=recordings))
        yield from ((f"{name}: {group}", found[group]) for group in GROUPS)
        yield f"{name}: errors of the six groups", sum(100 - found[group] for group in GROUPS)
        errors = np.concatenate([word_errors(estimator, own, "en-us") for own in recordings])
        yield f"{name}: mean error of word boundaries, ms", 1000 * errors[np.isfinite(errors)].mean()
        yield f"{name}: words lost", np.isinf(errors[:, 0]).sum()


def sphinx_onsets(decoder: Decoder, samples: np.ndarray, text: str) -> list[float]:
    decoder.set_align_text(text)
    decoder.start_utt()
    decoder.process_raw((samples * 32767).astype(np.int16).tobytes(), full_utt=True)
    decoder.end_utt()
    return [word.start_frame / 100 for word in decoder.seg() or () if word.word[0] not in "<[("]


def word_onset_figures(estimator: Estimator, speech: LabelledSpeech) -> Figures:
    """On the recordings that PocketSphinx can align: it has no pronunciation for some words."""
    decoder, ours, theirs = Decoder(lm=None, bestpath=False, loglevel="FATAL"), [], []
    for recording in speech.recordings:
        words = labelled_words(recording)
        if not all(decoder.lookup_word(word.label) for word in words):
            continue
        peer = sphinx_onsets(decoder, resample(*recording.read()), " ".join(word.label for word in words))
        if len(peer) == len(words):
            ours += list(word_errors(estimator, recording, "en")[:, 0])
            theirs += [abs(onset - word.start_s) for onset, word in zip(peer, words, strict=True)]
    for name, errors in (("text alignment", ours), ("PocketSphinx", theirs)):
        yield f"word onsets within 50 ms: {name}", 100 * np.less_equal(errors, 0.0501).mean()


def edit_distance(first: list[int], second: list[int]) -> int:
    row = list(range(len(second) + 1))
    for at, item in enumerate(first, 1):
        previous, row = row, [at]
        for column, other in enumerate(second):
            row.append(min(previous[column] + (item != other), previous[column + 1] + 1, row[-1] + 1))
    return row[-1]


def dutch_distance(estimator: Estimator, folder: Path) -> float:
    """Edits per 100 expected classes. A recognised class lasts 3 frames or more; repeats count once."""
    edits = expected_count = 0
    with (folder / "validated.tsv").open(encoding="utf-8") as lines:
        rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
        # One speaker also reads Esperanto, which the first network was trained on.
        trained_on = (folder.with_name("eo") / "validated.tsv").read_text(encoding="utf-8")
        for row in (row for row in rows if row["client_id"] not in trained_on):
            top = estimator.scores(*read_audio(folder / "clips" / row["path"]))[:, MANNER].argmax(axis=1)
            heard = [
                manner
                for manner, run in groupby(top)
                if manner != COLUMN["manner_null"] and len(list(run)) >= 3
            ]
            phones = [phone for word in pronounce(row["sentence"], "nl") for phone in word.phones]
            expected = [manner for manner, _ in groupby(phone_features(p)[MANNER].argmax() for p in phones)]
            edits += edit_distance([manner for manner, _ in groupby(heard)], expected)
            expected_count += len(expected)
    return 100 * edits / expected_count


def nasal_vowel_shares(estimator: Estimator, speech: LabelledSpeech) -> tuple[float, float]:
    """The percentages of nasal and of oral vowel frames on which `<+vowel,+nasal>` holds."""
    columns = [COLUMN["manner_vowel"], COLUMN["manner_nasal"]]
    scores = [estimator.scores(*recording.read())[:, columns] for recording in speech.recordings]
    labels = [own.frame_labels(len(frames)) for own, frames in zip(speech.recordings, scores, strict=True)]
    vowel, nasal = speech.frame_features([label for own in labels for label in own])[:, columns].T > 0
    holds = (np.concatenate(scores) >= PRESENT).all(axis=1)
    return 100 * holds[vowel & nasal].mean(), 100 * holds[vowel & ~nasal].mean()


def figures(estimator: Estimator, dutch: Path | None) -> Figures:
    english, timit, world = (
        read_labelled([SHARED_DATA / f"phones-{name}"], phone_table())
        for name in ("english", "timit", "world")
    )
    yield from english_figures(estimator, english)
    yield from word_onset_figures(estimator, english)
    yield from timit_figures(estimator, timit)
    yield "phones-world: manner on speech frames", measures(estimator, world)["manner_speech"]
    for kind, share in zip(("nasal", "oral"), nasal_vowel_shares(estimator, world), strict=True):
        yield f"phones-world: <+vowel,+nasal> in {kind} vowels", share
    if dutch:
        yield "Dutch manner edits per 100", dutch_distance(estimator, dutch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["default", "paper"], help="names or weights files")
    parser.add_argument(
        "--dutch", type=Path, help="Common Voice's nl folder; without it that row is left out"
    )
    options = parser.parse_args()
    found = {model: dict(figures(load_estimator(model), options.dutch)) for model in options.models}
    columns = {model: list(map(float, own.values())) for model, own in found.items()}
    emit(pl.DataFrame({"measure": list(found[options.models[0]]), **columns}))


if __name__ == "__main__":
    main()
