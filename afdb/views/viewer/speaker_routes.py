"""What the speakers tab asks: who is in the corpus, and any stretch of their recordings."""

import math
from dataclasses import asdict
from typing import Any

import polars as pl
from flask import Blueprint, abort, request

from afdb.store import schema
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier
from afdb.store.store import Store
from afdb.timebase import frame_at, frame_at_sql, seconds_at
from afdb.views.cells import as_given, shown_table
from afdb.views.viewer.beside import scenes_side_by_side
from afdb.views.viewer.scenes import MANNERS, Recording, Stretch, find_recording, set_aside_in, words_in

_LISTED = 300
_STRETCH_FRAMES = 180
_LEAD_FRAMES = 20


def speaker_routes(store: Store) -> Blueprint:
    """Ids travel in the query string, since they may hold slashes and paths are logged."""
    routes = Blueprint("speakers", __name__)

    @routes.get("/speakers")
    def speakers() -> dict[str, Any]:
        found = store.read(lambda snapshot: _speakers(snapshot, request.args.get("find", "")))
        return asdict(shown_table(found, _LISTED, request.args.get("offset", 0, type=int), drop_empty=True))

    @routes.get("/speaker")
    def speaker() -> dict[str, Any]:
        return store.read(lambda snapshot: _speaker(snapshot, request.args["speaker"]))

    @routes.get("/recording")
    def recording() -> dict[str, Any]:
        return store.read(lambda snapshot: _outline(snapshot, request.args["recording"]))

    @routes.get("/recording/scenes")
    def scenes() -> dict[str, Any]:
        return store.read(_scenes)

    return routes


def _speakers(snapshot: Snapshot, find: str) -> pl.DataFrame:
    """Those whose data, visits or recordings hold every word of `find`. The owners of that id come first."""
    people = snapshot.sql("FROM speakers LEFT JOIN tumours USING (speaker_id) ORDER BY speaker_id")
    technical = set(schema.table("recordings").types) - {"recording_id", "speaker_id", "visit"}
    recordings = snapshot.table("recordings").select(pl.exclude(technical))
    text = pl.concat_str(pl.exclude(pl.Boolean).cast(pl.String), separator=" ", ignore_nulls=True)
    cells = pl.concat(
        rows.select("speaker_id", text=text) for rows in (people, recordings, snapshot.table("visits"))
    )
    found = cells.group_by("speaker_id").agg(pl.col("text").str.join(" ").str.to_lowercase())
    for word in find.lower().split():
        found = found.filter(pl.col("text").str.contains(word, literal=True))
    listed = people.join(found, "speaker_id", "semi").select("speaker_id", "role", "sex", "age", "site")
    named = find.strip().lower()
    owners = recordings.filter(pl.col("recording_id").str.to_lowercase() == named)["speaker_id"].implode()
    speaker = pl.col("speaker_id")
    return listed.sort(speaker.str.to_lowercase() != named, ~speaker.is_in(owners), "speaker_id")


def _speaker(snapshot: Snapshot, speaker_id: str) -> dict[str, Any]:
    about = snapshot.sql(
        "FROM speakers LEFT JOIN tumours USING (speaker_id) WHERE speaker_id = ?", [speaker_id]
    )
    if about.is_empty():
        abort(404, "This speaker is no longer in the corpus.")
    from_sheets = "".join(
        f"{identifier(name)}, "
        for table in ("visits", "recordings")
        for name in snapshot.table(table).columns
        if name not in schema.table(table).types
    )
    recordings = snapshot.sql(
        f"""SELECT recording_id, visit, days_since_treatment, speech_task AS task, text_id, {from_sheets}
            duration_s, speech_share, snr_db, clipping, bandwidth_hz
        FROM cohort WHERE speaker_id = ? ORDER BY days_since_treatment, recording_id""",
        [speaker_id],
    )
    values = about.drop("speaker_id").row(0, named=True)
    for name in [name for name in values if values.get(f"{name}_original", ...) == values[name]]:
        del values[f"{name}_original"]
    return {
        "about": {name: as_given(value) for name, value in values.items() if as_given(value)},
        "recordings": shown_table(recordings, drop_empty=True),
    }


def _outline(snapshot: Snapshot, recording_id: str) -> dict[str, Any]:
    """The whole recording at a glance: its words, and what is not counted as the speaker's own speech."""
    return {
        "duration_s": find_recording(snapshot, recording_id)["duration_s"],
        "words": words_in(snapshot, recording_id).to_dicts(),
        "set_aside": set_aside_in(snapshot, recording_id).to_dicts(),
    }


def _scenes(snapshot: Snapshot) -> dict[str, Any]:
    """Round the `word` of that number, or from `start_s`, or where the speaker begins."""
    recording = find_recording(snapshot, request.args["recording"])
    start_s, word, marked = request.args.get("start_s", math.nan, type=float), None, None
    if (number := request.args.get("word", type=int)) is not None:
        words = words_in(snapshot, recording["recording_id"]).to_dicts()
        word = words[number] if 0 <= number < len(words) else abort(404, "This word is no longer there.")
        marked = (frame_at(word["start_s"]), frame_at(word["start_s"]), frame_at(word["end_s"]))
        first = marked[0] - _LEAD_FRAMES
    else:
        first = (
            frame_at(start_s) if math.isfinite(start_s) else _speech_onset(snapshot, recording) - _LEAD_FRAMES
        )
    last_start = max(recording["frame_count"] - _STRETCH_FRAMES, 0)
    first = min(max(first, 0), last_start)
    stretch = Stretch(first, min(first + _STRETCH_FRAMES, recording["frame_count"])).moved(0, marked)
    return {
        "last_start_s": seconds_at(last_start),
        **scenes_side_by_side(snapshot, recording, stretch, MANNERS, request.args.get("beside"), word),
    }


def _speech_onset(snapshot: Snapshot, recording: Recording) -> int:
    query = f"""SELECT coalesce(min(frame), 0) FROM frames
        WHERE recording_id = $id AND manner_vowel >= 0.5 AND NOT EXISTS (
            FROM set_aside aside WHERE aside.recording_id = $id
            AND frame >= {frame_at_sql("aside.start_s")} AND frame < {frame_at_sql("aside.end_s")})"""
    return snapshot.stored.sql(query, {"id": recording["recording_id"]}).item()
