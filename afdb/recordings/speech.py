"""The speaker's own part of a recording: all but the stretches of the view `set_aside`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from afdb.formats.audio import Audio
from afdb.recordings.set_aside import EITHER_VOICE, of_kinds
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.timebase import frame_at, seconds_at

# A cut between two samples would click, so the sound fades out and in.
_FADE_S = 0.005


@dataclass(frozen=True)
class SetAside:
    """One recording's stretches that do not count: each one's first frame and the frame after its last.

    They are in order and do not overlap. Most recordings have none.
    """

    spans: tuple[tuple[int, int], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.spans)

    def with_spans(self, spans: Iterable[Sequence[int]]) -> "SetAside":
        """These stretches and some more, joined where they touch."""
        joined: list[tuple[int, int]] = []
        for first, end in sorted(
            (int(first), int(end)) for first, end in (*self.spans, *spans) if end > first
        ):
            if joined and first <= joined[-1][1]:
                first, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((first, end))
        return SetAside(tuple(joined))

    def mask(self, frame_count: int) -> np.ndarray:
        """For each frame, whether it is set aside."""
        mask = np.zeros(frame_count, dtype=bool)
        for first, end in self.spans:
            mask[first:end] = True
        return mask

    def silenced(self, audio: Audio) -> Audio:
        """The whole recording, with silence in these stretches. All times stay as they are."""
        if not self:
            return audio
        samples, fade = audio.samples.copy(), np.linspace(1, 0, round(_FADE_S * audio.rate))
        for first, end in self._in_samples(audio.rate):
            before, after = samples[max(first - len(fade), 0) : first], samples[end : end + len(fade)]
            before *= fade[len(fade) - len(before) :]
            after *= fade[::-1][: len(after)]
            samples[first:end] = 0
        return Audio(samples, audio.rate)

    def cut_from(self, audio: Audio) -> Audio:
        """The recording without these stretches. Its frames are those that `mask` leaves."""
        if not self:
            return audio
        pieces = np.split(self.silenced(audio).samples, self._in_samples(audio.rate).ravel())
        return Audio(np.concatenate(pieces[::2]), audio.rate)

    def seconds_before(self, seconds: Any) -> Any:
        """How much is set aside before a time, or before each of an array of times."""
        edges = seconds_at(np.array([(0, 0), *self.spans]))
        lengths = np.diff(edges) * [0, 1]
        return np.interp(seconds, edges.ravel(), np.cumsum(lengths))

    def overlaps(self, start_s: Any, end_s: Any) -> Any:
        """Whether an interval, or each of an array of them, holds anything that is set aside."""
        return self.seconds_before(end_s) - self.seconds_before(start_s) > 1e-6

    def _in_samples(self, rate: int) -> np.ndarray:
        return np.rint(seconds_at(np.array(self.spans)) * rate).astype(np.int64)


def set_aside(
    snapshot: Snapshot, recording_ids: Iterable[str], rows: str = "set_aside"
) -> defaultdict[str, SetAside]:
    """What is set aside in each of these recordings, or is in other `rows`. Any other key gives nothing."""
    wanted = id_table("recording_id", recording_ids)
    found = snapshot.about(wanted["recording_id"]).sql(
        f"SELECT recording_id, start_s, end_s FROM {rows} SEMI JOIN wanted USING (recording_id)",
        wanted=wanted,
    )
    spans = defaultdict(list)
    for recording_id, start_s, end_s in found.iter_rows():
        spans[recording_id].append((frame_at(start_s), frame_at(end_s)))
    return defaultdict(SetAside, {name: SetAside().with_spans(each) for name, each in spans.items()})


def either_voice(snapshot: Snapshot, recording_ids: Iterable[str]) -> dict[str, str]:
    """Why some of these recordings have no numbers: it is not known which of two people is the speaker."""
    return dict.fromkeys(
        set_aside(snapshot, recording_ids, of_kinds(*EITHER_VOICE)),
        "it holds two voices, and either may be the speaker's; "
        "label one of the speaker's turns `keep` on a tier `set_aside`",
    )
