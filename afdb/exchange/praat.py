"""Exports for Praat: a TextGrid for each recording, or a clip for each match."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from afdb.errors import AfdbError
from afdb.exchange.folder import ExportFolder
from afdb.exchange.recordings import check_audio, chosen_recordings, write_wav
from afdb.exchange.tiers import with_matches, with_tiers
from afdb.formats.file_names import file_stems
from afdb.formats.sheets.writing import write_table
from afdb.formats.tiers.textgrid import Mark, textgrid_text
from afdb.progress import log, track
from afdb.recordings.audio import opened_audio
from afdb.store.snapshot import Snapshot

MAX_CONTEXT_S = 60


def export_textgrids(
    snapshot: Snapshot,
    folder: ExportFolder,
    *,
    matches: pl.DataFrame | None,
    where: str | None,
    tiers: Sequence[str],
    audio: bool,
) -> None:
    """`afdb import segments` reads these TextGrids back by their names."""
    recordings, stems = chosen_recordings(snapshot, where), _stems(snapshot)
    found = {} if matches is None else _by_recording(matches)
    for recording, marks in track(with_tiers(snapshot, recordings, tiers), "Exporting", recordings.height):
        stem, own = stems[recording["recording_id"]], found.get(recording["recording_id"])
        if matches is not None:
            marks = with_matches(marks, [] if own is None else own.iter_rows(named=True))
        # Praat opens no TextGrid without a tier.
        folder.write_text(f"{stem}.TextGrid", textgrid_text(marks or {"notes": []}, recording["duration_s"]))
        if audio and recording["audio_file"]:
            with (
                opened_audio(snapshot.root, recording["audio_file"]) as sound,
                folder.file(f"{stem}.wav") as draft,
            ):
                write_wav(sound, draft)
    if audio and (silent := recordings["audio_file"].null_count()):
        log.warning("%d recordings have only imported frames, so their TextGrids come without audio", silent)


def export_clips(
    snapshot: Snapshot,
    folder: ExportFolder,
    *,
    matches: pl.DataFrame,
    tiers: Sequence[str],
    context_s: float,
) -> None:
    """A WAV file and a TextGrid for each match, and `clips.csv`, which says where each was cut."""
    if not 0 <= context_s <= MAX_CONTEXT_S:
        raise AfdbError(f"--context {context_s}: give from 0 to {MAX_CONTEXT_S} seconds")
    recordings = chosen_recordings(snapshot, None)
    stems, found = _stems(snapshot), _by_recording(matches)
    if unknown := found.keys() - stems.keys():
        raise AfdbError(f"{snapshot.root}: there is no recording {min(unknown)}")
    recordings = recordings.filter(pl.col("recording_id").is_in(list(found)))
    if recordings.is_empty():
        raise AfdbError("Nothing matches, so there are no clips")
    check_audio(recordings)
    clips = []
    for recording, marks in track(with_tiers(snapshot, recordings, tiers), "Cutting", recordings.height):
        indexed = {name: _IndexedTier(tier) for name, tier in marks.items()}
        with opened_audio(snapshot.root, recording["audio_file"]) as sound:
            for number, match in enumerate(found[recording["recording_id"]].iter_rows(named=True), 1):
                name = f"{stems[recording['recording_id']]}_{number:04}"
                span = _samples(
                    match["start_s"] - context_s, match["end_s"] + context_s, sound.samplerate, sound.frames
                )
                start, end = span.start / sound.samplerate, span.stop / sound.samplerate
                near = with_matches({key: tier.near(start, end) for key, tier in indexed.items()}, [match])
                cut = {key: _cut(tier, start, end) for key, tier in near.items()}
                folder.write_text(f"{name}.TextGrid", textgrid_text(cut, end - start))
                with folder.file(f"{name}.wav") as draft:
                    write_wav(sound, draft, span)
                clips.append((f"{name}.wav", start, end))
    listing = pl.DataFrame(clips, ["file", "clip_start_s", "clip_end_s"], orient="row")
    listed = pl.concat(found[recording_id] for recording_id in recordings["recording_id"])
    with folder.file("clips.csv") as draft:
        write_table(listing.hstack(listed.drop(listing.columns, strict=False)), draft)


class _IndexedTier:
    """Finds the marks round a clip without going through a long recording's whole tier."""

    def __init__(self, marks: list[Mark]) -> None:
        self._marks = marks
        self._latest_ends = list(accumulate((end for _, end, _ in marks), max))

    def near(self, start: float, end: float) -> list[Mark]:
        last = bisect_right(self._marks, end, key=lambda mark: mark[0])
        return self._marks[bisect_left(self._latest_ends, start) : last]


def _cut(marks: list[Mark], start: float, end: float) -> list[Mark]:
    """The parts within a clip, in the clip's own time."""
    return [
        (max(first, start) - start, min(last, end) - start, label)
        for first, last, label in marks
        if (start <= first <= end if first == last else min(last, end) - max(first, start) > 1e-4)
    ]


def _samples(start_s: float, end_s: float, rate: int, length: int) -> range:
    first = min(max(round(start_s * rate), 0), length - 1)
    return range(first, min(max(round(end_s * rate), first + 1), length))


def _stems(snapshot: Snapshot) -> dict[str, str]:
    """From all recordings, so that a file's name does not depend on a filter."""
    return file_stems(snapshot.sql("SELECT recording_id FROM recordings")["recording_id"])


def _by_recording(matches: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """At an aligned place that a speaker did not read, there are no times."""
    if missing := [
        column for column in ("recording_id", "start_s", "end_s") if column not in matches.columns
    ]:
        raise AfdbError(f"The matches have no column {missing[0]}")
    timed = matches.drop_nulls(["start_s", "end_s"]).sort("start_s", "end_s", maintain_order=True)
    return {str(key): rows for (key,), rows in timed.partition_by("recording_id", as_dict=True).items()}
