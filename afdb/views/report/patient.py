"""The content of one patient's page."""

import os
from itertools import groupby
from typing import Any

import polars as pl

from afdb.recordings.tasks import MISMATCH, READING
from afdb.statistics.intervals import ALPHA
from afdb.store.snapshot import Snapshot
from afdb.store.store import NotComputedError
from afdb.views.report.coloured_text import SHADE_LIMITS, Piece, coloured_text
from afdb.views.report.listening import embedded_audio
from afdb.views.report.patient_case import Case, case_of
from afdb.views.report.patient_measures import Measure, Row, sheet_rows, speech_rows
from afdb.views.report.patient_scores import Scores, scores_of
from afdb.views.report.patient_sounds import SOUNDS_S, Sounds, sounds_of
from afdb.views.report.quality import recording_quality
from afdb.views.wording import feature_name

_MAX_AUDIO_S = 300
_PROFILES = {"classes": ("By kind of sound", "phone_class"), "features": ("By feature", "feature")}


def patient_page(snapshot: Snapshot, speaker_id: str, audio: bool) -> dict[str, Any]:
    case = case_of(snapshot, speaker_id)
    own, controls = (
        rows.filter("aligned").drop_nulls("audio_file") for rows in case.sample(READING, SOUNDS_S)
    )
    heard = pl.concat([own, controls if own.height else controls.clear()], how="diagonal")
    heard = heard.select("recording_id", "speaker_id", "occasion")
    # Measures that are missing start the page again, so they go before the scores.
    try:
        rows = speech_rows(snapshot, case)
        snapshot.about(heard["recording_id"]).require_fresh(["token_scores"])
        measured = True
    except NotComputedError:
        if os.access(snapshot.root, os.W_OK):
            raise
        rows, heard, measured = [], heard.clear(), False
    scores = scores_of(snapshot, case)
    readings = _readings(case, scores)
    overall = _overall(readings)
    atypical = {occasion for occasion, each in overall.items() if each["p"] < ALPHA}
    sounds = sounds_of(snapshot.stored, case, heard, atypical) if heard.height else Sounds([], [], {}, 0)
    rows += sheet_rows(snapshot, case)
    audible = case.own.drop_nulls("audio_file").rows(named=True) if audio else []
    return {
        "case": case,
        "days": dict(
            case.own.drop_nulls("days_since_treatment")
            .group_by("occasion")
            .agg(pl.median("days_since_treatment"))
            .rows()
        ),
        "measured": measured,
        "sounds": sounds,
        "rows": rows,
        "scores": scores,
        "overall": overall,
        "atypical": atypical,
        "changes": _changes(scores) if case.ordered else [],
        "profile": _profile(case, scores) if readings else [],
        "texts": [list(each) for _, each in groupby(readings, lambda reading: reading["text_id"])],
        "warnings": _warnings(snapshot, case, scores),
        "shade_limits": SHADE_LIMITS,
        "audio": audio,
        "samples": [
            (_named(case, row), embedded_audio(snapshot.root, row["audio_file"], _MAX_AUDIO_S))
            for row in audible
        ],
    }


def _named(case: Case, recording: dict[str, Any]) -> str:
    """A recording's own id may be another speaker's, so it goes by its visit and text."""
    what = f"text {case.private(recording['text_id'])}" if recording["text_id"] else recording["speech_task"]
    return f"{case.labels[recording['occasion']]} ({what})"


def _warnings(snapshot: Snapshot, case: Case, scores: Scores) -> dict[str, list[str]]:
    """The recordings that each sentence is about."""
    concerns = dict(recording_quality(snapshot)["recording_id", "concerns"].rows())
    warnings: dict[str, list[str]] = {}
    for recording in case.own.iter_rows(named=True):
        if recording["speech_task"] == MISMATCH:
            sentence = "Left out, as it does not sound like its task."
        elif reason := scores.unscored.get(recording["recording_id"]):
            sentence = f"No deviation score. {reason}"
        elif concern := concerns[recording["recording_id"]]:
            sentence = f"{concern.capitalize()}. That can affect the numbers."
        else:
            continue
        warnings.setdefault(sentence, []).append(_named(case, recording))
    return warnings


def _readings(case: Case, scores: Scores) -> list[dict[str, Any]]:
    """Each scored reading with its coloured text, by text and occasion."""
    if not scores.tables["speakers"]:
        return []
    numbers = scores.table("speakers").select("recording_id", "score", "low", "high", "p", read="coverage")
    words = scores.table("words").partition_by("recording_id", as_dict=True)
    readings = case.own.join(numbers, "recording_id").sort("text_id", "occasion", "recording_id").to_dicts()
    for reading in readings:
        own = words.get((reading["recording_id"],), scores.tables["words"][0].clear())
        pieces = coloured_text(own, reading["text"], reading["language"])
        reading["pieces"] = _private_pieces(case, pieces)
        reading["flagged"] = [case.private(word) for word in own.filter("flagged")["word"]]
        reading["words"] = own.height
    return readings


def _private_pieces(case: Case, pieces: list[Piece]) -> list[Piece]:
    """An id such as `P-07` is cut into several words, and then the text loses its colours."""
    private = [
        each._replace(before=case.private(each.before), word=case.private(each.word)) for each in pieces
    ]
    whole = "".join(each.before + each.word for each in private)
    return private if case.private(whole) == whole else [Piece(case.private(whole), "")]


def _overall(readings: list[dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """Each occasion's middle reading by score, with the flagged words of all its readings."""
    overall = {}
    for occasion in sorted({reading["occasion"] for reading in readings}):
        own = sorted(
            (each for each in readings if each["occasion"] == occasion), key=lambda each: each["score"]
        )
        overall[occasion] = own[(len(own) - 1) // 2] | {
            "readings": len(own),
            "flagged": [word for each in own for word in each["flagged"]],
            "words": sum(each["words"] for each in own),
        }
    return overall


def _changes(scores: Scores) -> list[tuple[int, int, float]]:
    """The mean over the texts, for each pair of occasions."""
    changes = pl.DataFrame(scores.changes, ["first", "last", "change"], orient="row")
    return changes.group_by("first", "last").mean().sort("first", "last").rows()


def _profile(case: Case, scores: Scores) -> list[Row]:
    """Each kind of sound and feature group: the median over an occasion's readings."""
    rows = []
    for table, (section, column) in _PROFILES.items():
        units = scores.table(table).join(
            case.own["recording_id", "occasion"], "recording_id", maintain_order="left"
        )
        for (name,), own in units.group_by(column, maintain_order=True):
            title = f"{name}s" if table == "classes" else feature_name(name)
            values = dict(own.group_by("occasion").agg(pl.median("value")).sort("occasion").rows())
            usual = own.select(pl.median("control_low", "control_high")).row(0)
            rows.append(Row(Measure(section, title, {}, high=title), values, usual=usual))
    return rows
