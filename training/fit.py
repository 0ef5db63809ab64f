"""Train a network on the phone times made so far, and score it on the held-out speakers."""

import argparse
import json
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from afdb.acoustics.spectrum import RATE
from afdb.articulation.estimator import load_estimator
from afdb.articulation.features import COLUMN, GROUP_COLUMNS
from afdb.articulation.mel.networks import build_network, choose_device, read_network, write_network
from afdb.articulation.mel.training import NASAL_VOWEL_WEIGHT, Example, TrainingSet, fit, network_input
from afdb.articulation.mel.weights import DESIGNS
from afdb.articulation.phones import SILENCE, phone_features, phone_table
from training.corpora import Utterance, read_list
from training.labels import read_labels, read_samples

# The share of the training frames that each corpus supplies. Many speakers count for more than many hours.
SHARES = {
    "librispeech": 0.36,
    "untranscribed": 0.14,
    "commonvoice": 0.31,
    "rhasspy": 0.07,
    "fillets": 0.07,
    "asterisk": 0.04,
    "festvox": 0.01,
}
# These have the nasal vowels.
NASAL_LANGUAGES, NASAL_WEIGHT = ("fr-fr", "pt-br"), 2.5
PAUSE_FRAMES = 30
# The centre of PocketSphinx's window lies this many samples after that of afdb's frame of the same number.
SPHINX_DELAY = 125


def read_example(work: Path, utterance: Utterance, labels: list[str], delay: int = 0) -> Example:
    """The utterance without its long leading and trailing pauses."""
    cached = work / "inputs" / f"{utterance.name}-{delay}.npy"
    if not cached.exists():
        cached.parent.mkdir(exist_ok=True)
        np.save(cached, network_input(read_samples(work, utterance.name)[delay:], RATE))
    inputs = np.load(cached)
    labels = labels[: len(inputs)] + labels[-1:] * (len(inputs) - len(labels))
    speech = np.flatnonzero([bool(label) for label in labels])
    kept = slice(max(speech[0] - PAUSE_FRAMES, 0), speech[-1] + PAUSE_FRAMES)
    return Example(inputs[kept], labels[kept])


def with_nasal_vowels(labels: list[str]) -> list[str]:
    """eSpeak NG writes most nasal vowels of Portuguese as an oral vowel and ŋ."""
    runs = [(phone, len(list(run))) for phone, run in groupby(labels)]
    marked = []
    for (phone, length), (following, _) in zip(runs, [*runs[1:], (SILENCE, 0)], strict=True):
        nasal = following == "ŋ" and phone_features(phone)[COLUMN["manner_vowel"]]
        marked += [phone + "\u0303" if nasal else phone] * length
    return marked


def second_opinions(work: Path, used: list[Utterance]) -> dict[str, Example]:
    """PocketSphinx's labels. A network that is shown two aligners' boundaries learns their consensus."""
    rows = map(json.loads, (work / "sphinx.jsonl").read_text().splitlines())
    timed = {row["name"]: row["phones"] for row in rows}
    examples = {}
    for utterance in (utterance for utterance in used if utterance.name in timed):
        phones = [
            (phone_table().to_ipa(p, "arpabet") or SILENCE, end - first)
            for first, end, p in timed[utterance.name]
        ]
        labels = [phone for phone, length in phones for _ in range(length)]
        examples[utterance.name] = read_example(work, utterance, labels, SPHINX_DELAY)
    return examples


def report(model: Path, work: Path, held_out: list[Utterance], labels: dict[str, list[str]]) -> None:
    estimator = load_estimator(model)
    vectors = {
        label: phone_features(label) for utterance in held_out for label in set(labels[utterance.name])
    }
    for corpus in sorted({utterance.corpus for utterance in held_out}):
        names = [utterance.name for utterance in held_out if utterance.corpus == corpus]
        truth = np.array([vectors[label] for name in names for label in labels[name]])
        scores = np.concatenate(
            [estimator.scores(read_samples(work, n), RATE)[: len(labels[n])] for n in names]
        )
        right = [
            truth[:, group][range(len(truth)), scores[:, group].argmax(1)] for group in GROUP_COLUMNS.values()
        ]
        print(corpus, np.round(100 * np.mean(right, axis=1), 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--start", required=True, help="default or paper for a new network, or a weights file"
    )
    parser.add_argument("--labels", nargs="+", required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rate", type=float, required=True)
    parser.add_argument("--nasal-vowels", action="store_true", help="find more of them, and weight them")
    options = parser.parse_args()
    labels = {name: own for file in options.labels for name, own in read_labels(options.work / file).items()}
    utterances = [utterance for utterance in read_list(options.work) if utterance.name in labels]
    for utterance in utterances:
        if options.nasal_vowels and utterance.language == "pt-br":
            labels[utterance.name] = with_nasal_vowels(labels[utterance.name])
    used = [utterance for utterance in utterances if not utterance.held_out]
    examples = [read_example(options.work, utterance, labels[utterance.name]) for utterance in used]
    frames: Counter[str] = Counter()
    for utterance, example in zip(used, examples, strict=True):
        frames[utterance.corpus] += len(example.labels)
    for utterance, example in zip(used, examples, strict=True):
        boost = NASAL_WEIGHT if utterance.language in NASAL_LANGUAGES else 1
        example.weight = boost * SHARES[utterance.corpus] / frames[utterance.corpus]
    others = second_opinions(options.work, used)
    for utterance, example in zip(used, examples, strict=True):
        if utterance.name in others:
            example.weight = others[utterance.name].weight = example.weight / 2
    examples += others.values()
    print({corpus: round(count / 360_000, 2) for corpus, count in frames.items()}, "hours", flush=True)

    torch.manual_seed(0)
    new = options.start in DESIGNS
    network = build_network(DESIGNS[options.start]) if new else read_network(Path(options.start))
    weight = NASAL_VOWEL_WEIGHT if options.nasal_vowels else 1
    data = TrainingSet(examples, network.design.phones, phone_table(), nasal_vowel_weight=weight)
    del examples, others
    losses, began = [], time.monotonic()
    # Each stage has its own number of steps, and so draws other stretches.
    for loss in fit(
        network,
        data,
        steps=options.steps,
        rate=options.rate,
        seed=options.steps,
        device=choose_device("auto"),
    ):
        losses.append(loss)
        if len(losses) % 100 == 0:
            print(
                f"step {len(losses)}: loss {np.mean(losses[-100:]):.3f}, {time.monotonic() - began:.0f} s",
                flush=True,
            )
            write_network(network, options.out)
    write_network(network, options.out)
    report(options.out, options.work, [utterance for utterance in utterances if utterance.held_out], labels)


if __name__ == "__main__":
    main()
