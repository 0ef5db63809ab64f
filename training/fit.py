"""Train a network on the phone times made so far, and score it on the held-out speakers."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch

from afdb.acoustics.spectrum import RATE
from afdb.articulation.estimator import load_estimator
from afdb.articulation.features import GROUP_COLUMNS
from afdb.articulation.mel.networks import Network, build_network, choose_device, read_network, write_network
from afdb.articulation.mel.training import NASAL_VOWEL_WEIGHT, Example, TrainingSet, fit
from afdb.articulation.mel.weights import DESIGNS
from afdb.articulation.phones import SILENCE, phone_features, phone_table
from training.corpora import Utterance, read_list
from training.examples import share_out, spoken_frames, with_nasal_vowels
from training.labels import read_inputs, read_labels, read_samples

# The centre of PocketSphinx's window lies this many samples after that of afdb's frame of the same number.
SPHINX_DELAY = 125


def read_example(work: Path, utterance: Utterance, labels: list[str], delay: int = 0) -> Example:
    inputs = read_inputs(work, utterance.name, delay)
    labels = labels[: len(inputs)] + labels[-1:] * (len(inputs) - len(labels))
    kept = spoken_frames(labels)
    return Example(inputs[kept], labels[kept])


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


def train(network: Network, data: TrainingSet, steps: int, rate: float, out: Path | None = None) -> None:
    """Fit the network, and write it to `out` now and then."""
    losses, began = [], time.monotonic()
    # Each stage has its own number of steps, and so draws other stretches.
    batches = data.batches(network, seed=steps)
    for loss in fit(network, batches, steps=steps, rate=rate, device=choose_device("auto")):
        losses.append(loss)
        if len(losses) % 100 == 0 or len(losses) == steps:
            seconds = time.monotonic() - began
            print(f"step {len(losses)}: loss {np.mean(losses[-100:]):.3f}, {seconds:.0f} s", flush=True)
            if out:
                write_network(network, out)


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
    if options.nasal_vowels:
        labels = {own.name: with_nasal_vowels(own, labels[own.name]) for own in utterances}
    used = [utterance for utterance in utterances if not utterance.held_out]
    examples = [read_example(options.work, utterance, labels[utterance.name]) for utterance in used]
    share_out(used, examples)
    others = second_opinions(options.work, used)
    for utterance, example in zip(used, examples, strict=True):
        if utterance.name in others:
            example.weight = others[utterance.name].weight = example.weight / 2
    examples += others.values()

    torch.manual_seed(0)
    new = options.start in DESIGNS
    network = build_network(DESIGNS[options.start]) if new else read_network(Path(options.start))
    weight = NASAL_VOWEL_WEIGHT if options.nasal_vowels else 1
    data = TrainingSet(examples, network.design.phones, phone_table(), nasal_vowel_weight=weight)
    del examples, others
    train(network, data, options.steps, options.rate, options.out)
    report(options.out, options.work, [utterance for utterance in utterances if utterance.held_out], labels)


if __name__ == "__main__":
    main()
