"""The 28 articulatory features, in the paper's order."""

GROUPS: dict[str, tuple[str, ...]] = {
    "manner": ("null", "approx", "fric", "nasal", "stop", "vowel"),
    "place": ("null", "alveol", "high", "labial", "low", "mid", "velar"),
    "voice": ("null", "unvoiced", "voiced"),
    "frontback": ("null", "back", "central", "front", "nil"),
    "round": ("null", "nil", "round", "unround"),
    "static": ("null", "dynamic", "static"),
}

FEATURES: tuple[str, ...] = tuple(f"{group}_{value}" for group, values in GROUPS.items() for value in values)

COLUMN: dict[str, int] = {feature: column for column, feature in enumerate(FEATURES)}

GROUP_COLUMNS: dict[str, slice] = {
    group: slice(COLUMN[f"{group}_{values[0]}"], COLUMN[f"{group}_{values[-1]}"] + 1)
    for group, values in GROUPS.items()
}

# A feature is present from this score up. Speech is where `manner_null` is absent.
PRESENT = 0.5
