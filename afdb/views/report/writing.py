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
from afdb.views.report.cohort import cohort_report
from afdb.views.report.patient import patient_page

Destination = str | PathLike[str]


def write_report(store: Store, path: Destination | None, *, speaker: str | None, audio: bool) -> Path:
    """Without a path, the file goes beside the corpus folder."""
    subject = "report" if speaker is None else f"speaker-{quote(speaker, safe='')}"
    path = Path(path or store.root.with_name(f"{store.root.name}-{subject}.html"))
    if path.suffix.lower() not in (".html", ".htm"):
        raise AfdbError(f"{path}: a report's name must end in .html. For a PDF, print that from a browser.")
    outside_corpus(path)
    if speaker is None:
        page = _rendered("cohort.html", store.read(lambda snapshot: cohort_report(snapshot, audio)))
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
