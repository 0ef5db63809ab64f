"""The sources of an ingest: audio files, folders, sheets and Kaldi folders, each turned into a form."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError
from afdb.formats.audio import AUDIO_SUFFIXES
from afdb.formats.kaldi import read_kaldi
from afdb.formats.sheets.grids import SHEET_SUFFIXES
from afdb.formats.sheets.reading import frame_sheet, split_tab
from afdb.ingest.audio.source_files import shown
from afdb.ingest.clinical import tumours
from afdb.ingest.clinical.sites import names_a_place
from afdb.ingest.sheets.forms import Form, Renames, SheetSource
from afdb.ingest.sheets.headers import RECORDING_COLUMNS, SPEAKER_COLUMNS, plain, recognise
from afdb.ingest.tables.ratings import read_ratings
from afdb.ingest.tables.segments import ANNOTATION_SUFFIXES
from afdb.ingest.tables.speakers import read_speakers, without_false_friends
from afdb.ingest.tables.texts import read_texts
from afdb.store.manifest import MANIFEST, STAGING, TABLES


@dataclass(frozen=True)
class Listing:
    """Recordings, with the folder that their `file` cells start from; or with exact `paths`."""

    form: Form
    folder: Path = Path()
    paths: Sequence[str] | None = None


@dataclass
class Sources:
    """`speakers` list who may speak. `described` are the speakers' columns in a sheet of recordings."""

    recordings: list[Listing] = field(default_factory=list)
    speakers: list[Form] = field(default_factory=list)
    described: list[Form] = field(default_factory=list)
    texts: list[Form] = field(default_factory=list)
    ratings: list[Form] = field(default_factory=list)


def read_sources(sources: Sequence[SheetSource], names: str | None, renames: Renames) -> Sources:
    found, files = Sources(), []
    for source in sources:
        if isinstance(source, pl.DataFrame):
            _add_sheet(found, source, Path(), renames)
        elif (path := Path(source)).is_dir():
            if (path / "wav.scp").exists():
                _add_kaldi(found, path)
            else:
                files += files_under(path, AUDIO_SUFFIXES, "audio files")
        elif split_tab(path)[0].suffix.lower() in SHEET_SUFFIXES:
            _add_sheet(found, path, path.parent, renames)
        elif path.suffix.lower() not in ANNOTATION_SUFFIXES:  # Those come with their audio.
            files.append(str(path))
    if files:
        found.recordings.append(_listing(list(dict.fromkeys(files)), names))
    elif names:
        raise AfdbError("--names applies to audio files and folders; a sheet has its own speaker_id column")
    if not found.recordings:
        raise AfdbError(
            "Name audio files, folders or a sheet of recordings. `afdb import` takes TextGrids alone."
        )
    return found


def files_under(folder: Path, suffixes: Collection[str], kind: str) -> list[str]:
    """A folder's files at any depth, but for hidden ones and those inside a corpus."""

    def fail(error: OSError) -> None:
        raise error

    found, endings = [], tuple(suffixes)
    for parent, folders, files in os.walk(folder, onerror=fail):
        if MANIFEST in files and (TABLES in folders or STAGING in folders):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [
            f"{parent}{os.sep}{name}"
            for name in sorted(files)
            if name.lower().endswith(endings) and name[0] != "."
        ]
    if not found:
        raise AfdbError(f"{folder}: no {kind} in this folder")
    return found


def _add_sheet(found: Sources, source: SheetSource, folder: Path, renames: Renames) -> None:
    form = Form.read(source, RECORDING_COLUMNS, renames)
    form.require("file", "speaker_id")
    if form.sheet.cells.is_empty():
        raise AfdbError(f"{form.sheet.name}: lists no recordings")
    if personal := _personal_columns(form):
        known = {"speaker_id": form.known["speaker_id"], **personal}
        found.described.append(Form(form.sheet, known, ignored=form.sheet.cells.columns))
    found.recordings.append(Listing(replace(form, ignored=list(personal.values())), folder))


def _personal_columns(form: Form) -> dict[str, str]:
    """The columns of a sheet of recordings that describe the speaker."""
    known = without_false_friends(Form(form.sheet, recognise(form.others, SPEAKER_COLUMNS))).known
    known.pop("speaker_id", None)
    cells = form.sheet.cells
    # Without a T category or a known site, `location` and `stage` may be about the session.
    placed = any(names_a_place(cells[known[name]]) for name in ("location", "site") if name in known)
    if not (placed or known.keys() & {"t_stage", "tnm", "clinical_t", "pathological_t"}):
        known = {name: header for name, header in known.items() if name not in tumours.COLUMNS}
    if "age" in known:
        ages = pl.DataFrame([form.text("speaker_id"), cells[known["age"]].alias("age")]).drop_nulls().unique()
        if ages["speaker_id"].is_duplicated().any() or plain(known["age"]) == "age at recording":
            del known["age"]
    return known


def _add_kaldi(found: Sources, folder: Path) -> None:
    def named(form: Form, file: str) -> Form:
        return replace(form, sheet=replace(form.sheet, name=str(folder / file)))

    kaldi = read_kaldi(folder)
    listed = "segments" if "start_s" in kaldi.recordings.columns else "wav.scp"
    found.recordings.append(Listing(named(Form.read(kaldi.recordings, RECORDING_COLUMNS), listed)))
    found.described.append(named(read_speakers(kaldi.speakers), "spk2*"))
    if kaldi.texts.height:
        found.texts.append(named(read_texts(kaldi.texts), "text"))
    if kaldi.ratings.height:
        found.ratings.append(named(read_ratings(kaldi.ratings), "*2score"))


def _listing(files: list[str], names: str | None) -> Listing:
    paths = pl.Series("file", map(shown, files))
    columns = _columns_from_names(paths, names) if names else []
    sheet = frame_sheet("the file names", pl.DataFrame([paths, *columns]))
    return Listing(Form(sheet, recognise(sheet.cells.columns, RECORDING_COLUMNS), origins=paths), paths=files)


def _columns_from_names(files: pl.Series, template: str) -> list[pl.Series]:
    """The fields of a template such as `{speaker_id}/{visit}_*`, matched to the end of each path."""
    parts = re.split(r"\{(\w+)\}", template)
    fields = parts[1::2]
    known = recognise(fields, RECORDING_COLUMNS)
    if "speaker_id" not in known or "file" in known or len(set(fields)) < len(fields):
        raise AfdbError(f"--names {template!r} needs {{speaker_id}} once, as in '{{speaker_id}}_{{visit}}'")
    pattern = "([^/]+?)".join("[^/]*".join(map(pl.escape_regex, text.split("*"))) for text in parts[::2])
    paths = pl.Series([Path(file).absolute().with_suffix("").as_posix() for file in files])
    groups = paths.str.extract_groups(f"/({pattern})$").struct.unnest()
    if len(unmatched := files.filter(groups.to_series().is_null())):
        raise AfdbError(
            "\n  ".join([f"These names, without their extension, do not fit {template!r}:", *unmatched])
        )
    columns = [column.alias(name) for column, name in zip(groups.get_columns()[1:], fields, strict=True)]
    if "recording_id" not in known:  # Files in different folders may share a name.
        columns.append(groups.to_series().str.replace_all("/", "_").alias("recording_id"))
    return columns
