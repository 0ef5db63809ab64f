"""The sources of an ingest: audio files, folders, sheets and Kaldi folders, each turned into a form."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from afdb.errors import AfdbError, some
from afdb.formats.audio import AUDIO_SUFFIXES
from afdb.formats.kaldi import read_kaldi
from afdb.formats.sheets.grids import SHEET_SUFFIXES
from afdb.formats.sheets.reading import frame_sheet, split_tab
from afdb.ingest.audio.source_files import shown
from afdb.ingest.sheets.forms import Form, SheetSource, known_headers
from afdb.ingest.sheets.headers import RECORDING_COLUMNS, recognise
from afdb.ingest.sheets.options import SheetOptions
from afdb.ingest.tables.segments import ANNOTATION_SUFFIXES
from afdb.ingest.tables.study import StudySheets, require_speakers
from afdb.ingest.tables.tabs import LAYOUTS, tabs_of_kind
from afdb.store.manifest import MANIFEST, STAGING, TABLES


@dataclass(frozen=True)
class Listing:
    """Recordings, with the folder that their `file` cells start from. `paths` are those found already."""

    form: Form
    folder: Path = Path()
    paths: Sequence[str | None] | None = None


@dataclass
class Sources:
    sheets: StudySheets
    recordings: list[Listing] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_sources(
    sources: Sequence[SheetSource],
    named: Mapping[str, SheetSource | None],
    names: str | None,
    options: SheetOptions,
    listed_speakers: Collection[str],
) -> Sources:
    """`named` are the sheets that options give, by their kind. They take the place of a workbook's tabs."""
    found, files = Sources(StudySheets(options)), []
    for kind, sheet in named.items():
        if sheet is not None:
            found.sheets.read(kind, sheet)
    kinds = [kind for kind in LAYOUTS if named.get(kind) is None]
    for source in sources:
        if isinstance(source, pl.DataFrame):
            _add_sheets(found, source, Path(), kinds)
        elif (path := Path(source)).is_dir():
            if (path / "wav.scp").exists():
                _add_kaldi(found, path)
            else:
                audio, others = _files_by_suffix(path, AUDIO_SUFFIXES, "audio files")
                files += audio
                found.notes += _skipped(others)
        elif split_tab(path)[0].suffix.lower() in SHEET_SUFFIXES:
            _add_sheets(found, path, path.parent, kinds)
        elif path.suffix.lower() not in ANNOTATION_SUFFIXES:  # Those come with their audio.
            files.append(str(path))
    if names and not files:
        raise AfdbError("--names applies to audio files and folders; a sheet has its own speaker_id column")
    if files := _unlisted(found, list(dict.fromkeys(files)), names):
        found.recordings.append(_listing(found, files, names, listed_speakers))
    if not found.recordings:
        raise AfdbError(
            "Name audio files, folders or a sheet of recordings. "
            "`afdb import` takes other sheets and TextGrids alone."
        )
    return found


def files_under(folder: Path, suffixes: Collection[str], kind: str) -> list[str]:
    """A folder's files at any depth, but for hidden ones and those inside a corpus."""
    return _files_by_suffix(folder, suffixes, kind)[0]


def _files_by_suffix(folder: Path, suffixes: Collection[str], kind: str) -> tuple[list[str], list[str]]:
    """`files_under`, and the other files there."""

    def fail(error: OSError) -> None:
        raise error

    found: list[str] = []
    others: list[str] = []
    endings, seen = tuple(suffixes), {folder.resolve()}
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        if MANIFEST in files and (TABLES in folders or STAGING in folders):
            folders.clear()
            continue
        # A link may lead to a folder that has been seen.
        real = {
            Path(parent, name).resolve(): name for name in sorted(folders, reverse=True) if name[0] != "."
        }
        folders[:] = sorted(name for path, name in real.items() if path not in seen)
        seen.update(real)
        for name in sorted(name for name in files if name[0] != "."):
            (found if name.lower().endswith(endings) else others).append(f"{parent}{os.sep}{name}")
    if not found:
        held = f", which holds {some(map(shown, others))}" if others else ""
        raise AfdbError(f"{folder}: no {kind} in this folder{held}")
    return found, others


def _skipped(files: list[str]) -> list[str]:
    """A note for each type of file that is neither audio, a sheet nor an annotation."""
    by_suffix: dict[str, list[str]] = {}
    for file in files:
        if (suffix := Path(file).suffix.lower()) not in (*SHEET_SUFFIXES, *ANNOTATION_SUFFIXES):
            by_suffix.setdefault(suffix, []).append(shown(file))
    return [f"Skipped, as no audio that afdb reads: {some(own, 20)}" for own in by_suffix.values()]


def _add_sheets(found: Sources, source: SheetSource, folder: Path, kinds: Sequence[str]) -> None:
    """Add every tab of a known kind. A lone table with files, or of no kind, lists recordings."""
    study, first = found.sheets, len(found.sheets.recordings)
    sheets = study.open(source, "recordings")
    tabs = [(kind, tab) for kind in kinds for tab in tabs_of_kind(kind, sheets, study.options)]
    if len(sheets) == 1 and (
        not tabs or "file" in known_headers(sheets[0].cells.columns, study.options, RECORDING_COLUMNS)
    ):
        tabs = [("recordings", sheets[0])]
    for kind, tab in tabs:
        study.add(kind, tab)
    for form in study.recordings[first:]:
        form.require("file")
        require_speakers(form)
        found.recordings.append(Listing(form, folder))


def _add_kaldi(found: Sources, folder: Path) -> None:
    kaldi, study = read_kaldi(folder), found.sheets
    listed = "segments" if "start_s" in kaldi.recordings.columns else "wav.scp"
    study.add("recordings", frame_sheet(str(folder / listed), kaldi.recordings))
    found.recordings.append(Listing(study.recordings[-1]))
    study.add("speakers", frame_sheet(str(folder / "spk2*"), kaldi.speakers))
    study.described.append(study.speakers.pop())  # The folder need not have all of the study's speakers.
    for kind, file, rows in (("texts", "text", kaldi.texts), ("ratings", "*2score", kaldi.ratings)):
        if rows.height:
            study.add(kind, frame_sheet(str(folder / file), rows))


def _unlisted(found: Sources, files: list[str], names: str | None) -> list[str]:
    """Give the sheets those of the audio files that they name, and return the ones to add by themselves."""
    if not (files and found.recordings):
        return files
    by_ending: dict[str, list[str]] = {}
    for file in files:
        parts = _folded(str(Path(file).absolute())).split("/")
        for ending in ("/".join(parts[start:]) for start in range(len(parts))):
            for spelling in {ending, ending.rpartition(".")[0]}:
                by_ending.setdefault(spelling, []).append(file)

    def path_of(folder: Path, cell: str | None) -> str | None:
        if cell and os.access(path := folder / cell.replace("\\", "/"), os.F_OK):
            return str(path)
        # A path from another computer may still end in the right name.
        parts = _folded(cell or "").split("/")
        fitting = next(
            filter(None, (by_ending.get("/".join(parts[start:])) for start in range(len(parts)))), []
        )
        return fitting[0] if len(fitting) == 1 else None

    found.recordings = [
        replace(listing, paths=[path_of(listing.folder, cell) for cell in listing.form.text("file")])
        for listing in found.recordings
    ]
    taken = {Path(path).resolve() for listing in found.recordings for path in listing.paths or () if path}
    rest = [file for file in files if Path(file).resolve() not in taken]
    if names or len(rest) in (0, len(files)):
        return rest
    found.notes.append(f"Skipped, because no sheet of recordings lists them: {some(map(shown, rest))}")
    return []


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").casefold()


def _listing(
    found: Sources, files: list[str], names: str | None, listed_speakers: Collection[str]
) -> Listing:
    paths, study = pl.Series("file", map(shown, files)), found.sheets
    bare = pl.Series([Path(file).absolute().with_suffix("").as_posix() for file in paths])
    speakers = {*listed_speakers, *_values([*study.speakers, *study.visits], "speaker_id")}
    if names:
        columns = _columns_from_template(paths, bare, names, speakers)
    else:
        known = {
            "speaker_id": speakers,
            "visit": _values(study.visits, "visit"),
            "text_id": _values(study.texts, "text_id"),
        }
        if columns := _columns_from_ids(bare, known):
            found.notes.append(
                f"Each file's name gives its {', '.join(column.name for column in columns[:-1])}"
            )
    sheet = frame_sheet("the file names", pl.DataFrame([paths, *columns]))
    return Listing(Form(sheet, recognise(sheet.cells.columns, RECORDING_COLUMNS), origins=paths), paths=files)


def _values(forms: Iterable[Form], column: str) -> set[str]:
    return {value for form in forms for value in form.text(column).drop_nulls()}


def _any_of(values: Iterable[str]) -> str:
    return "|".join(pl.escape_regex(value) for value in sorted(values, key=lambda each: (-len(each), each)))


def _columns_from_ids(paths: pl.Series, known: Mapping[str, Collection[str]]) -> list[pl.Series]:
    """The fields of names that are all made of a known speaker, then a visit, then a text; else nothing."""
    known = {name: values for name, values in known.items() if values}
    if "speaker_id" not in known or len(known) == 1:
        return []
    speaker, *others = (
        f"(?<{name}>{_any_of(values).replace(' ', '[ _-]?')})" for name, values in known.items()
    )
    optional = "".join(f"(?:[-_ /]{other})?" for other in others)
    groups = paths.str.extract_groups(f"(?i)/(?<recording_id>{speaker}{optional})$").struct.unnest()
    if (
        groups["speaker_id"].has_nulls()
        or not (filled := [name for name in known if groups[name].count()])[1:]
    ):
        return []

    def spelt(name: str) -> pl.Series:
        spellings = {_squeezed(value): value for value in known[name]}
        cells = (
            cell if cell is None or cell in known[name] else spellings[_squeezed(cell)]
            for cell in groups[name]
        )
        return pl.Series(name, cells, pl.String)

    return [*map(spelt, filled), groups["recording_id"].str.replace_all("/", "_")]


def _squeezed(name: str) -> str:
    return re.sub("[ _-]", "", name).casefold()


def _columns_from_template(
    files: pl.Series, paths: pl.Series, template: str, speakers: Collection[str]
) -> list[pl.Series]:
    """The fields of a template such as `{speaker_id}/{visit}_*`, matched to the end of each path.

    Where a name can be split in several ways, a field marked as `{visit+}` or the known speakers decide.
    """
    parts = re.split(r"\{(\w+\+?)\}", template)
    fields = [name.removesuffix("+") for name in parts[1::2]]
    known = recognise(fields, RECORDING_COLUMNS)
    if "speaker_id" not in known or "file" in known or len(set(fields)) < len(fields):
        raise AfdbError(f"--names {template!r} needs {{speaker_id}} once, as in '{{speaker_id}}_{{visit}}'")
    first, *after = ("[^/]*".join(map(pl.escape_regex, text.split("*"))) for text in parts[::2])

    def split(patterns: Iterable[str]) -> pl.DataFrame:
        pattern = first + "".join(f"({each}){text}" for each, text in zip(patterns, after, strict=True))
        return paths.str.extract_groups(f"/({pattern})$").struct.unnest()

    shortest, longest = "[^/]+?", "[^/]+"
    groups = split(longest if name.endswith("+") else shortest for name in parts[1::2])
    if len(unmatched := files.filter(groups.to_series().is_null())):
        raise AfdbError(
            "\n  ".join([f"These names, without their extension, do not fit {template!r}:", *unmatched])
        )
    if "+}" not in template:
        other = split(longest if "*" not in text else shortest for text in parts[2::2])
        if speakers and not groups.equals(other):
            listed = split(_any_of(speakers) if name == known["speaker_id"] else shortest for name in fields)
            groups, other = (
                each.with_columns(column.fill_null(each[column.name]) for column in listed)
                for each in (groups, other)
            )
        if len(unclear := files.filter(groups.to_struct() != other.to_struct())):
            raise AfdbError(
                f"{unclear[0]} is ambiguous: {template!r} fits it in more than one way. "
                "Mark the field that may hold "
                f"the separator with +, as in {template.replace('}', '+}', 1)!r}, or give --speakers."
            )
    columns = [column.alias(name) for column, name in zip(groups.get_columns()[1:], fields, strict=True)]
    if "recording_id" not in known:  # Files in different folders may share a name.
        columns.append(groups.to_series().str.replace_all("/", "_").alias("recording_id"))
    return columns
