"""Ratings sheets: a row for each rating, or a column for each scale or listener."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from dataclasses import replace as with_fields

import polars as pl

from afdb.errors import AfdbError, some
from afdb.ingest.report import Report
from afdb.ingest.sheets.cells import numbers, without_missing, without_unit
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import (
    RATING_COLUMNS,
    RECORDING_COLUMNS,
    SPEAKER_COLUMNS,
    VISIT_COLUMNS,
    names_an_id,
    recognise,
    snake_case,
    without_remark,
)
from afdb.ingest.sheets.merging import Merge, holds_missing_code, merge, one_row_each, stacked
from afdb.ingest.sheets.options import SheetOptions
from afdb.ingest.sheets.own_columns import own_columns
from afdb.ingest.sheets.references import recording_ids, refuse_unknown, without_forgotten
from afdb.ingest.sheets.screening import screened
from afdb.ingest.tables.trials import refuse_clashes
from afdb.ingest.tables.visits import respelt
from afdb.store import schema
from afdb.store.forgotten import forgotten_columns
from afdb.store.snapshot import Snapshot

_LARGEST = 1e9
_ONLY_RATER = "1"
_UNNAMED_SCALE = "rating"
# Without a recording's id, these find it.
_DESCRIBING = {name: RECORDING_COLUMNS[name] for name in ("speaker_id", "visit", "text_id")}
_NO_SCALES = {**VISIT_COLUMNS, **_DESCRIBING, **{name: SPEAKER_COLUMNS[name] for name in ("role", "sex")}}

_LISTENER = re.compile(
    r"(?<![^\W_])(?:(?:rater|listener|judge|evaluator|expert|observer|assessor|therapist|clinician"
    r"|beoordelaar|luisteraar|logopedist|h(?:oe?|ö)rer|bewerter|beurteiler|logop[aä]e?d(?:e|in)"
    r"|juge|auditeur|[eé]valuateur|orthophoniste)"
    r"(?:[ _.#-]+(?=[^\W_])|(?=\d|(?-i:[A-Z])))([^\W_]+)|((?:[rlj]|sl[tp])[ _]?\d{1,3}))(?![^\W_])",
    re.IGNORECASE,
)
_SCALE_WORD = re.compile(
    r"intell|verst|cl[ae]r|voice|stem|stimm|voix|qual|kwal|sever|nasal|artic|artik|fluen|natur|accept|accur|score|"
    r"rating|vas|grade|rough|breath|asthen|strain|hoars|loud|pitch|rate|speed|tempo|effort|proso|overall|total|"
    r"speech|phon|reson|compreh|precis|into|accent|stress|ease|pleas|complete|mos|pcc",
    re.IGNORECASE,
)
# What a program for listening tests logs beside the answers.
_LOGGED = re.compile(
    r"((trial|block|item|stimulus|presentation|row|list)_?(n|nr|no|num|number|index|order)?|order|index"
    r"|volgorde|reihenfolge|ordre|durchgang|essai|repetition|(n_)?(re)?plays|timestamp|time_elapsed|latency"
    r"|(.*_)?rt|(reaction|response)_?time|reactietijd|reaktionszeit|temps_de_rea?\w+)(_(ms|s|sec))?"
)
_SUMMARY = re.compile(r"(.*_)?(mean|median|average|avg|sd|consensus|gemiddelde?|mittelwert|moyenne)(_.*)?")


@dataclass(frozen=True)
class RatingSheet:
    """`values` gives the scale and rater of each column of ratings; None where the row gives it."""

    form: Form
    values: dict[str, tuple[str | None, str | None]]
    # Says what the headers left open, and how to settle it.
    doubt: str | None = None


def read_ratings(form: Form, options: SheetOptions) -> RatingSheet:
    form = form.matched(RATING_COLUMNS)
    if form.known.keys().isdisjoint({"recording_id", "file"}):
        form = form.matched(_DESCRIBING)
        if "speaker_id" not in form.known:
            form.require("recording_id")
    others = [
        header for header in form.others if not names_an_id(header) and not recognise([header], _NO_SCALES)
    ]
    headers = [*([form.known["value"]] if "value" in form.known else []), *others]
    is_long = {"scale", "value"} <= form.known.keys()
    headers = headers[:1] if is_long else headers
    # A scale's labels, from `poor` to `good`, stand for its numbers.
    form = form.with_cells(
        *(form.codes[each] for each in headers if each in form.codes and not _has_numbers(form, each))
    )
    form = form.with_cells(*(without_unit(form.sheet.cells[each])[0] for each in headers))
    form = screened(form, ratings=headers)
    rater = None if "rater" in form.known else options.rater or _ONLY_RATER
    if is_long:
        return RatingSheet(form, {form.known["value"]: (None, rater)})
    # A listener's column that holds no number is an error, and any other is no scale.
    headers = [
        header
        for header in headers
        if header not in form.left_out
        and (_has_numbers(form, header) or (_LISTENER.fullmatch(header) and "rater" not in form.known))
    ]
    headers = _without_logged(form, headers)
    if not headers:
        raise AfdbError(
            f"{form.sheet.name}: no ratings. "
            "Give columns scale and value, or a column for each scale or listener."
        )
    if "rater" not in form.known and not options.rater and (values := _by_listener(form, headers, options)):
        return RatingSheet(form, values)
    if "scale" in form.known or options.scale:
        if len(headers) > 1:
            raise AfdbError(
                f"{form.sheet.name}: which of {some(map(repr, headers))} holds the ratings? Call it value."
            )
        return RatingSheet(form, {headers[0]: (None if "scale" in form.known else options.scale, rater)})
    values = {header: (snake_case(header), rater) for header in headers}
    return RatingSheet(form, values, None if options.rater else _doubt_about_scales(form, headers))


def has_listeners(headers: Sequence[str]) -> bool:
    return sum(_LISTENER.search(header) is not None for header in headers) > 1


def plan_ratings(
    snapshot: Snapshot,
    sheets: Sequence[RatingSheet],
    recordings: pl.DataFrame,
    report: Report,
    *,
    replace: bool,
    skip_bad: bool,
    skipped: Collection[str] = (),
) -> Merge:
    """`recordings` are the stored ones and those being added. The ratings of `skipped` ones are left out."""
    stored, found = snapshot.table("ratings"), Report()
    frames = [
        rows for sheet in sheets for rows in _rating_rows(snapshot, sheet, recordings, stored.schema, found)
    ]
    rows = stacked(frames, report).filter(~pl.col("recording_id").is_in(list(skipped)).fill_null(False))
    rows = without_forgotten(snapshot, "ratings", rows, found, "recording")
    refuse_unknown(rows, "recording_id", set(recordings["recording_id"]), "unknown recording {}.", found)
    refuse_clashes(snapshot, rows.drop_nulls("value"), found)
    rows, key = report.skip_or_refuse("ratings", rows, found, skip_bad), list(schema.table("ratings").key)
    rated = one_row_each(rows.drop_nulls("value"), key, report)
    changes = merge("ratings", stored, rated, report, replace=replace)
    if not replace or stored.is_empty():
        return changes
    # A code such as -99 that was stored as a rating goes once its sheet says that it is missing.
    coded = pl.concat(
        scale.filter(holds_missing_code(scale["value"])) for scale in stored.partition_by("scale")
    )
    removed = coded[key].join(rows, key, "semi").join(rated, key, "anti")
    if removed.height:
        report.changes.append(f"Ratings that were codes for a missing value are removed: {removed.height}")
    return with_fields(changes, removed=removed)


def _has_numbers(form: Form, header: str) -> bool:
    return numbers(without_missing(form.sheet.cells[header]), form.sheet.separator).count() > 0


def _without_logged(form: Form, headers: list[str]) -> list[str]:
    """Without columns such as `trial` and `RT`, unless the user has named them or they are all there is."""
    logged = [each for each in headers if each not in form.renamed and _LOGGED.fullmatch(snake_case(each))]
    rest = [header for header in headers if header not in logged]
    if "rater" not in form.known and all(re.fullmatch(r"[A-Z]{2,3}|[a-z]{2}", each) for each in rest):
        # Among initials, RT is a listener.
        rest = [header for header in headers if header in rest or len(header) == 2]
    return rest or headers


def _doubt_about_scales(form: Form, headers: list[str]) -> str | None:
    """A note on the columns that are read as scales though nothing shows that they are."""
    named = (*form.renamed, form.known.get("value"))
    unsure = [header for header in headers if header not in named and not _SCALE_WORD.search(header)]
    if not unsure or ("rater" in form.known and len(headers) == 1):
        return None
    note = f"{form.sheet.name}: read as scales, though the headers do not show it: {some(map(repr, unsure))}."
    if "rater" not in form.known:
        note += " If they are listeners, give --scale NAME. If scales, name the listener with --rater CODE."
    return f"{note} If one holds no ratings, drop it, as in --column '{unsure[0]}='."


def _listener_in(header: str) -> re.Match[str] | None:
    """In the header's name, or as all of its remark: `clarity (Rater 1)`."""
    name = without_remark(header)
    if _LISTENER.fullmatch(remark := header.removeprefix(name).strip(" ()[]")):
        name = f"{name} {remark}"
    return _LISTENER.search(name)


def _by_listener(
    form: Form, headers: list[str], options: SheetOptions
) -> dict[str, tuple[str | None, str | None]]:
    """The scale and rater of headers such as `Rater 1` or `clarity_L2`; nothing if the columns are scales."""
    scale = None if "scale" in form.known else options.scale or _UNNAMED_SCALE
    found = {header: part for header in headers if (part := _listener_in(header))}
    if len(found) > 1 or any(part[1] for part in found.values()):
        rests = {header: part.string.replace(part[0], " ").strip(" _-.:,") for header, part in found.items()}
        return {
            header: (snake_case(rests[header]) if rests[header] and scale else scale, part[1] or part[2])
            for header, part in found.items()
        }
    listeners = [header for header in headers if not _SUMMARY.fullmatch(snake_case(header))]
    if len(listeners) > 1 and (options.scale or scale is None):
        return {header: (scale, header) for header in listeners}
    if len(listeners) > 1 and all(
        re.fullmatch(r"[A-Z][^\W\d_]+|\d+", each) and not _SCALE_WORD.search(each) for each in listeners
    ):
        raise AfdbError(
            f"{form.sheet.name}: are {some(map(repr, listeners))} listeners or scales? "
            "If listeners, name the scale with --scale NAME. If scales, name the listener with --rater CODE."
        )
    return {}


def _rating_rows(
    snapshot: Snapshot, sheet: RatingSheet, recordings: pl.DataFrame, stored: pl.Schema, report: Report
) -> list[pl.DataFrame]:
    form, frames = sheet.form, []
    is_named = "speaker_id" not in form.known
    keys = pl.DataFrame(
        [form.places, *(form.ids(name, report) for name in ("scale", "rater") if name in form.known)]
    )
    if {"scale", "value"} <= form.known.keys():
        keys = keys.hstack(
            own_columns(
                form,
                stored,
                schema.table("ratings").types,
                "rating",
                report,
                forgotten_columns(snapshot.manifest),
            )
        )
    ids = recording_ids(form, report) if is_named else _described_ids(snapshot, form, recordings, report)
    for header, (scale, rater) in sheet.values.items():
        values = with_fields(form, known={"value": header}).numbers("value", report, -_LARGEST, _LARGEST)
        given = {name: value for name, value in (("scale", scale), ("rater", rater)) if value}
        frames.append(
            keys.with_columns(ids, values, **{name: pl.lit(value) for name, value in given.items()})
        )
        fate = ", ".join(["value", *(f"{name} {value}" for name, value in given.items())])
        report.accounts[form.sheet.name][form.shown(header)] = fate
    if not {"scale", "value"} <= form.known.keys() and (
        unread := [each for each in form.others if each not in sheet.values]
    ):
        report.notes.append(
            f"{form.sheet.name}: not read, since they hold no ratings: {some(map(repr, unread))}"
        )
        if logged := [header for header in unread if _LOGGED.fullmatch(snake_case(header))]:
            report.notes[-1] += f". If one does, name it, as in --column '{logged[0]}=NAME'."
    if sheet.doubt:
        report.notes.append(sheet.doubt)
    return frames


def _described_ids(snapshot: Snapshot, form: Form, recordings: pl.DataFrame, report: Report) -> pl.Series:
    """The one recording that each row's speaker, visit and text mean; null for an erased speaker."""
    key = [name for name in _DESCRIBING if name in form.known]
    rows = pl.DataFrame(
        [form.places, *(form.ids(name, report, required=name == "speaker_id") for name in key)]
    )
    rows = respelt(rows, recordings) if "visit" in key else rows
    found = recordings.group_by(key).agg(pl.col("recording_id").first(), count=pl.len())
    rows = rows.join(found, key, "left", nulls_equal=True, maintain_order="left")
    report.refuse(
        without_forgotten(snapshot, "ratings", rows, report, "speaker").filter(pl.col("count").ne_missing(1)),
        lambda row: (
            f"{row['count'] or 'no'} recordings have {', '.join(f'{name} {row[name]!r}' for name in key)}. "
            "Add a column recording_id."
        ),
    )
    return rows["recording_id"]
