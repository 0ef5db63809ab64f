"""Exporting, correcting and erasing."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from afdb.corpus.area import Area
from afdb.corpus.measuring import Measuring
from afdb.measures.kinds import KINDS
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition

if TYPE_CHECKING:
    from afdb.erasure.forget import Erasure
    from afdb.erasure.remove import Removal
    from afdb.exchange.folder import ExportFolder

Folder = str | PathLike[str]


class Sharing(Area):
    """Each export returns the files that it wrote. Without `overwrite`, it replaces none that differ."""

    def export_textgrids(
        self,
        folder: Folder,
        matches: pl.DataFrame | None = None,
        *,
        where: str | None = None,
        tiers: Sequence[str] = (),
        audio: bool = True,
        overwrite: bool = False,
    ) -> list[Path]:
        """A TextGrid and a WAV file for each recording. `matches` are rows of `query`, and become tiers."""
        from afdb.exchange.praat import export_textgrids
        from afdb.exchange.recordings import chosen_recordings

        def write(snapshot: Snapshot, target: "ExportFolder") -> None:
            recordings = chosen_recordings(snapshot, where)
            export_textgrids(snapshot, target, recordings, matches, tiers=_names(tiers), audio=audio)

        return self._export(folder, overwrite, write)

    def export_clips(
        self,
        folder: Folder,
        matches: pl.DataFrame,
        *,
        tiers: Sequence[str] = (),
        context_s: float = 0.25,
        overwrite: bool = False,
    ) -> list[Path]:
        """A WAV file and a TextGrid for each row with `recording_id`, `start_s` and `end_s`."""
        from afdb.exchange.praat import export_clips
        from afdb.exchange.recordings import chosen_recordings

        def write(snapshot: Snapshot, target: "ExportFolder") -> None:
            recordings = chosen_recordings(snapshot, None)
            export_clips(snapshot, target, recordings, matches, tiers=_names(tiers), context_s=context_s)

        return self._export(folder, overwrite, write)

    def export_tables(
        self,
        folder: Folder,
        *,
        tables: Sequence[str] = (),
        format: str = "csv",
        where: str | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """A file for each table, and a data dictionary. By default the study's data and all results."""
        from afdb.exchange.tables import export_tables, table_names

        names = self.store.read(lambda snapshot: table_names(snapshot, _names(tables), filtered=bool(where)))
        self._refresh_measures(names, where, add_missing=bool(tables))

        def write(snapshot: Snapshot, target: "ExportFolder") -> None:
            export_tables(snapshot, target, names=names, format=format, where=where)

        return self._export(folder, overwrite, write)

    def export_kaldi(
        self, folder: Folder, *, where: str | None = None, scale: str | None = None
    ) -> list[Path]:
        """A new Kaldi-style folder with 16-bit audio. `scale` chooses the ratings that become its scores."""
        from afdb.exchange.kaldi import export_kaldi
        from afdb.exchange.recordings import chosen_recordings

        def write(snapshot: Snapshot, target: "ExportFolder") -> None:
            export_kaldi(snapshot, target, chosen_recordings(snapshot, where), scale=scale)

        return self._export(folder, False, write)

    def correct(self, speaker_id: str, values: Mapping[str, Any]) -> pl.DataFrame:
        """Set a speaker's and their tumour's columns as a sheet would. None or empty text clears one.

        Returns what changed, as rows of `column`, `old` and `new`.
        """
        from afdb.erasure.correct import correct_speaker

        return correct_speaker(self.store, speaker_id, values)

    def correct_recording(self, recording_id: str, values: Mapping[str, Any]) -> pl.DataFrame:
        """Like `correct`, for a recording's speaker, text, visit or other columns from its sheet."""
        from afdb.erasure.correct import correct_recording

        return correct_recording(self.store, recording_id, values)

    def remove(self, *recording_ids: str, dry_run: bool = False) -> "Removal":
        """Remove recordings and all rows about them. Stored runs keep their own snapshots."""
        from afdb.erasure.remove import preview, remove

        if dry_run:
            return self.store.read(lambda snapshot: preview(snapshot, recording_ids))
        return remove(self.store, recording_ids)

    def forget(self, speaker_id: str, *, absent: bool = False, dry_run: bool = False) -> "Erasure":
        """Erase a speaker for good, from old snapshots too. `absent` allows an id that the corpus lacks."""
        from afdb.erasure.forget import forget, preview

        return (preview if dry_run else forget)(self.store, speaker_id, absent=absent)

    def readmit(self, speaker_id: str) -> None:
        """Let a forgotten speaker's id and audio be ingested again. Nothing is restored."""
        from afdb.erasure.forget import readmit

        readmit(self.store, speaker_id)

    def _refresh_measures(self, tables: Sequence[str], where: str | None, *, add_missing: bool) -> None:
        """No measure is exported stale. New ones take hours on an archive, so they must be asked for."""
        for kind in (kind for kind in KINDS.values() if set(kind.tables) & set(tables)):
            for each in (kind, kind.per("sentence")) if kind.unit else (kind,):
                stored = f"recording_id IN (SELECT recording_id FROM measured WHERE kind = '{each.name}')"
                scope = "true" if add_missing and each is kind else stored
                Measuring(self.store)._measure([each], f"{checked_condition(where)} AND {scope}")

    def _export(
        self, folder: Folder, overwrite: bool, write: Callable[[Snapshot, "ExportFolder"], None]
    ) -> list[Path]:
        from afdb.exchange.folder import export_folder

        def attempt(snapshot: Snapshot) -> list[Path]:
            with export_folder(folder, overwrite=overwrite) as target:
                write(snapshot, target)
            return target.files

        return self.store.read(attempt)


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
