"""The words by which figures and reports call features, columns and groups."""

import re
import textwrap

from afdb.articulation.features import FEATURES
from afdb.store.runs import Run
from afdb.views.cells import as_given

SEXES = {"f": "female", "m": "male"}
FEATURE_GROUPS = {
    "voice": "voicing",
    "frontback": "front–back",
    "round": "lip rounding",
    "static": "movement",
    "nasality": "vowel nasality",
    "phones": "phone identity",
    "neural": "neural encoder",
}
_FEATURES = {
    "manner_null": "silence",
    "manner_approx": "approximant",
    "manner_fric": "fricative",
    "manner_stop": "plosive",
    "place_alveol": "alveolar",
    "place_high": "high vowel",
    "place_mid": "mid vowel",
    "place_low": "low vowel",
    "frontback_nil": "front–back: n/a",
    "round_nil": "rounding: n/a",
    "round_round": "rounded",
    "round_unround": "unrounded",
}
_COLUMNS = {
    "t_stage": "T category",
    "n_stage": "N category",
    "m_stage": "M category",
    "advanced": "T classification",
    "tnm_edition": "TNM edition",
}
_UNITS = {"s": "s", "ms": "ms", "hz": "Hz", "db": "dB", "kg": "kg", "cm": "cm", "mm": "mm", "gy": "Gy"}
_ACRONYMS = re.compile(r"\b(auc|bmi|cpps|hnr|hpv|mfcc|sd|shi|snr|uar|vhi|vot)\b")
# The values of these say what they are without their column's name.
_PLAIN_FACTORS = ("location", "site", "t_stage", "n_stage", "m_stage")
_LONGEST_WORD = 28


def feature_name(feature: str) -> str:
    """A feature, a group of features or another channel, such as `plosive` for `manner_stop`."""
    group, _, value = feature.partition("_")
    if feature not in FEATURES:
        return f"phone [{value}]" if group == "phone" else FEATURE_GROUPS.get(feature, in_words(feature))
    return _FEATURES.get(feature, f"silence ({feature_name(group)})" if value == "null" else value)


def in_words(column: str) -> str:
    """A column's name, such as `rise time (s)` for `rise_time_s`."""
    stem, _, last = column.rpartition("_")
    words = f"{stem} ({_UNITS[last]})" if stem and last in _UNITS else _COLUMNS.get(column, column)
    return _ACRONYMS.sub(lambda match: match[0].upper(), words.replace("_", " "))


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves `ms`, `AUC` and `pT2` alone."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text


def group_title(name: str) -> str:
    """A group's name as a heading. The user's own spelling stays."""
    return capital(name) if name in ("patients", "controls", "no role", *SEXES.values()) else name


def level_name(factor: str, level: str) -> str:
    """A value of a column, for where it stands among the values of other columns."""
    if factor == "advanced":
        return "T3–T4" if level == "true" else "T1–T2"
    if factor == "role":
        return f"{level}s"
    if factor == "sex" and level in SEXES:
        return SEXES[level]
    level = {"true": "yes", "false": "no"}.get(level, level)
    return level if factor in _PLAIN_FACTORS else f"{in_words(factor)}: {level}"


def group_name(by: str, value: object) -> str:
    """A group by its own name. One such as `yes` or `2` gets its column's name too."""
    group = str(value).lower() if isinstance(value, bool) else as_given(value)
    speaks_for_itself = re.search(r"[^\W\d_]{4}", group) and group not in ("true", "false", "none")
    return group if speaks_for_itself and by.lower() != "role" else level_name(by.lower(), group)


def run_groups(run: Run) -> dict[str, str]:
    """The name of each of a run's two groups, by its value in the tables. The reference group is last."""
    by = run.parameters.get("by", "role")
    if "by" not in run.parameters:
        groups = ["patient", "control"]
    elif "against" in run.summary.columns:
        groups = list(run.summary.select("group", "against").row(0))
    else:
        speakers = run.table("speakers" if "curves" not in run.tables else "curves")
        speakers = speakers.sort("in_norm") if "in_norm" in speakers.columns else speakers
        groups = speakers["group" if "group" in speakers.columns else "role"].drop_nulls().to_list()
        # `deviation` also runs on the reference group alone.
        groups = [groups[0] if groups[0] != groups[-1] else "patient", groups[-1]]
    return {group: group_name(by, group) for group in groups}


def wrapped(text: str, width: int) -> str:
    """In lines of about this many characters. A long word widens the lines rather than break."""
    longest = max(map(len, text.split()), default=0)
    return textwrap.fill(text, max(width, min(longest, _LONGEST_WORD)), break_on_hyphens=False)


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else "p > 0.99" if p > 0.99 else f"p = {p:.3f}"
