"""Filling a report's template, and writing the file."""

from datetime import date
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from afdb.errors import AfdbError
from afdb.formats.destination import outside_corpus, whole_file
from afdb.store.store import Store
from afdb.views.cells import shown
from afdb.views.report.characteristics import TableOptions, characteristics
from afdb.views.report.cohort import cohort_report
from afdb.views.report.group_table import as_docx, as_xlsx
from afdb.views.report.patient import patient_page

Destination = str | PathLike[str]

_TABLE_FORMATS = {".docx": as_docx, ".xlsx": as_xlsx}


def write_report(
    store: Store, path: Destination | None, *, speaker: str | None, audio: bool, table: TableOptions
) -> Path:
    """Without a path, the file goes beside the corpus folder. A .docx or .xlsx holds only Table 1."""
    subject = "report" if speaker is None else f"speaker-{quote(speaker, safe='')}"
    path = Path(path or store.root.with_name(f"{store.root.name}-{subject}.html"))
    as_file = _TABLE_FORMATS.get(path.suffix.lower())
    if not as_file and path.suffix.lower() not in (".html", ".htm"):
        raise AfdbError(
            f"{path}: a report's name must end in .html, or in .docx or .xlsx for Table 1 alone. "
            "For a PDF, print the .html from a browser."
        )
    if speaker is not None and table != TableOptions():
        raise AfdbError("--columns, --by and --where shape the cohort's Table 1, so not a --speaker's page")
    if as_file and (speaker is not None or audio):
        raise AfdbError(f"{path}: that file holds only Table 1. --speaker and --audio need an .html file.")
    outside_corpus(path)
    if as_file:
        content = as_file(store.read(lambda snapshot: characteristics(snapshot, table)))
        with whole_file(path) as draft:
            draft.write_bytes(content)
        return path
    if speaker is None:
        page = _rendered("cohort.html", store.read(lambda snapshot: cohort_report(snapshot, audio, table)))
    else:
        page = _rendered("patient.html", store.read(lambda snapshot: patient_page(snapshot, speaker, audio)))
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8")
    return path


def _rendered(template: str, content: dict[str, Any]) -> str:
    templates = Environment(
        loader=PackageLoader("afdb.views.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["shown"] = shown
    return templates.get_template(template).render(content, today=date.today(), version=version("afdb"))
