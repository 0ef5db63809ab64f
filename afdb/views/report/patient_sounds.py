"""Which of a speaker's sounds are heard as others, where the controls' in the same words are not."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from afdb.analyses.deviation.norms import FEWEST_READERS, high_outliers
from afdb.articulation.features import GROUP_COLUMNS, GROUPS
from afdb.articulation.phones import phone_features
from afdb.measures.phones import HEARD_NOTHING
from afdb.statistics.intervals import ALPHA
from afdb.store.snapshot import Snapshot
from afdb.views.report.patient_case import Case

# Of speech at each visit.
SOUNDS_S = 120
# The estimator mishears healthy speech too. A token is odd if at most this share of controls get the same.
_RARE = 0.1
_CLEAR_P = 0.01
# A word's own controls are few, so the rate in all words counts as this many more.
_PRIOR_TOKENS, _LEAST_RATE = 2, 0.01
_MOST_HEARD = 3

_PLACE = ["spelt", "phone"]
_COUNT = [pl.sum("odd"), pl.len().alias("tokens"), pl.sum("usual")]
_TOKENS = """
    SELECT recording_id, word, lower(word) AS spelt, phone, heard
    FROM token_labels JOIN token_scores USING (recording_id, token) SEMI JOIN wanted USING (recording_id)
    WHERE word NOTNULL AND phone NOTNULL AND heard NOTNULL ORDER BY recording_id, token"""
_MANNERS = {
    "stop": "a plosive",
    "fric": "a fricative",
    "nasal": "a nasal",
    "approx": "an approximant",
    "vowel": "a vowel",
}


class Count(NamedTuple):
    """How many of some tokens are odd, and how many would be for a typical control."""

    odd: int
    tokens: int
    usual: float


@dataclass(frozen=True)
class Sound:
    """A sound that stands out at `occasion`, the last at which it does. `counts` has each occasion's.

    One that is not `clear` stands out only if taken alone. `became` says in words what was heard most.
    """

    phone: str
    occasion: int
    clear: bool
    counts: dict[int, Count]
    heard: list[str]
    became: str
    words: list[str]


class SoundChange(NamedTuple):
    """At the words that were read on both occasions."""

    phone: str
    before: Count
    after: Count


@dataclass(frozen=True)
class Sounds:
    """`totals` has each occasion at which sounds could be compared."""

    named: list[Sound]
    changes: list[SoundChange]
    totals: dict[int, Count]
    controls: int


def sounds_of(snapshot: Snapshot, case: Case, recordings: pl.DataFrame, atypical: set[int]) -> Sounds:
    """`recordings` are the speaker's, with their `occasion`, and the controls', without.

    On an occasion that is known to be `atypical`, a sound needs less evidence.
    """
    tokens = snapshot.sql(_TOKENS, wanted=recordings.select("recording_id"))
    tokens = _judged(tokens.join(recordings, "recording_id", maintain_order="left"))
    own = tokens.drop_nulls("occasion")
    if own.is_empty():
        return Sounds([], [], {}, 0)
    tests = _tested(tokens.group_by("speaker_id", "occasion", "phone").agg(_COUNT))
    controls = tests.filter(pl.col("occasion").is_null()).group_by("speaker_id").agg(pl.min("p"))
    is_clear = pl.col("p") < _limit(controls["p"].to_numpy())
    own = _without_spill(own, tests.filter(is_clear))
    tests = _tested(own.group_by("occasion", "phone").agg(_COUNT)).with_columns(clear=is_clear)
    lenient = pl.col("occasion").is_in(atypical) & (pl.col("p") < ALPHA)
    found = tests.filter(pl.col("clear") | lenient).sort("occasion", -pl.col("p"), "phone", descending=True)
    named = [
        _sound(case, own.filter(phone=phone), phone, occasion, clear)
        for phone, occasion, clear in found.unique("phone", keep="first", maintain_order=True)[
            "phone", "occasion", "clear"
        ].rows()
    ]
    changes = [change for sound in named if (change := _change(own, sound.phone))] if case.ordered else []
    return Sounds(named, changes, _counts(own), controls.height)


def _judged(tokens: pl.DataFrame) -> pl.DataFrame:
    """The tokens that enough other controls have too, with `odd`, and its chance for a control: `usual`."""
    is_control = pl.col("occasion").is_null()

    def of_others(which: pl.Expr, *keys: str) -> pl.Expr:
        counted = (which & is_control).sum()
        return counted.over(*_PLACE, *keys) - counted.over(*_PLACE, *keys, "speaker_id")

    readers = pl.col("speaker_id").filter(is_control).n_unique().over(_PLACE) - is_control
    tokens = tokens.filter(readers >= FEWEST_READERS).with_columns(others=of_others(pl.lit(True)))
    rare = of_others(pl.lit(True), "heard") <= _RARE * pl.col("others")
    tokens = tokens.with_columns(odd=rare & (pl.col("heard") != pl.col("phone")))
    prior = _PRIOR_TOKENS * (pl.col("odd").filter(is_control).mean() + _LEAST_RATE)
    return tokens.with_columns(usual=(of_others(pl.col("odd")) + prior) / (pl.col("others") + _PRIOR_TOKENS))


def _without_spill(own: pl.DataFrame, clear: pl.DataFrame) -> pl.DataFrame:
    """A sound that is clearly wrong shifts its neighbours' boundaries, so they are not blamed."""
    marked = clear.select("occasion", "phone", wrong=pl.lit(True))
    own = own.join(marked, ["occasion", "phone"], "left", maintain_order="left")
    wrong = pl.col("wrong").is_not_null()
    culprit = wrong & pl.col("odd")
    beside = (culprit.shift(1, fill_value=False) | culprit.shift(-1, fill_value=False)).over("recording_id")
    return own.with_columns(odd=pl.col("odd") & (wrong | ~beside)).drop("wrong")


def _tested(counts: pl.DataFrame) -> pl.DataFrame:
    odd, tokens = (counts[name].to_numpy().astype(int) for name in ("odd", "tokens"))
    return counts.with_columns(
        p=special.bdtrc(odd - 1, tokens, (counts["usual"].to_numpy() / tokens).clip(0, 1))
    )


def _limit(worst_p: np.ndarray) -> float:
    """The p that a sound must beat. Healthy readers have habits, so their own worst sounds set it."""
    evidence = np.sqrt(-np.log(worst_p.clip(1e-300)))
    evidence = evidence[~high_outliers(evidence)]
    error = evidence.std(ddof=1) * np.sqrt(1 + 1 / len(evidence))
    limit = evidence.mean() + special.stdtrit(len(evidence) - 1, 1 - ALPHA) * error
    return min(_CLEAR_P, float(np.exp(-(limit**2))))


def _counts(tokens: pl.DataFrame) -> dict[int, Count]:
    rows = tokens.group_by("occasion").agg(_COUNT).sort("occasion").rows()
    return {occasion: Count(*count) for occasion, *count in rows}


def _sound(case: Case, tokens: pl.DataFrame, phone: str, occasion: int, clear: bool) -> Sound:
    odd = tokens.filter("odd", occasion=occasion)
    heard = odd.group_by("heard", maintain_order=True).len().sort("len", descending=True, maintain_order=True)
    labels = heard["heard"].head(_MOST_HEARD).to_list()
    # The words in which the controls have it right most often come first.
    words = odd.sort("usual", maintain_order=True).unique("spelt", keep="first", maintain_order=True)["word"]
    return Sound(
        phone,
        occasion,
        clear,
        _counts(tokens),
        ["nothing" if label == HEARD_NOTHING else f"[{label}]" for label in labels],
        _became(phone, odd["heard"].to_list()),
        [case.private(word) for word in words],
    )


def _became(phone: str, heard: list[str]) -> str:
    """What most of the sounds that were heard have in common, unlike the intended one."""

    def value(label: str, group: str) -> str | None:
        features = phone_features(label)
        return None if features is None else GROUPS[group][features[GROUP_COLUMNS[group]].argmax()]

    names = {
        "manner": _MANNERS,
        "place": {
            "labial": "made at the lips",
            "alveol": "made at the tongue tip",
            "velar": "made at the back",
        },
        "voice": {"voiced": "voiced", "unvoiced": "voiceless"},
    }
    for group, wording in names.items():
        values = [value(label, group) for label in heard]
        for each, words in wording.items():
            if each != value(phone, group) and 2 * values.count(each) > len(values):
                return words
    return ""


def _change(own: pl.DataFrame, phone: str) -> SoundChange | None:
    """From the first occasion to the last, if Fisher's exact test finds one."""
    first, last = (
        own.filter(phone=phone, occasion=end) for end in (own["occasion"].min(), own["occasion"].max())
    )
    counts = _counts(pl.concat([first.join(last, "spelt", "semi"), last.join(first, "spelt", "semi")]))
    if len(counts) < 2:
        return None
    before, after = counts.values()
    from scipy.stats import fisher_exact

    table = [[count.odd, count.tokens - count.odd] for count in (before, after)]
    return SoundChange(phone, before, after) if fisher_exact(table).pvalue < ALPHA else None
