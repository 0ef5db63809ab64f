"""What the speakers tab asks: who is in the corpus, and any stretch of their recordings."""

import math
from dataclasses import asdict
from typing import Any

from flask import Blueprint, abort, request

from afdb.store.snapshot import Snapshot
from afdb.store.store import Store
from afdb.timebase import frame_at, seconds_at
from afdb.views.cells import shown, shown_table
from afdb.views.viewer.beside import scenes_side_by_side
from afdb.views.viewer.scenes import Recording, Stretch, find_recording
from afdb.views.viewer.words import words_in

_STRETCH_FRAMES = 180
_LEAD_FRAMES = 20
_FEATURES = ("manner_stop", "manner_vowel", "manner_fric", "manner_nasal")


def speaker_routes(store: Store) -> Blueprint:
    """Ids travel in the query string, since they may hold slashes and paths are logged."""
    routes = Blueprint("speakers", __name__)

    @routes.get("/speakers")
    def speakers() -> dict[str, Any]:
        query = """SELECT speaker_id, role, sex, age, site FROM speakers
            LEFT JOIN tumours USING (speaker_id) ORDER BY speaker_id"""
        return asdict(shown_table(store.read(lambda snapshot: snapshot.sql(query)), drop_empty=True))

    @routes.get("/speaker")
    def speaker() -> dict[str, Any]:
        return store.read(lambda snapshot: _speaker(snapshot, request.args["speaker"]))

    @routes.get("/recording/words")
    def words() -> list[dict[str, Any]]:
        return store.read(lambda snapshot: words_in(snapshot, [request.args["recording"]])).to_dicts()

    @routes.get("/recording/scenes")
    def scenes() -> dict[str, Any]:
        return store.read(_scenes)

    return routes


def _speaker(snapshot: Snapshot, speaker_id: str) -> dict[str, Any]:
    about = snapshot.sql(
        "FROM speakers LEFT JOIN tumours USING (speaker_id) WHERE speaker_id = ?", [speaker_id]
    )
    if about.is_empty():
        abort(404, "This speaker is no longer in the corpus.")
    recordings = snapshot.sql(
        """SELECT recording_id, visit, days_since_treatment, text_id, duration_s, speech_share, snr_db,
            clipping, bandwidth_hz
        FROM recordings WHERE speaker_id = ? ORDER BY days_since_treatment, recording_id""",
        [speaker_id],
    )
    values = about.drop("speaker_id").row(0, named=True)
    for name in [name for name in values if values.get(f"{name}_original", ...) == values[name]]:
        del values[f"{name}_original"]
    return {
        "about": {name: shown(value) for name, value in values.items() if shown(value)},
        "recordings": shown_table(recordings, drop_empty=True),
    }


def _scenes(snapshot: Snapshot) -> dict[str, Any]:
    recording = find_recording(snapshot, request.args["recording"])
    last_start = max(recording["frame_count"] - _STRETCH_FRAMES, 0)
    start_s = request.args.get("start_s", math.nan, type=float)
    first = frame_at(start_s) if math.isfinite(start_s) else _speech_onset(snapshot, recording) - _LEAD_FRAMES
    first = min(max(first, 0), last_start)
    stretch = Stretch(first, min(first + _STRETCH_FRAMES, recording["frame_count"]))
    return {
        "last_start_s": seconds_at(last_start),
        **scenes_side_by_side(snapshot, recording, stretch, _FEATURES, request.args.get("beside")),
    }


def _speech_onset(snapshot: Snapshot, recording: Recording) -> int:
    query = "SELECT coalesce(min(frame), 0) FROM frames WHERE recording_id = ? AND manner_vowel >= 0.5"
    return snapshot.sql(query, [recording["recording_id"]]).item()
