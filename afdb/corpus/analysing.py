"""Running stored analyses and reading their results."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from afdb.analyses.reruns import Rerun, rerun
from afdb.analyses.runs import Run, find_run, run_analysis, stored_runs
from afdb.corpus.area import Area

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Analysing(Area):
    def run(self, analysis: str, **parameters: Any) -> Run:
        """Run an analysis and store its result. The parameters are its command's options."""
        return run_analysis(self.store, analysis, parameters)

    def runs(self) -> pl.DataFrame:
        """One row a stored run, with whether its inputs have changed since."""
        rows = [
            (
                run.run_id,
                run.analysis,
                run.status,
                run.created,
                json.dumps(run.parameters, ensure_ascii=False),
            )
            for run in self.store.read(stored_runs)
        ]
        text = dict.fromkeys(["analysis", "status", "created", "parameters"], pl.String)
        return pl.DataFrame(rows, schema={"run_id": pl.Int32, **text}, orient="row")

    def results(self, run: int | str) -> Run:
        """A stored run by its number, or an analysis's latest run by its name."""
        return self.store.read(lambda snapshot: find_run(snapshot, run))

    def rerun(self, run: int | str, *, current: bool = False, **changes: Any) -> Rerun:
        """Check that a run reproduces on its own snapshot.

        With `current` (today's corpus) or changed parameters, store a new run and compare the two.
        """
        return rerun(self.store, run, current=current, changes=changes)

    def figures(self, run: int | str) -> dict[str, "Figure"]:
        """A run's figures by name, the main one first."""
        from afdb.views.run_figures import draw_run

        return draw_run(self.results(run))

    def save_figures(self, run: int | str, path: str | Path) -> list[Path]:
        """Save a run's main figure as PNG, SVG or PDF, and its others beside it."""
        from afdb.views.run_figures import save_run

        return save_run(self.results(run), path)
