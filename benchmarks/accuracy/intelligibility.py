"""The intelligibility systems against their accuracy targets, on the public sets `rated` and `saarbruecken`.

python -m benchmarks.accuracy.intelligibility --folder /path/to/keep/corpora
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import polars as pl
import typer

import afdb
from afdb.cli.output import emit
from afdb.corpus import Corpus
from afdb.store.runs import Run
from benchmarks.harness import SHARED_DATA

# Measure, value, target, and whether it is met.
Row = tuple[str, float, str, bool | None]


def corpus_of(name: str, folder: Path) -> Corpus:
    source, corpus = SHARED_DATA / name, afdb.open(folder / name, create=True)
    if not (folder / name).exists():
        corpus.ingest(source / "recordings.csv", speakers=source / "speakers.csv", texts=source / "texts.csv")
    if (source / "ratings.csv").exists() and corpus.sql("FROM ratings").is_empty():
        corpus.import_("ratings", source / "ratings.csv")
    return corpus


def shown(title: str, run: Run) -> dict[str, float]:
    print(f"\n{title}")
    emit(run.summary)
    return dict(run.summary["system", "uar"].rows())


def rated(corpus: Corpus) -> Iterator[Row]:
    run = corpus.run("intelligibility", scale="accuracy", threshold=6)
    recall = shown("rated", run)
    emit(run.table("correlations"))
    fewer = 100 * (1 - (100 - recall["best"]) / (100 - recall["svm"]))
    yield "rated: percent fewer errors than svm", fewer, ">= 25", fewer >= 25
    correlations = dict(run.table("correlations")["level", "r"].rows())
    for level, target in (("recording", 0.78), ("speaker", 0.92)):
        yield f"rated: r by {level}", correlations[level], f">= {target}", correlations[level] >= target


def saarbruecken(corpus: Corpus) -> Iterator[Row]:
    recall = shown("saarbruecken", corpus.run("intelligibility", label="role"))
    margin = recall["best"] - recall["svm"]
    yield "saarbruecken: points of recall above svm", margin, "> 0", margin > 0
    # With 206 clips, another deal of the folds moves each recall by about two points.
    runs = (corpus.run("intelligibility", label="role", systems="best,svm", seed=seed) for seed in range(10))
    recalls = pl.DataFrame([dict(run.summary["system", "uar"].rows()) for run in runs])
    emit(recalls)
    margin = float(np.mean((recalls["best"] - recalls["svm"]).to_numpy()))
    yield "saarbruecken: the same, mean of 10 seeds", margin, "", None


def shuffled(corpus: Corpus, count: int) -> Iterator[Row]:
    """Each speaker gets another's ratings, so labels still cluster in speakers: a leak would show."""
    medians = corpus.sql(
        """SELECT recording_id, speaker_id, median(value) AS value
        FROM ratings JOIN recordings USING (recording_id)
        WHERE scale = 'accuracy' GROUP BY ALL ORDER BY speaker_id, recording_id"""
    )
    speakers, summaries = medians.partition_by("speaker_id"), []
    for seed in range(count):
        random, scale = np.random.default_rng(seed), f"shuffled {seed}"
        values = np.concatenate(
            [random.permutation(speakers[at]["value"]) for at in random.permutation(len(speakers))]
        )
        ratings = medians.select(
            "recording_id", rater=pl.lit("1"), scale=pl.lit(scale), value=pl.Series(values)
        )
        corpus.import_("ratings", ratings)
        summaries.append(corpus.run("intelligibility", scale=scale, threshold=6, seed=seed).summary)
    means = pl.concat(summaries).group_by("system", maintain_order=True).agg(pl.col("uar").mean())
    for system, recall in means.rows():
        yield f"rated, shuffled {count} times: {system}", recall, "45 to 55", abs(recall - 50) <= 5


def main(
    folder: Annotated[Path | None, typer.Option(help="Keep the corpora and their measures here.")] = None,
    shuffles: Annotated[int, typer.Option(min=0, help="Runs with shuffled labels.")] = 3,
) -> None:
    with TemporaryDirectory() as temporary:
        learners, patients = (
            corpus_of(name, folder or Path(temporary)) for name in ("rated", "saarbruecken")
        )
        rows = [
            *rated(learners),
            *saarbruecken(patients),
            *(shuffled(learners, shuffles) if shuffles else ()),
        ]
    print()
    emit(pl.DataFrame(rows, ["measure", "value", "target", "met"], orient="row"))


if __name__ == "__main__":
    typer.run(main)
