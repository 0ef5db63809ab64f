"""What a pattern may call each feature and tier."""

from collections import Counter

from afdb.articulation.features import FEATURES

_ALIASES = {
    "manner_null": ("silence", "silent", "pause"),
    "manner_approx": ("approximant",),
    "manner_fric": ("fricative",),
    "manner_stop": ("plosive",),
    "place_alveol": ("alveolar",),
    "place_labial": ("bilabial", "labiodent", "labiodental"),
    "voice_unvoiced": ("voiceless",),
    "round_round": ("rounded",),
    "round_unround": ("unrounded",),
}

_LAST_PARTS = {feature: feature.partition("_")[2] for feature in FEATURES}
_USES = Counter(_LAST_PARTS.values())

FEATURE_NAMES = {
    **{part: feature for feature, part in _LAST_PARTS.items() if _USES[part] == 1},
    **{alias: feature for feature, aliases in _ALIASES.items() for alias in aliases},
    **{feature: feature for feature in FEATURES},
}

TEXT_TIERS = ("words", "phones")
_TIER_ALIASES = {"word": "words", "phone": "phones"}


def features_ending_in(part: str) -> list[str]:
    return [feature for feature, last in _LAST_PARTS.items() if last == part]


def tier_spelling(name: str) -> str:
    """A tier's name as a pattern's standard form writes it: `Word` and `words` are one."""
    return _TIER_ALIASES.get(name.lower(), name.lower())
