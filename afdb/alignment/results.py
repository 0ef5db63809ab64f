"""The rows that `align` has made and not yet committed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from afdb.alignment.jobs import FoundWords
from afdb.alignment.warping.assessment import Assessment
from afdb.articulation.features import FEATURES
from afdb.recordings.set_aside import TALK
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.store import Store
from afdb.timebase import seconds_at

_HELD_FRAMES = 400_000


class Aligned(NamedTuple):
    """A recording's path through its reference, and its words if it has audio and its text has any."""

    recording_id: str
    text_id: str
    inputs: str
    path: Assessment
    words: FoundWords | None
    is_wrong_text: bool


class Results(ExitStack):
    """Rows are held in memory up to a limit, and beyond it in a nameless file inside the corpus."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._rows: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._paths: dict[str, np.ndarray] = {}
        self._references: dict[str, np.ndarray] = {}
        self._held = 0
        self._file: IO[bytes] | None = None
        self._spilled: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def add_reference(self, text_id: str, scores: np.ndarray, sources: Sequence[str]) -> None:
        self._rows["reference_axes"].append((text_id, len(scores), len(sources)))
        self._rows["reference_sources"] += [(text_id, source) for source in sources]
        self._references[text_id] = scores
        self._grown(len(scores))

    def add_recording(self, aligned: Aligned) -> None:
        recording_id, text_id, inputs, path, found, is_wrong_text = aligned
        figures = path.coverage, path.quality, path.glitches, path.extra_s, path.beyond_s
        text = found.text if found and path.reason is None and not is_wrong_text else None
        words = (len(text.words), text.fit) if text else (None, None)
        # The rest only matters for a text with so few readers that they are all judged again with a new one.
        evidence = found.evidence[:3] if found and found.evidence.sureness else (None, None, None)
        self._rows["alignment_quality"].append(
            (
                recording_id,
                text_id,
                path.reason is None,
                path.reason,
                *figures,
                *words,
                inputs,
                is_wrong_text,
                *evidence,
            )
        )
        self._rows["intrusions"] += [(recording_id, *span, TALK) for span in seconds_at(path.talk).tolist()]
        self._rows["alignment_stretches"] += [(recording_id, *stretch) for stretch in path.stretches]
        for tier, spans in {"words": text.words, "phones": text.phones}.items() if text else ():
            self._rows["segments"] += [
                (
                    recording_id,
                    tier,
                    span.start_s,
                    span.end_s,
                    span.label,
                    "model",
                    span.position + 1,
                    span.sentence + 1,
                )
                for span in spans
            ]
        self._paths[recording_id] = path.frames
        self._grown(len(path.frames))

    def write(self, commit: Commit) -> None:
        last = self._taken()
        for table in sorted({*last, *self._spilled}):
            commit.append(table, self._batches(table, last.get(table)))

    def _batches(self, table: str, last: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
        for offset, size in self._spilled[table]:
            assert self._file is not None
            self._file.seek(offset)
            yield pl.read_ipc(BytesIO(self._file.read(size)))
        if last is not None:
            yield last

    def _grown(self, frames: int) -> None:
        self._held += frames
        if self._held < _HELD_FRAMES:
            return
        if self._file is None:
            self._file = self.enter_context(TemporaryFile(dir=self._store.staging()))  # noqa: SIM115
        for table, rows in self._taken().items():
            content = rows.write_ipc(None, compression="zstd").getvalue()
            self._spilled[table].append((self._file.tell(), len(content)))
            self._file.write(content)

    def _taken(self) -> dict[str, pl.DataFrame]:
        """The held rows by table. They are held no longer."""
        tables = {
            table: pl.DataFrame(rows, schema.table(table).types, orient="row")
            for table, rows in self._rows.items()
            if rows
        }
        if self._paths:
            frames = np.concatenate(list(self._paths.values()))
            tables["alignments"] = (
                _numbered("recording_id", self._paths).with_columns(frame=frames).filter(frames >= 0)
            )
        if self._references:
            scores = pl.DataFrame(
                np.concatenate(list(self._references.values())), list(FEATURES), orient="row"
            )
            tables["reference_frames"] = _numbered("text_id", self._references).hstack(scores)
        self._rows, self._paths, self._references, self._held = defaultdict(list), {}, {}, 0
        return tables


def _numbered(key: str, arrays: dict[str, np.ndarray]) -> pl.DataFrame:
    """The key and the `reference_frame` of each row of each array."""
    lengths = [len(array) for array in arrays.values()]
    owners = np.repeat(np.arange(len(lengths)), lengths)
    reference_frames = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
    return pl.DataFrame(
        {key: pl.Series(list(arrays)).gather(owners), "reference_frame": reference_frames.astype(np.int32)}
    )
