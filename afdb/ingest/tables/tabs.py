"""Which tabs of a workbook hold the speakers, visits, recordings, texts and ratings."""

import re
from collections.abc import Sequence

from afdb.errors import AfdbError
from afdb.formats.sheets.reading import Sheet
from afdb.ingest.clinical.people import role_named_by
from afdb.ingest.sheets.forms import known_headers
from afdb.ingest.sheets.headers import (
    RATING_COLUMNS,
    RECORDING_COLUMNS,
    SPEAKER_COLUMNS,
    TEXT_COLUMNS,
    VISIT_COLUMNS,
    Aliases,
    plain,
)
from afdb.ingest.sheets.options import SheetOptions
from afdb.ingest.tables.ratings import has_listeners
from afdb.ingest.tables.visits import is_redcap

# Visits come before recordings, since a tab of visits may name their files.
LAYOUTS = {
    "speakers": SPEAKER_COLUMNS,
    "visits": VISIT_COLUMNS,
    "recordings": RECORDING_COLUMNS,
    "texts": TEXT_COLUMNS,
    "ratings": RATING_COLUMNS,
}

_TITLES = {
    "speakers": "speaker|participant|subject|pati|[ck]ontrol|spreker|deelnemer|proband|demograph",
    "visits": "visit|bezoek|meetmoment|follow|besuch",
    "recordings": "recording|file|audio|opname|aufnahme|enregistrement",
    "texts": "text|tekst|passage|stimul",
    "ratings": "rating|listener|beoordel|luisteraar|bewertung|perceptu|intelligib",
}


def tabs_of_kind(
    kind: str,
    sheets: Sequence[Sheet],
    options: SheetOptions,
    *,
    or_best: bool = False,
    layout: Aliases | None = None,
) -> list[Sheet]:
    """The main tab of a kind, or those for patients and controls; then the tabs that add to their speakers.

    With `or_best`, the tab whose headers fit best stands in if none is of the kind.
    """
    if or_best and len(sheets) == 1:
        return list(sheets)
    tabs = [sheet for sheet in sheets if kind in _kinds(sheet, options)] or (list(sheets) if or_best else [])
    if len(tabs) < 2:
        return tabs
    known = {tab.name: known_headers(tab.cells.columns, options, layout or LAYOUTS[kind]) for tab in tabs}
    main = [tab for tab in tabs if role_named_by(tab.tab)]
    if {role_named_by(tab.tab) for tab in main} != {"patient", "control"}:
        main = [max(tabs, key=lambda tab: (_is_titled(tab, kind), len(known[tab.name]), tab.cells.height))]
    rest = [tab for tab in tabs if all(tab is not each for each in main)]
    if twins := [tab.tab for tab in rest if tab.cells.columns == main[0].cells.columns]:
        raise AfdbError(f"The tabs {[main[0].tab, *twins]} all fit. Name one, as in '{main[0].name}'.")
    if kind not in ("speakers", "visits"):
        return main

    def ids(tab: Sheet) -> set[str]:
        names = [options.peek(header) for header in tab.cells.columns]
        header = known[tab.name].get("speaker_id")
        return set(tab.cells.to_series(names.index(header)).drop_nulls()) if header else set()

    listed = {name for tab in main for name in ids(tab)}
    return [*main, *(tab for tab in rest if ids(tab) and ids(tab) <= listed)]


def _kinds(sheet: Sheet, options: SheetOptions) -> set[str]:
    """By its headers, and by its name where those leave a choice."""
    headers = sheet.cells.columns
    has = {kind: known_headers(headers, options, layout).keys() for kind, layout in LAYOUTS.items()}
    of_speakers, of_files = "speaker_id" in has["speakers"], "file" in has["recordings"]
    by_listeners = "rater" in has["ratings"] or has_listeners(headers) or _is_titled(sheet, "ratings")
    if "text_id" in has["texts"] and (_is_titled(sheet, "texts") or {"language", "text"} <= has["texts"]):
        return {"texts"}
    if (of_files or "recording_id" in has["ratings"]) and not of_speakers:
        return {"recordings"} if _is_titled(sheet, "recordings") else {"ratings"}
    if not of_speakers:
        return set()
    if by_listeners and not _is_titled(sheet, "recordings"):
        return {"ratings"}
    if of_files:
        return (
            {"recordings", "visits"}
            if "visit" in has["visits"] and _is_titled(sheet, "visits")
            else {"recordings"}
        )
    is_list = is_redcap(headers) or (_is_titled(sheet, "speakers") and not _is_titled(sheet, "visits"))
    return (
        {"visits"}
        if ("visit" in has["visits"] and not is_list) or _is_titled(sheet, "visits")
        else {"speakers"}
    )


def _is_titled(sheet: Sheet, kind: str) -> bool:
    return kind in _TITLES and re.search(_TITLES[kind], plain(sheet.tab or "")) is not None
