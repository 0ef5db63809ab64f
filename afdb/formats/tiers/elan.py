"""Reading ELAN's .eaf files."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from afdb.errors import AfdbError, some
from afdb.formats.tiers.segments import Segment

Span = tuple[float, float]


def read_elan(path: Path) -> list[Segment]:
    """All annotations, at their times in the sound file.

    Those without times of their own share their parent's evenly, as ELAN draws them.
    """
    from pympi import Eaf

    try:
        document = Eaf(str(path.absolute()), suppress_version_warning=True)
        spans = _aligned_spans(document, _origin_ms(document, path))
        _add_referring_spans(document, spans)
        return [
            Segment(name, *spans[annotation], label or "")
            for name, (aligned, referring, *_) in document.tiers.items()
            for annotation, label in [
                *((key, fields[2]) for key, fields in aligned.items()),
                *((key, fields[1]) for key, fields in referring.items()),
            ]
            if label or spans[annotation][0] < spans[annotation][1]
        ]
    except AfdbError:
        raise
    except Exception as error:  # pympi raises plain Exception.
        raise AfdbError(f"{path}: cannot be read as an ELAN file ({error!r})") from error


def _origin_ms(document: Any, path: Path) -> int:
    """Where ELAN's time 0 lies in the linked file that has this file's name, or else in the sound file."""
    linked = document.media_descriptors
    named = [each for each in linked if PureWindowsPath(unquote(each.get("MEDIA_URL", ""))).stem == path.stem]
    sounds = [each for each in named or linked if each.get("MIME_TYPE", "").startswith("audio")]
    origins = {int(each.get("TIME_ORIGIN", 0)) for each in sounds or named or linked}
    if len(origins) > 1:
        raise AfdbError(
            f"{path}: its linked files start at different times (TIME_ORIGIN "
            f"{some(sorted(origins))} ms). Give it the name of the one that it goes with."
        )
    return max(origins, default=0)


def _depth(document: Any, tier: str) -> int:
    parent = document.tiers[tier][2].get("PARENT_REF")
    return 1 + _depth(document, parent) if parent in document.tiers else 0


def _aligned_spans(document: Any, origin_ms: int) -> dict[str, Span]:
    times = {slot: (ms + origin_ms) / 1000 for slot, ms in document.timeslots.items() if ms is not None}
    spans = {}
    # A tier divides the times that its parent has settled.
    for tier in sorted(document.tiers, key=lambda tier: _depth(document, tier)):
        aligned = document.tiers[tier][0]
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
