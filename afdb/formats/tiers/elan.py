"""Reading ELAN's .eaf files."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from afdb.errors import AfdbError
from afdb.formats.tiers.segments import Segment

Span = tuple[float, float]


def read_elan(path: Path) -> list[Segment]:
    """All annotations. Those without times of their own share their parent's evenly, as ELAN draws them."""
    from pympi import Eaf

    try:
        document = Eaf(str(path.absolute()), suppress_version_warning=True)
        spans = _aligned_spans(document)
        _add_referring_spans(document, spans)
        return [
            Segment(name, *spans[annotation], label or "")
            for name, (aligned, referring, *_) in document.tiers.items()
            for annotation, label in [
                *((key, fields[2]) for key, fields in aligned.items()),
                *((key, fields[1]) for key, fields in referring.items()),
            ]
        ]
    except Exception as error:  # pympi raises plain Exception.
        raise AfdbError(f"{path}: cannot be read as an ELAN file ({error!r})") from error


def _aligned_spans(document: Any) -> dict[str, Span]:
    times = {slot: time / 1000 for slot, time in document.timeslots.items() if time is not None}
    spans = {}
    for aligned, *_ in document.tiers.values():
        following = {start: end for start, end, *_ in aligned.values()}
        for start in [slot for slot in following if slot in times]:
            chain = [start, following[start]]
            while chain[-1] not in times:
                chain.append(following.pop(chain[-1]))
            if len(chain) > 2:
                shares = np.linspace(times[start], times[chain[-1]], len(chain)).tolist()
                times.update(zip(chain, shares, strict=True))
    for aligned, *_ in document.tiers.values():
        spans.update({key: (times[start], times[end]) for key, (start, end, *_) in aligned.items()})
    return spans


def _add_referring_spans(document: Any, spans: dict[str, Span]) -> None:
    # For each parent and tier, the child that follows each child; None comes before the first.
    children: dict[str, dict[str, dict[str | None, str]]] = defaultdict(lambda: defaultdict(dict))
    for name, (_, referring, *_) in document.tiers.items():
        for key, (parent, _, previous, *_) in referring.items():
            children[parent][name][previous] = key
    parents = list(spans)
    while parents:
        parent = parents.pop()
        for following in children.pop(parent, {}).values():
            chain = [following.pop(None)]
            while chain[-1] in following:
                chain.append(following.pop(chain[-1]))
            edges = np.linspace(*spans[parent], len(chain) + 1).tolist()
            spans.update({key: (edges[place], edges[place + 1]) for place, key in enumerate(chain)})
            parents += chain
