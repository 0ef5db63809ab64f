"""Labelled utterances as examples, each with its corpus's share of the training frames."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from afdb.articulation.features import COLUMN
from afdb.articulation.mel.training import Example
from afdb.articulation.phones import SILENCE, phone_features
from training.corpora import Utterance

# Many speakers count for more than many hours.
SHARES = {
    "librispeech": 0.36,
    "untranscribed": 0.14,
    "commonvoice": 0.31,
    "unread": 0.1,
    "rhasspy": 0.07,
    "fillets": 0.07,
    "asterisk": 0.04,
    "festvox": 0.01,
}
# These have the nasal vowels.
NASAL_LANGUAGES, NASAL_WEIGHT = ("fr-fr", "pt-br"), 2.5
PAUSE_FRAMES = 30


def spoken_frames(labels: Sequence[str]) -> slice:
    """All but the long leading and trailing pauses, in whole pairs of frames."""
    speech = np.flatnonzero([bool(label) for label in labels])
    return slice(
        max(speech[0] - PAUSE_FRAMES, 0) // 2 * 2, min(speech[-1] + PAUSE_FRAMES, len(labels)) // 2 * 2
    )


def with_nasal_vowels(utterance: Utterance, labels: list[str]) -> list[str]:
    """eSpeak NG writes most nasal vowels of Portuguese as an oral vowel and ŋ."""
    if utterance.language != "pt-br":
        return labels
    runs = [(phone, len(list(run))) for phone, run in groupby(labels)]
    marked = []
    for (phone, length), (following, _) in zip(runs, [*runs[1:], (SILENCE, 0)], strict=True):
        nasal = following == "ŋ" and phone_features(phone)[COLUMN["manner_vowel"]]
        marked += [phone + "\u0303" if nasal else phone] * length
    return marked


def share_out(utterances: Sequence[Utterance], examples: Sequence[Example], stress: float = 1) -> None:
    """Set the weight of each utterance's example. LibriSpeech and nasal languages count `stress` times."""
    frames: Counter[str] = Counter()
    for utterance, example in zip(utterances, examples, strict=True):
        frames[utterance.corpus] += len(example.labels)
    for utterance, example in zip(utterances, examples, strict=True):
        boost = stress if utterance.corpus in ("librispeech", "untranscribed") else 1
        if utterance.language in NASAL_LANGUAGES:
            boost = stress * NASAL_WEIGHT
        example.weight = boost * SHARES[utterance.corpus] / frames[utterance.corpus]
    print({corpus: round(count / 360_000, 2) for corpus, count in frames.items()}, "hours", flush=True)
