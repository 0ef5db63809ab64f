"""Phone times for the English speech, from a triphone GMM-HMM that starts from nothing.

This is the classic forced aligner: 13 MFCCs with deltas, speaker means removed, three states a phone,
monophones from equal spacing, then tied triphones. Each window is centred on its frame, as in afdb.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pocketsphinx

from afdb.acoustics.spectrum import HOP, cosine_basis, mel_filters
from afdb.alignment.text.viterbi import Chain, Omissions, best_path
from afdb.articulation.phones import SILENCE, nearest_phone, phone_features, phone_table
from afdb.articulation.pronunciation import pronounce
from training.corpora import read_list
from training.labels import read_samples, write_labels
from training.mixtures import Mixtures, tie_states

_SPOKEN = "p b t d k ɡ m n ŋ f v θ ð s z ʃ ʒ h tʃ dʒ l ɹ w j i ɪ ɛ æ ɑ ʌ ɚ ɔ ʊ u aɪ aʊ eɪ oʊ ɔɪ"
PHONES = (SILENCE, *_SPOKEN.split())
STATES = 3
PAUSE_COST = 6.0
TIED_STATES = 1800

# (phone, state, left phone, right phone, 1 if first in the word + 2 if last)
Context = tuple[int, int, int, int, int]


@dataclass
class Item:
    name: str
    frames: np.ndarray
    words: list[list[tuple[int, ...]]]
    contexts: np.ndarray = field(init=False)  # For each frame, from the latest alignment.
    neighbours: list[tuple[int, int]] = field(init=False)  # The phones before and after each word.


def cepstra(samples: np.ndarray) -> np.ndarray:
    dithered = samples * 32768 + np.random.default_rng(0).standard_normal(len(samples), dtype=np.float32)
    emphasised = np.append(0, dithered[1:] - 0.97 * dithered[:-1]).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(emphasised, (400 - HOP) // 2, "reflect"), 400)[
        ::HOP
    ]
    power = np.abs(np.fft.rfft(frames * (np.hanning(400) ** 0.85).astype(np.float32), 512)) ** 2
    return np.log(power @ mel_filters(23, 20, 7800)) @ cosine_basis(23, 13)


def with_deltas(values: np.ndarray) -> np.ndarray:
    columns = [values]
    for _ in range(2):
        padded = np.pad(columns[-1], ((2, 2), (0, 0)), mode="edge")
        columns.append((2 * (padded[4:] - padded[:-4]) + padded[3:-1] - padded[1:-3]) / 10)
    return np.hstack(columns)


@cache
def read_dictionary() -> dict[str, list[tuple[int, ...]]]:
    """CMUdict, as PocketSphinx ships it."""
    index = cache(lambda phone: PHONES.index(phone_table().to_ipa(phone, "arpabet")))
    dictionary = defaultdict(list)
    for line in Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")).read_text().splitlines():
        word, *phones = line.split()
        dictionary[word.split("(")[0]].append(tuple(map(index, phones)))
    return dictionary


def read_items(work: Path) -> list[Item]:
    dictionary, speakers = read_dictionary(), defaultdict(list)
    for utterance in read_list(work):
        if utterance.corpus != "librispeech":
            continue
        for word in utterance.text.split():
            if word not in dictionary:
                guess = [phone for part in pronounce(word, "en-us") for phone in part.phones]
                dictionary[word] = [tuple(nearest_phone(phone, PHONES) for phone in guess)]
        words = [dictionary[word] for word in utterance.text.split() if dictionary[word][0]]
        speakers[utterance.speaker].append(
            Item(utterance.name, cepstra(read_samples(work, utterance.name)), words)
        )
    items = []
    for own in speakers.values():
        mean = np.concatenate([item.frames for item in own]).mean(axis=0)
        for item in own:
            item.frames, item.neighbours = with_deltas(item.frames - mean), [(0, 0)] * len(item.words)
        items += own
    deviation = np.concatenate([item.frames for item in items[::10]]).std(axis=0)
    for item in items:
        scaled = item.frames / deviation
        item.frames = np.column_stack([np.ones(len(scaled)), scaled, scaled**2]).astype(np.float32)
    return items


@cache
def contexts_of(phones: tuple[int, ...], before: int, after: int) -> list[Context]:
    row = (before, *phones, after)
    return [
        (phone, state, row[at], row[at + 2], (at == 0) + 2 * (at == len(phones) - 1))
        for at, phone in enumerate(phones)
        for state in range(STATES)
    ]


PAUSE = contexts_of((0,), 0, 0)


def space_equally(item: Item) -> None:
    row = np.array(
        [*PAUSE, *(context for word in item.words for context in contexts_of(word[0], 0, 0)), *PAUSE]
    )
    item.contexts = row[np.arange(len(item.frames)) * len(row) // len(item.frames)]


def align(item: Item, mixtures: Mixtures, state_of: Callable[[Context], int]) -> bool:
    """Align an utterance anew. Contexts across words are those of its previous alignment."""
    options = [(0, 0, PAUSE, 0.0)]
    for at, (word, neighbours) in enumerate(zip(item.words, item.neighbours, strict=True)):
        options += [(at, at + 1, contexts_of(phones, *neighbours), 0.0) for phones in word]
        options.append((at + 1, at + 1, PAUSE, PAUSE_COST))
    contexts = [context for option in options for context in option[2]]
    states, columns = np.unique([state_of(context) for context in contexts], return_inverse=True)
    starts = np.cumsum([0] + [len(option[2]) for option in options])
    chains = [
        Chain(a, b, columns[start : start + len(own)], cost)
        for (a, b, own, cost), start in zip(options, starts[:-1], strict=True)
    ]
    path = best_path(mixtures.log_likelihoods(item.frames, states), chains, Omissions())
    if path is None:
        return False
    item.contexts = np.array(contexts)[starts[path[0]] + path[1]]
    phones = np.pad(item.contexts[:, 0], 1)
    changes = np.flatnonzero(np.diff(path[0], prepend=-1, append=-1))
    item.neighbours = [(int(phones[a]), int(phones[b + 1])) for a, b in pairwise(changes) if phones[a + 1]]
    return True


def distinct_contexts(items: list[Item]) -> tuple[list[Context], np.ndarray]:
    shape = (len(PHONES), STATES, len(PHONES), len(PHONES), 4)
    codes = np.concatenate([np.ravel_multi_index(item.contexts.T, shape) for item in items])
    distinct, of_frame = np.unique(codes, return_inverse=True)
    return list(map(tuple, np.column_stack(np.unravel_index(distinct, shape)).tolist())), of_frame


def update(
    mixtures: Mixtures, items: list[Item], state_of: Callable[[Context], int], sizes: tuple[int, ...]
) -> None:
    contexts, of_frame = distinct_contexts(items)
    states = np.array([state_of(context) for context in contexts])[of_frame]
    mixtures.update(np.concatenate([item.frames for item in items]), states, sizes)


def monophone_state(context: Context) -> int:
    return context[0] * STATES + context[1]


def grow_tree(items: list[Item]) -> tuple[Callable[[Context], int], int]:
    """The questions ask which phone, or which feature, is on either side, and where in the word."""
    classes = np.hstack([np.eye(len(PHONES)), [phone_features(phone) for phone in PHONES]]) > 0

    def answers(context: Context) -> np.ndarray:
        return np.concatenate(
            [classes[context[2]], classes[context[3]], [context[4] % 2 > 0, context[4] > 1]]
        )

    contexts, of_frame = distinct_contexts(items)
    frames = np.concatenate([item.frames for item in items])
    sums = np.column_stack([np.bincount(of_frame, column) for column in frames.T])
    roots = np.array([monophone_state(context) for context in contexts])
    asked = np.array([answers(context) for context in contexts])
    tied_state, count = tie_states(roots, asked, sums, len(PHONES) * STATES, TIED_STATES)
    return cache(lambda context: tied_state(monophone_state(context), answers(context))), count


def main(work: Path) -> None:
    items = read_items(work)
    short = sorted(items, key=lambda item: len(item.frames))[:500]
    for item in short:
        space_equally(item)
    mixtures = Mixtures(len(PHONES) * STATES, 8, 39)
    for size in (1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8):
        update(mixtures, short, monophone_state, (size, size))
        short = [item for item in short if align(item, mixtures, monophone_state)]
    # Twice at first, so that the contexts across words are known.
    for _ in range(2):
        items = [item for item in items if align(item, mixtures, monophone_state)]
    print("monophones", len(items), flush=True)
    state_of, count = grow_tree(items)
    mixtures = Mixtures(count, 10, 39)
    for sizes in ((1, 2, 2, 3, 3), (4, 4, 6, 6), (8, 8, 8), (10, 10, 10)):
        update(mixtures, items, state_of, sizes)
        items = [item for item in items if align(item, mixtures, state_of)]
        print("triphones", count, len(items), flush=True)
    write_labels(
        work / "english.jsonl", ((item.name, [PHONES[p] for p in item.contexts[:, 0]]) for item in items)
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
