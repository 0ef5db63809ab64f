"""A stretch of one recording with all that the page draws of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from afdb.articulation.features import FEATURES
from afdb.errors import AfdbError
from afdb.recordings.stored import stored_audio
from afdb.store.snapshot import Snapshot
from afdb.timebase import seconds_at
from afdb.views.cells import shown
from afdb.views.viewer.sound import sound

Recording = dict[str, Any]

# Any other tier may hold a clinician's notes, or be named after its speaker.
_BLIND_TIERS = ("words", "phones")
_MAX_TIERS = 6


@dataclass(frozen=True)
class Stretch:
    """The frames from `first` up to `end`, which may reach beyond the recording.

    `match` is the start, the anchor and the end of a match, in frames.
    """

    first: int
    end: int
    match: tuple[int, int, int] | None = None


def find_recording(snapshot: Snapshot, recording_id: str) -> Recording:
    rows = snapshot.sql("FROM cohort WHERE recording_id = ?", [recording_id])
    if rows.is_empty():
        raise AfdbError("This recording is no longer in the corpus.")
    return rows.row(0, named=True)


def scene(
    snapshot: Snapshot, recording: Recording, stretch: Stretch, features: Sequence[str]
) -> dict[str, Any]:
    about = [recording["visit"], recording["sex"], recording["age"] and f"age {shown(recording['age'])}"]
    return {
        "title": recording["recording_id"],
        "role": recording["role"],
        "detail": ", ".join(filter(None, about)),
        **_content(snapshot, recording, stretch, features, blind=False),
    }


def blind_scene(
    snapshot: Snapshot, recording: Recording, stretch: Stretch, features: Sequence[str], title: str
) -> dict[str, Any]:
    """Nothing in it says who speaks. Its times count from the anchor."""
    return {"title": title, **_content(snapshot, recording, stretch, features, blind=True)}


def _content(
    snapshot: Snapshot, recording: Recording, stretch: Stretch, features: Sequence[str], *, blind: bool
) -> dict[str, Any]:
    origin = stretch.match[1] if blind and stretch.match else 0
    times = [seconds_at(frame - origin) for frame in stretch.match or ()]
    return {
        "start_s": seconds_at(stretch.first - origin),
        "end_s": seconds_at(stretch.end - origin),
        "match": dict(zip(("start_s", "anchor_s", "end_s"), times, strict=True)) if times else None,
        "features": list(features),
        "tracks": _tracks(snapshot, recording["recording_id"], stretch),
        "tiers": _tiers(snapshot, recording["recording_id"], stretch, seconds_at(origin), blind),
        **_sound(snapshot, recording, stretch),
    }


def _tracks(snapshot: Snapshot, recording_id: str, stretch: Stretch) -> dict[str, list[float | None]]:
    stored = snapshot.sql(
        "FROM frames WHERE recording_id = ? AND frame >= ? AND frame < ?",
        [recording_id, stretch.first, stretch.end],
    )
    frames = pl.select(frame=pl.int_range(stretch.first, stretch.end, dtype=pl.Int32))
    scores = frames.join(stored, "frame", "left", maintain_order="left").select(FEATURES)
    return scores.cast(pl.Float64).select(pl.all().round(3)).to_dict(as_series=False)


def _tiers(
    snapshot: Snapshot, recording_id: str, stretch: Stretch, origin_s: float, blind: bool
) -> list[dict[str, Any]]:
    rows = snapshot.about([recording_id]).sql(
        """SELECT tier, counts_as, start_s - $origin AS start_s, end_s - $origin AS end_s, label FROM tiers
        WHERE recording_id = $id AND end_s > $first AND start_s < $last AND label <> ''
        ORDER BY list_position(['phones', 'words'], counts_as) NULLS LAST, tier, start_s""",
        {
            "id": recording_id,
            "first": seconds_at(stretch.first),
            "last": seconds_at(stretch.end),
            "origin": origin_s,
        },
    )
    tiers = rows.partition_by("tier", "counts_as", as_dict=True, include_key=False)
    return [
        {"name": key if blind else name, "segments": segments.to_dicts()}
        for (name, key), segments in tiers.items()
        if not blind or key in _BLIND_TIERS
    ][:_MAX_TIERS]


def _sound(snapshot: Snapshot, recording: Recording, stretch: Stretch) -> dict[str, Any]:
    if recording["audio_file"] is None:
        return {"silent_because": "No audio: this recording's frames were imported."}
    start_s, end_s = seconds_at(stretch.first), seconds_at(stretch.end)
    try:
        audio = stored_audio(snapshot.root, recording["audio_file"], max(start_s, 0), end_s)
    except AfdbError as error:
        return {"silent_because": str(error)}
    return {"sound": sound(audio, max(-start_s, 0), end_s - start_s)}
