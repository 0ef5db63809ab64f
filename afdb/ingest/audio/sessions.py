"""Cutting a file that holds several tasks into a recording for each, by a tier beside it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl

from afdb.errors import AfdbError, did_you_mean, some
from afdb.ingest.audio.source_files import SourceFiles, shown
from afdb.ingest.report import PLACE, Report
from afdb.recordings.tasks import READING, TASKS


def cut_by_tier(
    rows: pl.DataFrame,
    paths: Sequence[str],
    files: SourceFiles,
    tier: str,
    text_ids: Collection[str],
    report: Report,
) -> tuple[pl.DataFrame, list[str], list[str]]:
    """A row for each labelled interval of the tier, with its path; and the files that stay whole.

    A label is a task or a text's id, in any letter case.
    """
    parts, part_paths, whole = [], [], []
    tiers: set[str] = set()
    for row, path in zip(rows.iter_rows(named=True), paths, strict=True):
        own = [row]
        try:
            segments = files.annotations(files.annotation_files(path), None, None)
            tiers.update(segments["tier"])
            marked = segments.filter(
                pl.col("tier").str.to_lowercase() == tier.strip().lower(),
                pl.col("label").str.strip_chars() != "",
            )
            if marked.height and row["source_start_s"] is None and row["source_end_s"] is None:
                own = list(_parts(row, marked.sort("start_s"), text_ids))
            else:
                whole.append(shown(path))
        except AfdbError as error:
            report.problem(row[PLACE], str(error))
        parts += own
        part_paths += [path] * len(own)
    if len(whole) == rows.height:
        known = f" Their tiers are {some(sorted(tiers))}." if tiers else ""
        raise AfdbError(
            f"--cut {tier}: no TextGrid or ELAN file beside the audio has labels in such a tier.{known}"
        )
    return pl.DataFrame(parts, rows.schema), part_paths, whole


def _parts(session: dict[str, Any], marked: pl.DataFrame, text_ids: Collection[str]) -> Iterator[dict]:
    texts = {text_id.lower(): text_id for text_id in text_ids}
    seen: Counter[str] = Counter()
    for start_s, end_s, label in marked["start_s", "end_s", "label"].rows():
        name = label.strip().lower()
        if end_s <= start_s:
            raise AfdbError(f"{label!r} at {start_s:g} s is a point, and cutting needs an interval")
        if name not in TASKS and name not in texts:
            raise AfdbError(
                f"the label {label!r} at {start_s:g} s is neither a task ({', '.join(TASKS)}) nor a "
                f"text's id.{did_you_mean(name, [*TASKS, *text_ids])} Leave talk unlabelled."
            )
        seen[name] += 1
        suffix = re.sub(r"[^\w-]+", "_", texts.get(name, name)) + (f"_{seen[name]}" if seen[name] > 1 else "")
        yield session | {
            "recording_id": f"{session['recording_id']}_{suffix}",
            "speaker_id": session["speaker_id"] or session["recording_id"],
            "text_id": texts.get(name, session["text_id"] if name == READING else None),
            "task": name if name in TASKS else None,
            "source_start_s": max(start_s, 0) or None,
            "source_end_s": end_s,
        }
