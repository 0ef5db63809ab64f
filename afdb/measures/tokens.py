"""The view `tokens`, with a row for each sound, and choosing from it without SQL."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from afdb.errors import AfdbError, did_you_mean, some
from afdb.progress import log
from afdb.recordings.tasks import READING, checked_task
from afdb.store import registry
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition, identifier, literal, words_in

Names = str | Sequence[str] | None

PAUSE = "pause"
_MANNERS = {
    "vowel": "vowel",
    **dict.fromkeys(["plosive", "stop"], "stop"),
    **dict.fromkeys(["fricative", "fric"], "fric"),
    "nasal": "nasal",
    **dict.fromkeys(["approximant", "approx"], "approx"),
}

_AT_TOKEN, _AT_MIDDLE = "token", "frame"
# The tables that join `token_labels`. Each is measured only if one of its columns is asked for.
_PARTS = {
    "token_plosives": _AT_TOKEN,
    "token_fricatives": _AT_TOKEN,
    "pitch_frames": _AT_MIDDLE,
    "token_hnr": _AT_TOKEN,
    "token_formants": _AT_TOKEN,
    "token_scores": _AT_TOKEN,
}

PLACE = ("recording_id", "start_s", "end_s")
_IN_BRIEF = (*PLACE, "role", "visit", "word", "previous_phone", "phone", "next_phone", "heard")
_BRIEF_MEASURES = {
    "stop": ("closure_s", "vot_s", "burst_db"),
    "fric": ("centre_of_gravity_hz", "spread_hz"),
    "vowel": ("f1_hz", "f2_hz", "nasality"),
}


@dataclass(frozen=True)
class TokenChoice:
    """Each of the first four takes several names, as a list or with commas. `where` is SQL on `tokens`."""

    phone: Names = None
    word: Names = None
    previous: Names = None
    next: Names = None
    where: str | None = None
    task: str | None = None


def tokens_view(snapshot: Snapshot) -> str:
    return f"{_joined(snapshot, _PARTS)} ORDER BY recording_id, token"


def select_tokens(
    snapshot: Snapshot, choice: TokenChoice, columns: Names = None, *, brief: bool = False
) -> pl.DataFrame:
    """The chosen rows of `tokens`, by recording and time. Only what they need is measured.

    With `columns`, they have those after `PLACE`. If `brief`, they have the few that suit their sounds.
    """
    where = checked_condition(choice.where)
    recordings = _recordings(snapshot, where, choice.task)
    snapshot = snapshot.about(recordings["recording_id"])
    sounds = snapshot.sql(
        "SELECT DISTINCT label, phone, manner, word FROM token_labels SEMI JOIN chosen USING (recording_id)",
        chosen=recordings,
    )
    if sounds.is_empty():
        raise AfdbError("These recordings have no phones. Run `afdb align`, or import a tier named phones.")
    phones = _sounds_named(sounds, _names(choice.phone), "--phone")
    tests = [
        _one_of("label", phones["label"]) if _names(choice.phone) else "true",
        _word_test(sounds, choice.word),
        _neighbour_test(sounds, choice.previous, "previous"),
        _neighbour_test(sounds, choice.next, "next"),
    ]
    shown = _columns(snapshot, _names(columns))
    if brief and not _names(columns):
        manners = set(phones["manner"])
        shown = [
            *_IN_BRIEF,
            *(name for key in _BRIEF_MEASURES if key in manners for name in _BRIEF_MEASURES[key]),
        ]
    needed = {*shown, *words_in(where)}
    parts = [part for part in _PARTS if needed.intersection(_measures_of(part))]
    return snapshot.sql(
        f"""SELECT {", ".join(map(identifier, shown))}
        FROM ({_joined(snapshot, parts)}) tokens SEMI JOIN chosen USING (recording_id)
        WHERE {" AND ".join([*tests, where])} ORDER BY recording_id, token""",
        chosen=recordings,
    )


def _measures_of(part: str) -> list[str]:
    return [name for name in registry.entries()[part].columns if name not in ("recording_id", _PARTS[part])]


def _own_columns(parts: Iterable[str]) -> list[str]:
    labels = [name for name in registry.entries()["token_labels"].columns if name != "mid_frame"]
    return [*labels, *(name for part in parts for name in _measures_of(part))]


def _cohort_names(snapshot: Snapshot) -> dict[str, str]:
    """The name in `tokens` of each column of `cohort`. One that a token has too gets a prefix."""
    columns, of_recordings = (
        snapshot.sql(f"FROM {name} LIMIT 0").columns for name in ("cohort", "recordings")
    )
    own = set(_own_columns(_PARTS)) - {"recording_id"}
    taken, names = own | {name.lower() for name in columns}, {}
    for column in columns:
        names[column] = column
        while column.lower() in own and names[column].lower() in taken:
            names[column] = f"{'recording' if column in of_recordings else 'speaker'}_{names[column]}"
    return names


def _cohort(snapshot: Snapshot) -> str:
    renamed = (f"{identifier(old)} AS {identifier(new)}" for old, new in _cohort_names(snapshot).items())
    return f"(SELECT {', '.join(renamed)} FROM cohort)"


def _joined(snapshot: Snapshot, parts: Iterable[str]) -> str:
    """A query for the tokens with the columns of `cohort`, and those of some of the `_PARTS`."""
    measures = [f"{part}.{name}" for part in parts for name in _measures_of(part)]
    joins = [
        f"""LEFT JOIN {part} ON {part}.recording_id = sound.recording_id
            AND {part}.{_PARTS[part]} = sound.{"token" if _PARTS[part] == _AT_TOKEN else "mid_frame"}"""
        for part in parts
    ]
    return f"""SELECT {", ".join(["sound.* EXCLUDE (mid_frame)", *measures])}, about.* EXCLUDE (recording_id)
        FROM token_labels sound JOIN {_cohort(snapshot)} about USING (recording_id) {" ".join(joins)}"""


def _recordings(snapshot: Snapshot, where: str, task: str | None) -> pl.DataFrame:
    """Those of the task that `where` may choose: all, if it asks about single tokens."""
    task = checked_task(task or READING)
    about_tokens = words_in(where) & {"tokens", *_own_columns(_PARTS)} - {"recording_id"}
    condition = f"speech_task = {literal(task)} AND {'true' if about_tokens else where}"
    recordings = snapshot.sql(f"SELECT recording_id FROM {_cohort(snapshot)} WHERE {condition}")
    if recordings.is_empty():
        raise AfdbError(f"No recording is of the task {task}" + " and meets --where" * (where != "true"))
    return recordings


def _columns(snapshot: Snapshot, names: list[str]) -> list[str]:
    known = {name.lower(): name for name in (*_own_columns(_PARTS), *_cohort_names(snapshot).values())}
    for name in names:
        if name.lower() not in known:
            raise AfdbError(
                f"--columns {name}: tokens has no such column.{did_you_mean(name.lower(), known)}"
            )
    return list(
        dict.fromkeys([*PLACE, *(known[name.lower()] for name in names)] if names else known.values())
    )


def _names(names: Names) -> list[str]:
    parts = [
        part for name in ([names] if isinstance(names, str) else names or ()) for part in name.split(",")
    ]
    return [unicodedata.normalize("NFC", part.strip()) for part in parts if part.strip()]


def _sounds_named(sounds: pl.DataFrame, names: list[str], option: str) -> pl.DataFrame:
    """The rows of `sounds` that phones, labels of the tier or manners mean."""
    found = {name: sounds.filter(_means(name)) for name in names}
    known = sounds.select(pl.coalesce("phone", "label").unique().sort()).to_series().to_list()
    lacking = [name for name, rows in found.items() if rows.is_empty()]
    _report_lacking(option, names, lacking, [*known, *_MANNERS], f" They have: {some(known, 80)}")
    return pl.concat([sounds.clear(), *found.values()])


def _means(name: str) -> pl.Expr:
    if manner := _MANNERS.get(name.lower().removesuffix("s")):
        return pl.col("manner") == manner
    # Keyboards lack IPA's ɡ and its length mark.
    spellings = [name, name.strip("/[]").replace("g", "ɡ").replace(":", "ː")]
    return pl.col("label").str.normalize("NFC").is_in(spellings) | pl.col("phone").is_in(spellings)


def _report_lacking(
    option: str, names: list[str], lacking: list[str], known: Iterable[str], advice: str = ""
) -> None:
    """A text may lack one name of a list such as p,t,k,b,d,g. If it lacks all, that is an error."""
    if lacking:
        message = (
            f"{option}: these recordings have no {some(lacking)}.{did_you_mean(lacking[0].lower(), known)}"
        )
        if set(lacking) == set(names):
            raise AfdbError(message + advice)
        log.warning(message)


def _neighbour_test(sounds: pl.DataFrame, given: Names, side: str) -> str:
    if not (names := _names(given)):
        return "true"
    phones = [name for name in names if name.lower() != PAUSE]
    spelt = _sounds_named(sounds, phones, f"--{side}").select(pl.coalesce("phone", "label")).to_series()
    return f"({_one_of(f'{side}_phone', spelt)}" + f" OR {side}_phone IS NULL" * (phones != names) + ")"


def _word_test(sounds: pl.DataFrame, given: Names) -> str:
    if not (names := [name.casefold() for name in _names(given)]):
        return "true"
    known = {word: unicodedata.normalize("NFC", word).casefold() for word in sounds["word"].drop_nulls()}
    _report_lacking("--word", names, [name for name in names if name not in known.values()], known.values())
    return _one_of("word", (word for word, plain in known.items() if plain in names))


def _one_of(column: str, values: Iterable[str]) -> str:
    return f"{column} IN ({', '.join(map(literal, sorted(set(values)))) or 'NULL'})"
