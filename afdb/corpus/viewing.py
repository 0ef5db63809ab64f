"""The viewer, its verdicts, and the report."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from afdb.corpus.area import Area

if TYPE_CHECKING:
    from afdb.patterns.verdicts import Verdict
    from afdb.views.viewer.server import Viewer


class Viewing(Area):
    def serve(self, *, port: int = 0, seed: int = 0) -> "Viewer":
        """Start the viewer in the background, on loopback. Open its `url`, and `close` it afterwards.

        Port 0 takes a free one. `seed` sets the shuffled order in which matches are judged.
        """
        from afdb.views.viewer.server import Viewer

        return Viewer(self.store, port=port, seed=seed)

    def judge(self, pattern: str, verdicts: Mapping[str, "Verdict | None"]) -> None:
        """Store `accepted` or `rejected` for matches of a pattern, by `match_id`. None withdraws one."""
        from afdb.patterns.verdicts import judge

        judge(self.store, pattern, verdicts)

    def precision(self, pattern: str | None = None) -> pl.DataFrame:
        """The share of judged matches that were accepted, with its 95% interval, overall and by role."""
        from afdb.patterns.verdicts import precision

        return self.store.read(lambda snapshot: precision(snapshot, pattern))

    def report(
        self, path: str | PathLike[str] | None = None, *, speaker: str | None = None, audio: bool = False
    ) -> Path:
        """Write one self-contained HTML file: the cohort's report, or the page of one `speaker`.

        Without a path, it goes beside the corpus folder. It holds speech only with `audio`.
        """
        from afdb.views.report.writing import write_report

        return write_report(self.store, path, speaker=speaker, audio=audio)
