"""The content of one patient's page."""

from typing import Any

import polars as pl

from afdb.cohort.ratings import consensus
from afdb.cohort.visits import visit_order
from afdb.errors import AfdbError, did_you_mean
from afdb.store.snapshot import Snapshot
from afdb.views.cells import shown
from afdb.views.embedding import embedded
from afdb.views.report.coloured_text import SHADE_LIMITS, coloured_text
from afdb.views.report.listening import embedded_audio
from afdb.views.report.patient_figures import change_figure, profile_figure
from afdb.views.report.patient_scores import Scores, scores_of
from afdb.views.report.quality import recording_quality

_MAX_AUDIO_S = 300

# A sheet's other columns stay out: a remark or a matched partner there may name someone else.
_FACTS = {
    "role": "Role",
    "sex": "Sex",
    "age": "Age",
    "location": "Tumour location",
    "site": "Site",
    "t_stage": "T",
    "n_stage": "N",
    "m_stage": "M",
    "treatment": "Treatment",
}

_READINGS = """
    SELECT recording_id, text_id, visit, days_since_treatment, text, language, audio_file,
        coalesce(visit, recording_id) AS label
    FROM recordings LEFT JOIN texts USING (text_id)
    WHERE speaker_id = ? ORDER BY text_id, days_since_treatment, recording_id"""


def patient_page(snapshot: Snapshot, speaker_id: str, audio: bool) -> dict[str, Any]:
    facts = _facts(snapshot, speaker_id)
    quality = recording_quality(snapshot).select("recording_id", "concerns")
    readings = snapshot.sql(_READINGS, [speaker_id]).join(quality, "recording_id", maintain_order="left")
    texts = []
    unscored: dict[str, str] = {}
    for (text_id,), own in readings.partition_by("text_id", as_dict=True).items():
        scores = scores_of(snapshot, speaker_id, text_id, own)
        if isinstance(scores, str):
            unscored |= dict.fromkeys(own["recording_id"], scores)
            continue
        unscored |= {recording_id: f"Left out: {reason}." for recording_id, reason in scores.left_out.items()}
        if scores.overall.height:
            texts.append(_text_section(snapshot, own, scores))
    audible = readings.drop_nulls("audio_file").rows(named=True) if audio else []
    return {
        "speaker": speaker_id,
        "facts": facts,
        "texts": texts,
        "unscored": {
            reason: [each for each in unscored if unscored[each] == reason] for reason in unscored.values()
        },
        "recorded": readings.height > 0,
        "shade_limits": SHADE_LIMITS,
        "audio": audio,
        "samples": [
            row | {"source": embedded_audio(snapshot.root, row["audio_file"], _MAX_AUDIO_S)}
            for row in audible
        ],
    }


def _facts(snapshot: Snapshot, speaker_id: str) -> dict[str, str]:
    speakers = snapshot.sql("FROM speakers LEFT JOIN tumours USING (speaker_id)")
    if speaker_id not in speakers["speaker_id"]:
        hint = did_you_mean(speaker_id, speakers["speaker_id"])
        raise AfdbError(f"{snapshot.root}: there is no speaker {speaker_id}.{hint}")
    own = speakers.filter(speaker_id=speaker_id).row(0, named=True)
    return {title: shown(own[column]) for column, title in _FACTS.items() if shown(own[column])}


def _text_section(snapshot: Snapshot, readings: pl.DataFrame, scores: Scores) -> dict[str, Any]:
    visits = readings.join(scores.overall.drop("visit"), "recording_id", maintain_order="left")
    visits, ordered = _in_order(visits)
    rows = [_visit(snapshot, row, scores) for row in visits.iter_rows(named=True)]
    several = visits.height > 1
    return {
        "text_id": rows[0]["text_id"],
        "scores": scores,
        "visits": rows,
        "ordered": ordered,
        "scales": sorted({scale for row in rows for scale in row["ratings"]}),
        "profile": embedded("Profile against the controls' range", profile_figure(scores, visits)),
        "change": embedded("Score by visit", change_figure(visits, ordered=ordered)) if several else None,
    }


def _in_order(visits: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """The visits in the order that `change` would give them, and whether their days or names tell it."""
    order, known = visit_order(visits.with_columns(visit="label"))
    return visits.sort(pl.col("label").cast(pl.Enum(order))) if known else visits, known


def _visit(snapshot: Snapshot, reading: dict[str, Any], scores: Scores) -> dict[str, Any]:
    words = scores.words.filter(recording_id=reading["recording_id"])
    rated = consensus(snapshot, pl.DataFrame({"recording_id": [reading["recording_id"]]}))
    return reading | {
        "pieces": coloured_text(words, reading["text"], reading["language"]),
        "flagged": words["flagged"].sum(),
        "scored_words": words.height,
        "ratings": dict(rated["scale", "median"].rows()),
    }
