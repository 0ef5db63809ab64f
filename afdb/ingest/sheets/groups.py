"""The upper of two header rows, where it changes what the headers beneath it mean."""

import re
from collections import Counter
from collections.abc import Sequence

from afdb.ingest.clinical.tnm import timing_named_in
from afdb.ingest.sheets.headers import RECORDING_COLUMNS, STAGE_COLUMNS, plain, recognise, without_remark

_STAGE = r"stag|stad|[cp]?tnm|classif|klassif|categor"
_TIME = r"after|post|na\b|nach|apres|recur|re[cz]id"
# `Clinical stage` gives a basis, and `Clinical data` does not.
_BASIS = re.compile(
    rf"(({_STAGE})\w* )?((?P<c>[ck]lini\w+|y?c ?tnm)|(?P<p>(histo|anatomo)?patho\w*|histol\w+|y?p ?tnm))"
    rf"($| ({_STAGE}|{_TIME}|before|pre))"
)
_RESTAGED = re.compile(r"\b(y[cp]? ?tnm|restag)")
_ABOUT_STAGE = re.compile(rf"{_STAGE}|{_TIME}|[ck]lini|patho|histo|tumou?r|surg|rese[ck]|restag|y[cp]? ?tnm")
_BARE = {"t_stage": "T", "n_stage": "N", "m_stage": "M", "tnm": "TNM"}


def under_groups(above: Sequence[str], headers: Sequence[str]) -> list[str]:
    """The headers, with what the row `above` adds: T under `Clinical` is cT. A title adds nothing.

    Only the headers of stages, and those that stand twice, are qualified. An empty one takes the cell above.
    """
    if not any(above[1:]) or next(filter(None, above)).endswith(":"):
        return list(headers)
    columns = [next(iter(recognise([header], STAGE_COLUMNS)), "") for header in headers]
    groups = _groups(above, headers, columns)
    staged = [_staged(*each) for each in zip(groups, headers, columns, strict=True)]
    counts = Counter(staged)
    named = [
        _remarked(header, group) if header and group and counts[header] > 1 else header
        for group, header in zip(groups, staged, strict=True)
    ]
    unshared = [label for label, header in zip(above, headers, strict=True) if not header]
    if named == list(headers) and not recognise(unshared, RECORDING_COLUMNS):
        return named
    return [header or label for header, label in zip(named, above, strict=True)]


def _groups(above: Sequence[str], headers: Sequence[str], columns: Sequence[str]) -> list[str]:
    """Each header's group, which reaches to the next one. A title is no group."""
    first = next(place for place, header in enumerate(headers) if header)
    counts, groups, group, after_pathology = Counter(headers), [], "", False
    for place, (label, header, column) in enumerate(zip(above, headers, columns, strict=True)):
        if label:
            heads_some = counts[header] > 1 or _ABOUT_STAGE.match(plain(label))
            is_group = header not in ("", label) and (column or (place > first and heads_some))
            group, after_pathology = label if is_group else "", False
        elif after_pathology and column.startswith("clinical"):  # Within a group, cT comes before pT.
            group = ""
        after_pathology |= column.startswith("pathological")
        groups.append(group)
    return groups


def _staged(group: str, header: str, column: str) -> str:
    if not (group and column):
        return header
    if column in _BARE and (basis := _BASIS.match(plain(group))):
        header = ("c" if basis["c"] else "p") + _BARE[column] + header.removeprefix(without_remark(header))
    if timing_named_in(group):
        return _remarked(header, group)
    return _remarked(header, "after treatment") if _RESTAGED.search(plain(group)) else header


def _remarked(header: str, remark: str) -> str:
    """The remark goes before any legend, in the same brackets."""
    name = without_remark(header)
    legend = header.removeprefix(name).strip(" ()[]")
    return f"{name} ({remark}; {legend})" if legend else f"{name} ({remark})"
