"""The class that `afdb.open` returns. Its methods only delegate, and import what they need when called."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from afdb.alignment.places.search import counts, listing
from afdb.alignment.status import require_aligned
from afdb.analyses.parameters import comma_separated
from afdb.analyses.runs import Rerun, rerun, run_analysis, run_list
from afdb.exchange.folder import write_export
from afdb.measures.tokens import TokenChoice, select_tokens
from afdb.measures.upkeep import measure_named, require_measured
from afdb.patterns.search import Search
from afdb.store import maintenance
from afdb.store.commit import Commit
from afdb.store.library import resolve
from afdb.store.migration import Upgrade
from afdb.store.runs import Run, find_run
from afdb.store.snapshot import FreshnessCheck, Parameters, Snapshot
from afdb.store.sql import checked_select
from afdb.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from afdb.erasure.columns import ColumnErasure
    from afdb.erasure.forget import Erasure
    from afdb.erasure.remove import Removal
    from afdb.patterns.verdicts import Verdict
    from afdb.views.rater.app import RaterServer
    from afdb.views.viewer.app import Viewer

Source = str | PathLike[str] | pl.DataFrame
Folder = str | PathLike[str]
Columns = str | Sequence[str] | None


class Corpus:
    """A corpus folder. The methods mirror the commands, and each call sees the latest commit."""

    def __init__(self, path: Folder, *, create: bool = False) -> None:
        checks: dict[str, FreshnessCheck] = {"align": require_aligned, "measure": require_measured}
        self.store = Store(path, create=create, checks=checks, upgrades=_upgrades, upkeep=_upkeep)

    def __repr__(self) -> str:
        return f"afdb.open({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self.store.root

    def info(self) -> pl.DataFrame:
        """What the corpus holds, as rows of `item` and `value`."""
        return self.store.read(maintenance.overview)

    def sql(self, query: str, parameters: Parameters = None) -> pl.DataFrame:
        """Run one SELECT, or a named query. `parameters` fill its `?` or `$name` places."""
        select = checked_select(resolve(query, "sql"))
        return self.store.read(lambda snapshot: snapshot.sql(select, parameters))

    def check(self) -> list[str]:
        """Verify every file and the links between tables. A sound corpus gives an empty list.

        A warning names the recordings that `reestimate` would score again.
        """
        from afdb.ingest.audio.reestimation import note_wrong_levels

        if not (faults := maintenance.check(self.store)):
            self.store.read(note_wrong_levels)
        return faults

    def compact(self) -> maintenance.Compaction:
        """Merge small files, and delete those that neither the corpus nor a run needs."""
        return maintenance.compact(self.store)

    # Adding data. Each method returns, for each table, the rows `added`, `changed`, `unchanged` and
    # `skipped`. Bad input raises one `AfdbError` that lists every problem, and changes nothing.

    def ingest(
        self,
        *sources: Source,
        speakers: Source | None = None,
        visits: Source | None = None,
        texts: Source | None = None,
        text_id: str | None = None,
        visit: str | None = None,
        names: str | None = None,
        cut: str | None = None,
        columns: Mapping[str, str | None] | None = None,
        missing: Sequence[str] = (),
        channel: int | None = None,
        model: str | Path | None = None,
        device: str = "auto",
        scheduler: str | None = None,
        replace: bool = False,
        skip_bad: bool = False,
        dry_run: bool = False,
    ) -> pl.DataFrame:
        """Add the recordings that are new in audio files, folders, a sheet of recordings or a workbook.

        `names` is a template for file names, such as `{speaker_id}_{visit}`. `columns` renames sheets'
        headers, or drops those that it maps to None. `missing` lists codes for missing values. `channel`
        counts from 1. `model` is by default the corpus's own estimator. `cut` is a tier that marks tasks.
        """
        from afdb.ingest.audio.pipeline import ingest
        from afdb.ingest.sheets.options import SheetOptions

        return ingest(
            self.store,
            sources,
            SheetOptions(columns or {}, missing),
            speakers=speakers,
            visits=visits,
            texts=texts,
            text_id=text_id,
            visit=visit,
            names=names,
            cut=cut,
            channel=channel,
            model=model,
            device=device,
            scheduler=scheduler,
            replace=replace,
            skip_bad=skip_bad,
            dry_run=dry_run,
        )

    def import_(
        self,
        kind: str,
        *sources: Source,
        columns: Mapping[str, str | None] | None = None,
        missing: Sequence[str] = (),
        scale: str | None = None,
        rater: str | None = None,
        text_id: str | None = None,
        replace: bool = False,
        skip_bad: bool = False,
        dry_run: bool = False,
    ) -> pl.DataFrame:
        """Add `speakers`, `visits`, `texts`, `ratings`, `segments`, `frames` or columns of `recordings`."""
        from afdb.ingest.sheets.options import SheetOptions
        from afdb.ingest.tables.imports import import_

        return import_(
            self.store,
            kind,
            sources,
            SheetOptions(columns or {}, missing, scale, rater),
            text_id=text_id,
            replace=replace,
            skip_bad=skip_bad,
            dry_run=dry_run,
        )

    def reestimate(
        self, model: str | Path | None = None, *, device: str = "auto", scheduler: str | None = None
    ) -> pl.DataFrame:
        """Score all stored audio with another estimator, or without one the recordings that `check` names.

        What was derived from the old scores is dropped.
        """
        from afdb.ingest.audio.reestimation import reestimate

        return reestimate(self.store, model, device=device, scheduler=scheduler)

    # Patterns

    def query(
        self,
        pattern: str,
        *,
        where: str | None = None,
        task: str | None = None,
        measures: bool = False,
        verdicts: str | None = None,
        aligned: bool = False,
        places: str | None = None,
    ) -> pl.DataFrame:
        """The matches of a pattern, or of a named one, with their word, phone, role and visit.

        `where` is an SQL condition on recordings, speakers and tumours, and `task` is by default `reading`.
        `measures` adds each step's mean, peak and duration. `verdicts` keeps the `accepted` or the
        `not-rejected` matches. `aligned` lists every speaker at the same places, matched or not; `places`
        takes them from `controls` or `text`.
        """
        search = Search(pattern, where, task, verdicts=verdicts)
        return self.store.read(lambda snapshot: listing(snapshot, search, aligned, places, measures))

    def count(
        self,
        pattern: str,
        *,
        where: str | None = None,
        task: str | None = None,
        by: Columns = None,
        verdicts: str | None = None,
        aligned: bool = False,
        places: str | None = None,
        pool_visits: bool = False,
    ) -> pl.DataFrame:
        """`matches`, `speech_s` and `per_minute` for each speaker, or for each value of the columns `by`.

        A speaker's visits get rows of their own, unless you `pool_visits`. With `aligned`, there is also the
        number of `places` read and the `matched_share` of them.
        """
        search = Search(pattern, where, task, verdicts=verdicts, pool_visits=pool_visits)
        return self.store.read(lambda snapshot: counts(snapshot, search, aligned, places, by))

    def explain(
        self,
        pattern: str,
        *,
        where: str | None = None,
        task: str | None = None,
        count: bool = False,
        by: Columns = None,
        measures: bool = False,
        verdicts: str | None = None,
        pool_visits: bool = False,
    ) -> str:
        """The SQL that `query`, or `count`, would run. `sql` can run it too."""
        search = Search(pattern, where, task, verdicts=verdicts, pool_visits=pool_visits)
        if count or by:
            return self.store.read(lambda snapshot: search.counts_sql(snapshot, by))
        return self.store.read(lambda snapshot: search.listing_sql(snapshot, measures=measures))

    def plot_matches(
        self,
        pattern: str,
        *,
        where: str | None = None,
        task: str | None = None,
        by: Columns = None,
        verdicts: str | None = None,
        aligned: bool = False,
        places: str | None = None,
        pool_visits: bool = False,
    ) -> "Figure":
        """The matches drawn over one another, in a panel for each role or value of `by`, as in `count`."""
        from afdb.views.overlay import draw_overlay

        def drawn(snapshot: Snapshot) -> "Figure":
            search = Search(pattern, where, task, verdicts=verdicts, pool_visits=pool_visits)
            return draw_overlay(snapshot, search, listing(snapshot, search, aligned, places), by)

        return self.store.read(drawn)

    def plot(
        self, recording_id: str, *, start_s: float | None = None, end_s: float | None = None
    ) -> "Figure":
        """A recording's 28 tracks under its tiers. Without `end_s`, 10 seconds of them."""
        from afdb.views.tracks import draw_tracks

        return self.store.read(lambda snapshot: draw_tracks(snapshot, recording_id, start_s, end_s))

    def plot_path(self, recording_id: str) -> "Figure":
        """A recording's alignment with the reference of its text."""
        from afdb.views.path import draw_path

        return self.store.read(lambda snapshot: draw_path(snapshot, recording_id))

    # Alignment and measures

    def align(
        self,
        *,
        rebuild: bool = False,
        text: str | Sequence[str] = (),
        start: str | Sequence[str] = (),
        device: str = "auto",
        scheduler: str | None = None,
    ) -> pl.DataFrame:
        """Align what is new or changed, and return each recording's coverage and quality.

        `rebuild` makes new references, for all texts or for `text`. `start` names the recording that a
        text's new reference grows from.
        """
        from afdb.alignment.aligner import AlignOptions, align

        return align(self.store, AlignOptions(rebuild, _names(text), _names(start), device, scheduler))

    def measure(
        self,
        kinds: str | Sequence[str] = (),
        *,
        where: str | None = None,
        formant_ceiling: float | None = None,
    ) -> pl.DataFrame:
        """Compute the measures that are missing or stale, and count the recordings of each kind.

        The default `kinds` are `praat`, `timing` and `phones`. The classifiers use `features`, `voices`
        and `compare`. SQL and analyses compute what they need by themselves.
        """
        return measure_named(
            self.store, kinds.split(",") if isinstance(kinds, str) else kinds, where, formant_ceiling
        )

    def tokens(
        self,
        phone: Columns = None,
        *,
        word: Columns = None,
        previous: Columns = None,
        next: Columns = None,
        where: str | None = None,
        task: str | None = None,
        columns: Columns = None,
        brief: bool = False,
    ) -> pl.DataFrame:
        """A row for each sound, chosen by phone, word, neighbours and an SQL condition on `tokens`.

        `columns`, or `brief` for the main ones, saves measuring the others.
        """
        choice = TokenChoice(phone, word, previous, next, where, task)
        return self.store.read(lambda snapshot: select_tokens(snapshot, choice, columns, brief=brief))

    # Analyses

    def outcomes(self) -> pl.DataFrame:
        """The names that `score`, `scale` and `adjust` take, with their units and meanings."""
        from afdb.cohort.outcome_table import outcome_list

        return self.store.read(outcome_list)

    def run(self, analysis: str, **parameters: Any) -> Run:
        """Run an analysis and store its result. The parameters are its command's options."""
        return run_analysis(self.store, analysis, parameters)

    def runs(self) -> pl.DataFrame:
        """One row a stored run, with what it `asked` and whether its inputs have changed since."""
        return self.store.read(run_list)

    def results(self, run: int | str) -> Run:
        """A stored run by its number, or an analysis's latest run by its name."""
        return self.store.read(lambda snapshot: find_run(snapshot, run)).announced()

    def rerun(self, run: int | str, *, current: bool = False, **changes: Any) -> Rerun:
        """Check that a run reproduces on its own snapshot.

        With `current` (today's corpus) or changed parameters, store a new run and compare the two.
        """
        return rerun(self.store, run, current=current, changes=changes)

    def figures(self, run: int | str) -> dict[str, "Figure"]:
        """A run's figures by name, the main one first."""
        from afdb.views.run_figures import draw_run

        return draw_run(self.results(run))

    def save_figures(self, run: int | str, path: str | Path) -> list[Path]:
        """Save a run's main figure as PNG, SVG or PDF, and its others beside it."""
        from afdb.views.run_figures import save_run

        return save_run(self.results(run), path)

    # The viewer and reports

    def serve(self, *, port: int = 0, seed: int = 0) -> "Viewer":
        """Start the viewer in the background, on loopback. Open its `url`, and `close` it afterwards.

        Port 0 takes a free one. `seed` sets the shuffled order in which matches are judged.
        """
        from afdb.views.viewer.app import Viewer

        return Viewer(self.store, port=port, seed=seed)

    def judge(self, pattern: str, verdicts: Mapping[str, "Verdict | None"]) -> None:
        """Store `accepted` or `rejected` for matches of a pattern, by `match_id`. None withdraws one."""
        from afdb.patterns.verdicts import judge

        judge(self.store, pattern, verdicts)

    def precision(self, pattern: str | None = None) -> pl.DataFrame:
        """The share of judged matches that were accepted, with its 95% interval, overall and by role."""
        from afdb.patterns.verdicts import precision

        return self.store.read(lambda snapshot: precision(snapshot, pattern))

    def report(
        self,
        path: str | PathLike[str] | None = None,
        *,
        speaker: str | None = None,
        audio: bool = False,
        columns: str | Sequence[str] = (),
        by: str = "role",
        where: str | None = None,
    ) -> Path:
        """Write one self-contained HTML file: the cohort's report, or the page of one `speaker`.

        Without a path, it goes beside the corpus folder. It holds speech only with `audio`. `columns`,
        `by` and `where` shape Table 1, which a path ending in .docx or .xlsx gets alone.
        """
        from afdb.views.report.characteristics import TableOptions
        from afdb.views.report.writing import write_report

        names = filter(None, comma_separated(columns)) if isinstance(columns, str) else columns
        table = TableOptions(tuple(names), by, where)
        return write_report(self.store, path, speaker=speaker, audio=audio, table=table)

    # Listening experiments

    def listen(
        self,
        rater: str,
        *,
        likert: str | Sequence[str] = (),
        vas: str | Sequence[str] = (),
        transcribe: bool = False,
        where: str | None = None,
        task: str | None = None,
        sentences: str | int | Sequence[int] | None = None,
        repeat: float | None = None,
        instructions: str | None = None,
        seed: int = 0,
        port: int = 0,
    ) -> "RaterServer":
        """Start a rater's page in the background, on loopback. Open its `url`, and `close` it afterwards.

        A scale is written `NAME:LOW-HIGH:LABEL:LABEL`. `sentences` is `all` or their places in the text.
        """
        from afdb.listening.experiment import checked_experiment
        from afdb.listening.session import Session
        from afdb.views.rater.app import RaterServer

        experiment = checked_experiment(
            rater,
            likert=_names(likert),
            vas=_names(vas),
            transcribe=transcribe,
            where=where,
            task=task,
            sentences=sentences,
            repeat=repeat,
            instructions=instructions,
            seed=seed,
        )
        return RaterServer(Session(self.store, experiment), port=port)

    def agreement(self, scale: str | None = None, *, where: str | None = None) -> pl.DataFrame:
        """The agreement between the raters of each scale, and within each rater, with 95% intervals."""
        from afdb.cohort.agreement import agreement

        return self.store.read(lambda snapshot: agreement(snapshot, scale, where))

    # Exports return the files that they wrote. Without `overwrite`, they replace none that differ.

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

        write = partial(export_textgrids, matches=matches, where=where, tiers=_names(tiers), audio=audio)
        return write_export(self.store, folder, write, overwrite=overwrite)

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

        write = partial(export_clips, matches=matches, tiers=_names(tiers), context_s=context_s)
        return write_export(self.store, folder, write, overwrite=overwrite)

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
        from afdb.exchange.tables import export_tables

        write = partial(export_tables, names=_names(tables), format=format, where=where)
        return write_export(self.store, folder, write, overwrite=overwrite)

    def export_outcomes(
        self, folder: Folder, *, format: str = "csv", where: str | None = None, overwrite: bool = False
    ) -> list[Path]:
        """A row for each speaker and visit with a column for each outcome, and a data dictionary."""
        from afdb.exchange.outcomes import export_outcomes

        write = partial(export_outcomes, format=format, where=where)
        return write_export(self.store, folder, write, overwrite=overwrite)

    def export_kaldi(
        self, folder: Folder, *, where: str | None = None, scale: str | None = None
    ) -> list[Path]:
        """A new Kaldi-style folder with 16-bit audio. `scale` chooses the ratings that become its scores."""
        from afdb.exchange.kaldi import export_kaldi

        return write_export(self.store, folder, partial(export_kaldi, where=where, scale=scale))

    # Correcting and erasing

    def correct(self, speaker_id: str, values: Mapping[str, Any]) -> pl.DataFrame:
        """Set a speaker's and their tumour's columns as a sheet would. None or empty text clears one.

        Returns what changed, as rows of `column`, `old` and `new`.
        """
        from afdb.ingest.tables.correct import correct_speaker

        return correct_speaker(self.store, speaker_id, values)

    def correct_recording(self, recording_id: str, values: Mapping[str, Any]) -> pl.DataFrame:
        """Like `correct`, for a recording's speaker, text, visit or other columns from its sheet."""
        from afdb.ingest.tables.correct import correct_recording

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

    def forget_column(self, column: str, *, dry_run: bool = False) -> "ColumnErasure":
        """Erase a sheet's column for good, from old snapshots too. Runs that used it lose their results."""
        from afdb.erasure.columns import forget_column, preview

        return (preview if dry_run else forget_column)(self.store, column)

    def readmit_column(self, column: str) -> None:
        """Let a forgotten column be imported again. Nothing is restored."""
        from afdb.erasure.columns import readmit_column

        readmit_column(self.store, column)


def _upgrades() -> Sequence[Upgrade]:
    from afdb.upgrades import UPGRADES

    return UPGRADES


def _upkeep(commit: Commit) -> None:
    """Whichever command changes what is set aside, the interviewers' turns and the stored scores follow."""
    if commit.changes_any("recordings", "texts", "intrusions", "segments"):
        from afdb.recordings.interviews import store_turns
        from afdb.recordings.levelling import level_scores

        store_turns(commit)
        level_scores(commit)


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
