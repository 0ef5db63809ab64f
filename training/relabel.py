"""Phone times for the speech that has a text, from the teacher's logits and the words' pronunciations.

A teacher that knows only English finds a foreign phone by its features. Later rounds add phone posteriors.
"""

import argparse
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from afdb.alignment.text.viterbi import Chain, Omissions, best_path
from afdb.articulation.features import COLUMN, GROUP_COLUMNS
from afdb.articulation.phones import SILENCE, nearest_phone, phone_features
from afdb.articulation.pronunciation import pronounce
from training.corpora import Utterance
from training.encode import taught_utterances
from training.english import PHONES, read_dictionary
from training.labels import read_outputs, write_labels

SHORTEST_PHONE, SHORTEST_PAUSE, PAUSE_COST = 3, 6, 6.0
# Misread sentences and wrong pronunciations fit worst. LibriSpeech's texts have been checked.
KEPT_SHARE = 0.88


@cache
def feature_weights(phone: str) -> np.ndarray:
    """Weights on the log scores. A foreign vowel's exact quality counts less than its being a vowel."""
    weights = phone_features(phone)
    weights[COLUMN["manner_nasal"]] *= 1 - weights[COLUMN["manner_vowel"]]
    for group, weight in zip(GROUP_COLUMNS.values(), (1.0, 0.4, 0.3, 0.15, 0.15, 0.1), strict=True):
        weights[group] *= weight
    return weights


def variants(phones: tuple[str, ...], language: str) -> list[tuple[str, ...]]:
    """The ways in which speakers commonly depart from eSpeak NG."""
    ways = [phones]
    if language == "nl":
        if len(phones) > 2 and phones[-2:] == ("ə", "n"):
            ways.append(phones[:-1])
        devoiced = {"ɣ": "x", "v": "f", "z": "s"}
        ways += [
            tuple(devoiced[p] if p in which else p for p in way)
            for way in ways
            for which in (("ɣ",), ("ɣ", "v"))
        ]
    if language == "de":
        # An r is a vowel at the end of a syllable, and uvular before a vowel.
        ways = [
            tuple({"ɾ": "ɐ", "r": "ʁ"}.get(p, p) for p in phones),
            tuple("ʁ" if p in "ɾr" else p for p in phones),
        ]
    return list(dict.fromkeys(ways))


def ways_to_say(utterance: Utterance) -> list[list[tuple[str, ...]]]:
    """Each word's pronunciations: CMUdict's for the plain words of LibriSpeech, else eSpeak NG's."""
    if utterance.corpus != "librispeech":
        words = pronounce(utterance.text, utterance.language)
        return [variants(word.phones, utterance.language) for word in words]
    return [
        [tuple(PHONES[phone] for phone in way) for way in read_dictionary()[word]]
        or [tuple(phone for part in pronounce(word, "en-us") for phone in part.phones)]
        for word in utterance.text.split()
    ]


def align(
    words: list[list[tuple[str, ...]]], scores: np.ndarray, posteriors: np.ndarray | None
) -> tuple[list[str], float] | None:
    """Each frame's phone, and the mean log score of the speech."""
    phones = [SILENCE, *sorted({phone for word in words for way in word for phone in way})]
    fits = np.log(scores + 1e-3) @ np.array([feature_weights(phone) for phone in phones]).T
    if posteriors is not None:
        fits = (fits + np.logaddexp(posteriors[:, [nearest_phone(phone) for phone in phones]], -9)) / 2
    chains = [Chain(0, 0, [0])]
    for at, word in enumerate(words, 1):
        chains += [
            Chain(at - 1, at, np.repeat([phones.index(p) for p in way], SHORTEST_PHONE)) for way in word
        ]
        chains.append(
            Chain(at, at, [0] * SHORTEST_PAUSE, PAUSE_COST) if at < len(words) else Chain(at, at, [0])
        )
    path = best_path(fits, chains, Omissions())
    if path is None:
        return None
    columns = np.array([chains[chain].columns[place] for chain, place in zip(*path, strict=True)])
    return [phones[column] for column in columns], fits[range(len(fits)), columns].sum() / (columns > 0).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out")
    parser.add_argument("--features-only", action="store_true")
    options = parser.parse_args()
    aligned = defaultdict(list)
    for utterance in sorted(taught_utterances(options.work), key=lambda utterance: utterance.language):
        if not utterance.text:
            continue
        words, (scores, posteriors) = ways_to_say(utterance), read_outputs(options.work, utterance.name)
        if words and (result := align(words, scores, None if options.features_only else posteriors)):
            aligned[utterance.corpus, utterance.language].append((result[1], utterance.name, result[0]))
    kept = []
    for group, own in aligned.items():
        own.sort(reverse=True)
        share = 1 if group[0] == "librispeech" else KEPT_SHARE
        kept += [(name, labels) for _, name, labels in own[: int(share * len(own))]]
        print(*group, len(own), f"median fit {own[len(own) // 2][0]:.2f}")
    write_labels(options.work / options.out, kept)


if __name__ == "__main__":
    main()
