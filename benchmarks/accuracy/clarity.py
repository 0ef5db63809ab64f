"""`clarity` against the ratings of `rated`, and between the groups of `saarbruecken`'s tumour study.

python -m benchmarks.accuracy.clarity --folder /path/to/keep/corpora
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import polars as pl
import typer
from scipy import stats

from afdb.cli.output import emit
from afdb.statistics.ranks import auc_estimate
from benchmarks.accuracy.intelligibility import corpus_of

BY_SPEAKER = """SELECT avg(COLUMNS('^clarity')), avg(rating) AS rating FROM clarity_measures
    JOIN recordings USING (recording_id)
    JOIN (SELECT recording_id, median(value) AS rating FROM ratings WHERE scale = 'accuracy' GROUP BY ALL)
    USING (recording_id) GROUP BY speaker_id"""
TUMOURS = "FROM clarity_measures JOIN cohort USING (recording_id) WHERE study = 'tumour'"


def main(
    folder: Annotated[Path | None, typer.Option(help="Keep the corpora and their measures here.")] = None,
) -> None:
    with TemporaryDirectory() as temporary:
        learners = corpus_of("rated", folder or Path(temporary)).sql(BY_SPEAKER)
        study = corpus_of("saarbruecken", folder or Path(temporary)).sql(TUMOURS)
    rows = []
    for name in ("clarity", "clarity_without_text"):
        fit = stats.pearsonr(learners[name], learners["rating"])
        rows.append((name, "rated: r by speaker", fit.statistic, *fit.confidence_interval()))
        groups = (study.filter(role=role)[name] for role in ("control", "patient"))
        rows.append((name, "saarbruecken's tumours: AUC", *auc_estimate(*groups)[:3]))
    emit(pl.DataFrame(rows, ["outcome", "measure", "value", "low", "high"], orient="row"))


if __name__ == "__main__":
    typer.run(main)
