"""A stretch of one recording with all that the page draws of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from afdb.articulation.features import FEATURES
from afdb.errors import AfdbError
from afdb.recordings.audio import stored_audio
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at, seconds_at
from afdb.views.cells import as_given
from afdb.views.viewer.sound import sound

Recording = dict[str, Any]

# The tracks to draw where no pattern names any.
MANNERS = ("manner_stop", "manner_vowel", "manner_fric", "manner_nasal")

# Any other tier may hold a clinician's notes, or be named after its speaker.
_BLIND_TIERS = ("words", "phones")
_MAX_TIERS = 6
# A scene reaches this far on each side of an anchor, and farther if the match does.
_LEAST_REACH, _MOST_REACH, _MARGIN = 60, 250, 20


@dataclass(frozen=True)
class Stretch:
    """The frames from `first` up to `end`, which may reach beyond the recording.

    `match` is the start, the anchor and the end of a match, in frames.
    """

    first: int
    end: int
    match: tuple[int, int, int] | None = None

    def moved(self, shift: int, match: tuple[int, int, int] | None = None) -> "Stretch":
        """As long as this one, so that slowness stays visible, unless the match needs more."""
        first, end = self.first + shift, self.end + shift
        if match:
            first = max(min(first, match[0]), match[1] - _MOST_REACH)
            end = min(max(end, match[2]), match[1] + _MOST_REACH)
        return Stretch(first, end, match)


def stretch_round(start_s: float, anchor_s: float, end_s: float) -> Stretch:
    start, anchor, end = map(frame_at, (start_s, anchor_s, end_s))
    before, after = (
        min(max(reach + _MARGIN, _LEAST_REACH), _MOST_REACH) for reach in (anchor - start, end - anchor)
    )
    return Stretch(anchor - before, anchor + after, (start, anchor, end))


def find_recording(snapshot: Snapshot, recording_id: str) -> Recording:
    rows = snapshot.sql("FROM cohort WHERE recording_id = ?", [recording_id])
    if rows.is_empty():
        raise AfdbError("This recording is no longer in the corpus.")
    return rows.row(0, named=True)


def words_in(snapshot: Snapshot, recording_id: str) -> pl.DataFrame:
    """`start_s`, `end_s`, `label` and `position` of the words that count, in order."""
    query = """SELECT start_s, end_s, label, position FROM tiers
        WHERE recording_id = ? AND counts_as = 'words' AND end_s > start_s ORDER BY ALL"""
    return snapshot.stored.sql(query, [recording_id])


def set_aside_in(snapshot: Snapshot, recording_id: str) -> pl.DataFrame:
    """`start_s`, `end_s` and `label` of what is not the speaker's own speech, in order."""
    query = "SELECT start_s, end_s, kind AS label FROM set_aside WHERE recording_id = ? ORDER BY ALL"
    return snapshot.stored.sql(query, [recording_id])


def scene(
    snapshot: Snapshot, recording: Recording, stretch: Stretch, features: Sequence[str]
) -> dict[str, Any]:
    about = [recording["visit"], recording["sex"], recording["age"] and f"age {as_given(recording['age'])}"]
    return {
        "title": f"Speaker {recording['speaker_id']}",
        "role": recording["role"],
        "detail": ", ".join(filter(None, [*about, f"recording {recording['recording_id']}"])),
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
    set_aside = set_aside_in(snapshot, recording["recording_id"]).filter(
        pl.col("end_s") > seconds_at(stretch.first), pl.col("start_s") < seconds_at(stretch.end)
    )
    marks = set_aside.with_columns(pl.col("start_s", "end_s") - seconds_at(origin))
    return {
        "start_s": seconds_at(stretch.first - origin),
        "end_s": seconds_at(stretch.end - origin),
        "match": dict(zip(("start_s", "anchor_s", "end_s"), times, strict=True)) if times else None,
        "features": list(features),
        "tracks": _tracks(snapshot, recording["recording_id"], stretch),
        "tiers": _tiers(snapshot, recording["recording_id"], stretch, seconds_at(origin), blind),
        "set_aside": (marks.with_columns(label=pl.lit("")) if blind else marks).to_dicts(),
        **_sound(snapshot, recording, stretch, set_aside, blind),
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
    rows = snapshot.stored.sql(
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


def _sound(
    snapshot: Snapshot, recording: Recording, stretch: Stretch, set_aside: pl.DataFrame, blind: bool
) -> dict[str, Any]:
    if recording["audio_file"] is None:
        return {"silent_because": "No audio: this recording's frames were imported."}
    start_s, end_s = seconds_at(stretch.first), seconds_at(stretch.end)
    try:
        audio = stored_audio(snapshot.root, recording["audio_file"], max(start_s, 0), end_s)
    except AfdbError as error:
        return {
            "silent_because": "This recording's audio cannot be read." if blind else str(error),
            "failed": True,
        }
    intrusions = set_aside.select(pl.col("start_s", "end_s") - max(start_s, 0)).rows()
    return {"sound": sound(audio, max(-start_s, 0), end_s - start_s, intrusions)}
