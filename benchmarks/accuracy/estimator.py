"""The shipped estimators against their accuracy targets, on speech that they never saw.

python -m benchmarks.accuracy.estimator --dutch rsample-100-cv-corpus-6.1-2020-12-11/nl
"""

import argparse
import csv
from collections.abc import Callable, Iterator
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
from afdb.articulation.labelled import LabelledSpeech, read_labelled
from afdb.articulation.phones import phone_features, phone_table
from afdb.articulation.pronunciation import pronounce
from afdb.cli.output import emit
from afdb.formats.audio import read_audio
from afdb.formats.tiers.textgrid import read_textgrid
from benchmarks.accuracy.conditions import through_mp3, with_noise, with_reverberation
from benchmarks.harness import SHARED_DATA

PUBLISHED = dict(zip(GROUPS, (84.7, 76.7, 93.5, 83.6, 87.4, 89.7), strict=True))
MANNER = GROUP_COLUMNS["manner"]

# Measure, `default`, `paper` or another peer, target for `default`, whether it is met.
Row = tuple[str, float, float | None, str, bool | None]


def at_least(measure: str, value: float, peer: float | None, target: float) -> Row:
    return measure, value, peer, f">= {target:.1f}", bool(value >= target)


def measures(
    estimator: Estimator, speech: LabelledSpeech, degrade: Callable | None = None
) -> dict[str, float]:
    evaluation, random = Evaluation(speech), np.random.default_rng(0)
    for recording in speech.recordings:
        samples = resample(*recording.read())
        evaluation.add(recording, estimator.scores(degrade(samples, random) if degrade else samples, RATE))
    return dict(evaluation.summary().iter_rows())


def english_rows(default: Estimator, paper: Estimator, speech: LabelledSpeech) -> Iterator[Row]:
    ours, theirs = measures(default, speech), measures(paper, speech)
    for group, published in PUBLISHED.items():
        yield at_least(group, ours[group], theirs[group], published)
    for group in GROUPS:
        fewer = 100 * (ours[group] - theirs[group]) / (100 - theirs[group])
        yield at_least(f"{group}: fewer errors than paper", fewer, None, 25)
    for name in (f"{group}_interior" for group in GROUPS):
        yield name, ours[name], theirs[name], "", None
    for name, target in (("vowel_plosive_precision", 93), ("vowel_plosive_recall", 75)):
        yield at_least(name, ours[name], theirs[name], target)
    for name in ("vowel_velar_precision", "vowel_velar_recall"):
        yield name, ours[name], theirs[name], "", None
    for degrade in (with_noise, with_reverberation, through_mp3):
        own, other = (measures(estimator, speech, degrade)["manner"] for estimator in (default, paper))
        yield at_least(f"manner {degrade.__name__.replace('_', ' ')}", own, other, ours["manner"] - 3)


def sphinx_onsets(decoder: Decoder, samples: np.ndarray, text: str) -> list[float]:
    decoder.set_align_text(text)
    decoder.start_utt()
    decoder.process_raw((samples * 32767).astype(np.int16).tobytes(), full_utt=True)
    decoder.end_utt()
    return [word.start_frame / 100 for word in decoder.seg() or () if word.word[0] not in "<[("]


def word_onset_row(default: Estimator, speech: LabelledSpeech) -> Row:
    """On the recordings that PocketSphinx can align: it has no pronunciation for some words."""
    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")
    errors = []
    for recording in speech.recordings:
        words = [
            s
            for s in read_textgrid(recording.audio.with_suffix(".TextGrid"))
            if s.tier == "words" and s.label
        ]
        if not all(decoder.lookup_word(word.label) for word in words):
            continue
        samples, text = resample(*recording.read()), " ".join(word.label for word in words)
        peer = sphinx_onsets(decoder, samples, text)
        if len(peer) == len(words):
            found = align_text(default.outputs(samples, RATE)[1], default.phones, pronounce(text, "en"))
            own = {word.position: word.start_s for word in found.words}
            errors += [(own.get(at, np.inf) - w.start_s, peer[at] - w.start_s) for at, w in enumerate(words)]
    ours, theirs = 100 * (np.abs(errors) <= 0.0501).mean(axis=0)
    return at_least(
        f"word onsets within 50 ms (peer: PocketSphinx; {len(errors)} words)", ours, theirs, theirs
    )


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
        for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--dutch", type=Path, help="Common Voice's nl folder; without it that row is left out"
    )
    parser.add_argument("--model", default="default")
    parser.add_argument("--peer", default="paper")
    options = parser.parse_args()
    default, paper = load_estimator(options.model), load_estimator(options.peer)
    english, world = (
        read_labelled([SHARED_DATA / f"phones-{name}"], phone_table()) for name in ("english", "world")
    )
    rows = [*english_rows(default, paper, english), word_onset_row(default, english)]
    ours, theirs = (measures(estimator, world)["manner_speech"] for estimator in (default, paper))
    rows.append(at_least("manner on speech frames, phones-world", ours, theirs, 78))
    shares = zip(
        ("nasal", "oral"), nasal_vowel_shares(default, world), nasal_vowel_shares(paper, world), strict=True
    )
    rows += [
        (f"<+vowel,+nasal> in {kind} vowels, phones-world", own, other, "", None)
        for kind, own, other in shares
    ]
    if options.dutch:
        ours, theirs = (dutch_distance(estimator, options.dutch) for estimator in (default, paper))
        rows.append(
            (
                "Dutch manner edits per 100",
                ours,
                theirs,
                f"<= {0.75 * theirs:.1f}",
                bool(ours <= 0.75 * theirs),
            )
        )
    emit(pl.DataFrame(rows, schema=["measure", "default", "paper", "target", "met"], orient="row"))


if __name__ == "__main__":
    main()
