"""`separability` and `deviation` on the public sets `stella` and `saarbruecken`.

python -m benchmarks.accuracy.cohort --folder corpora --draws 100
"""

import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import soundfile
import typer
from scipy.signal import lfilter

import afdb
from afdb.acoustics.spectrum import RATE, resample
from afdb.analyses.deviation import analysis as deviation
from afdb.analyses.separability import analysis as separability
from afdb.analyses.separability.inputs import classifier_input
from afdb.analyses.separability.protocol import estimates, held_out_trials
from afdb.cli.output import emit
from afdb.cohort.selection import select_cohort
from afdb.corpus import Corpus
from afdb.formats.audio import read_audio
from afdb.statistics.intervals import Estimate, mean, proportion
from benchmarks.accuracy.conditions import CONDITIONS
from benchmarks.harness import SHARED_DATA

# A name, the set and the filter.
STUDIES = [
    ("stella", "stella", None),
    ("tumour study", "saarbruecken", "study = 'tumour'"),
    ("all 206", "saarbruecken", None),
]
INPUTS = {
    "separability": ("articulation", "trajectories", "neural", "mfcc", "voice"),
    "deviation": ("articulation", "trajectories", "neural", "precision", "mfcc", "voice"),
}
NOISE_DB = -30
PARTS = ("aucs", "references", "null", "noise", "conditions")

# What was measured, on what, and the estimate.
Row = tuple[str, str, Estimate]


def sheet(name: str, table: str) -> pl.DataFrame:
    return pl.read_csv(SHARED_DATA / name / f"{table}.csv", infer_schema=False)


def ingested(folder: Path, name: str) -> Corpus:
    """The set, aligned. A corpus that is already in the folder is reused."""
    corpus, source = afdb.open(folder / name, create=True), SHARED_DATA / name
    corpus.ingest(source / "recordings.csv", speakers=source / "speakers.csv", texts=source / "texts.csv")
    corpus.align()
    return corpus


def copied(corpus: Corpus, suffix: str) -> Corpus:
    path = corpus.path.with_name(f"{corpus.path.name}-{suffix}")
    shutil.rmtree(path, ignore_errors=True)
    return afdb.open(shutil.copytree(corpus.path, path))


def reported(summary: pl.DataFrame, measure: str) -> Estimate:
    return Estimate(*summary.filter(measure=measure).select(Estimate._fields).row(0))


def aucs(corpora: dict[str, Corpus]) -> Iterator[Row]:
    for study, name, where in STUDIES:
        for analysis, inputs in INPUTS.items():
            for input in inputs:
                summary = corpora[name].run(analysis, where=where, input=input).summary
                yield f"{analysis} --input {input}: AUC", study, reported(summary, "auc")
                if input == "articulation":
                    for measure in summary["measure"]:
                        if measure.startswith(("confound", "heterogeneity", "separability")):
                            yield f"{analysis}: {measure}", study, reported(summary, measure)


def references(corpora: dict[str, Corpus], starts: int) -> Iterator[Row]:
    """The axis is rebuilt from recordings drawn at random, patients' among them."""
    for study, name, where in STUDIES[:2]:
        corpus = copied(corpora[name], "restarted")
        ids = corpus.sql("SELECT recording_id FROM recordings ORDER BY 1").to_series()
        found: dict[str, list[float | None]] = {"articulation": []}
        for start in np.random.default_rng(0).choice(ids, starts, replace=False):
            corpus.align(start=str(start))
            for input, values in found.items():
                run = corpus.run("deviation", where=where, input=input, permutations=19)
                values.append(reported(run.summary, "auc").value)
        for input, values in found.items():
            measure = f"deviation --input {input}: range of the AUC over {starts} references"
            yield measure, study, Estimate(float(np.ptp(values)), min(values), max(values))


def null_check(corpora: dict[str, Corpus], draws: int) -> Iterator[Row]:
    """Speakers who are not ill get random roles, and only then are aligned."""
    random = np.random.default_rng(0)
    for name, healthy, sizes in (
        ("stella", pl.lit(True), (51, 18)),
        ("saarbruecken", pl.col("role") == "control", (20, 12)),
    ):
        corpus, speakers = copied(corpora[name], "null"), sheet(name, "speakers").filter(healthy)
        roles = ["a"] * sizes[0] + ["b"] * sizes[1] + [None] * (speakers.height - sum(sizes))
        columns = {f"draw_{draw}": pl.Series(roles)[random.permutation(len(roles))] for draw in range(draws)}
        corpus.import_("speakers", speakers.select("speaker_id", **columns))
        corpus.align(rebuild=True)
        found: dict[str, list[Estimate]] = {}
        for seed, column in enumerate(columns):
            for measure, estimate in null_draw(corpus, column, seed).items():
                found.setdefault(measure, []).append(estimate)
        study = f"{name}, {sizes[0]} + {sizes[1]}, {draws} draws"
        for measure, each in found.items():
            yield f"null {measure}: mean", study, mean([estimate.value for estimate in each])._replace(p=None)
            if each[0].p is not None:
                rejected = sum(estimate.p <= 0.05 for estimate in each)
                yield f"null {measure}: share with p <= 0.05", study, proportion(rejected, draws)


def null_draw(corpus: Corpus, column: str, seed: int) -> dict[str, Estimate]:
    """The analyses without storing their runs, and `separability` without its confound check."""
    snapshot, options = corpus.store.snapshot(), {"by": column, "permutations": 39, "seed": seed}
    parameters = separability.Parameters(**options, draws=2)
    kernel = classifier_input(snapshot, select_cohort(snapshot, parameters.selection), parameters).kernel
    tables = deviation.run(snapshot, deviation.Parameters(**options)).tables
    cases = tables["speakers"].filter(in_norm=False)
    flags = (
        tables["words"].join(cases, "recording_id", "semi").group_by("recording_id").agg(pl.any("flagged"))
    )
    return {
        "separability AUC": estimates(
            kernel, held_out_trials(kernel, parameters.settings), parameters.settings
        )[0],
        "deviation AUC": reported(tables["summary"], "auc"),
        "heterogeneity": reported(tables["summary"], "heterogeneity"),
        "share of speakers beyond the limit": Estimate((cases["p"] < 0.05).mean()),
        "share of speakers with a flagged word": Estimate(flags["flagged"].mean()),
    }


def room_noise(folder: Path) -> Iterator[Row]:
    """Healthy speakers with random roles, as recorded and with a room's rumble under the "patients" alone."""
    random = np.random.default_rng(0)
    for name in ("stella", "saarbruecken"):
        speakers = sheet(name, "speakers").filter(role="control").head(46)
        speakers = speakers.with_columns(
            role=random.permutation(["patient", "control"] * (speakers.height // 2))
        )
        recordings = sheet(name, "recordings").join(speakers.select("speaker_id", "role"), "speaker_id")
        for noisy in (False, True):
            source = folder / f"{name}-{'noisy' if noisy else 'quiet'}"
            shutil.rmtree(source, ignore_errors=True)
            (source / "audio").mkdir(parents=True)
            for file, role in recordings.select("file", "role").rows():
                samples, rate = soundfile.read(SHARED_DATA / name / file)
                noise = lfilter([1], [1, -0.9], random.normal(size=len(samples)))
                gain = 10 ** (NOISE_DB / 20) * samples.std() / noise.std() * (noisy and role == "patient")
                soundfile.write(source / file, (samples + gain * noise) / 2, rate)
            recordings.drop("role").write_csv(source / "recordings.csv")
            speakers.write_csv(source / "speakers.csv")
            corpus = afdb.open(source / "corpus", create=True)
            corpus.ingest(source / "recordings.csv", speakers=source / "speakers.csv")
            corpus.align()
            summary = corpus.run("separability").summary
            study = f"{name}'s controls, " + (f"noise at {NOISE_DB} dB" if noisy else "as recorded")
            for measure in ("auc", "confound_pauses"):
                yield f"separability: {measure}", study, reported(summary, measure)


def conditions(folder: Path) -> Iterator[Row]:
    """Each third of `stella`'s controls is scored against the others, as recorded and in each condition."""
    source, random = folder / "conditions", np.random.default_rng(0)
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir(parents=True)
    readers = (
        sheet("stella", "recordings").join(sheet("stella", "speakers"), "speaker_id").filter(role="control")
    )
    rows = []
    for number, (file, text_id) in enumerate(readers["file", "text_id"].rows()):
        samples = resample(*read_audio(SHARED_DATA / "stella" / file))
        for name, condition in {"as recorded": lambda samples, _: samples, **CONDITIONS}.items():
            changed, speaker = condition(samples, random), f"s{len(rows)}"
            soundfile.write(source / f"{speaker}.wav", changed / abs(changed).max(), RATE)
            own = {"reader": number, "condition": name, "speaker_id": speaker}
            rows.append(own | {"file": f"{speaker}.wav", "text_id": text_id})
    copies = pl.DataFrame(rows)
    copies["file", "speaker_id", "text_id"].write_csv(source / "recordings.csv")
    corpus = afdb.open(source / "corpus", create=True)
    corpus.ingest(source / "recordings.csv", texts=SHARED_DATA / "stella/texts.csv")
    corpus.align()
    scored, is_clean = [], pl.col("condition") == "as recorded"
    for third in range(3):
        role = pl.when(pl.col("reader") % 3 == third).then(pl.lit("a")).when(is_clean).then(pl.lit("b"))
        corpus.import_("speakers", copies.select("speaker_id", role.alias(f"third_{third}")))
        run = corpus.run("deviation", by=f"third_{third}", permutations=19)
        scored.append(run.table("speakers").filter(in_norm=False)["speaker_id", "score"])
    rises = copies.join(pl.concat(scored), "speaker_id").with_columns(
        pl.col("score") - pl.col("score").filter(is_clean).first().over("reader")
    )
    for (name,), own in rises.filter(~is_clean).group_by("condition", maintain_order=True):
        yield "deviation: mean rise", f"{own.height} readers, {name}", mean(own["score"])._replace(p=None)


def main(
    folder: Annotated[Path, typer.Option(help="Where the corpora are built.")],
    draws: Annotated[int, typer.Option(help="Random assignments of roles in the null check.")] = 100,
    starts: Annotated[int, typer.Option(help="Recordings to start the reference from.")] = 5,
    only: Annotated[str, typer.Option(help="The parts to run.")] = ",".join(PARTS),
) -> None:
    logging.getLogger("afdb").setLevel(logging.ERROR)
    needs_sets = set(only.split(",")) & set(PARTS[:3])
    corpora = {name: ingested(folder, name) for name in ("stella", "saarbruecken") if needs_sets}
    on_the_sets = aucs(corpora), references(corpora, starts), null_check(corpora, draws)
    parts = *on_the_sets, room_noise(folder), conditions(folder)
    for name, part in zip(PARTS, parts, strict=True):
        if name in only.split(","):
            rows = [(measure, study, *estimate) for measure, study, estimate in part]
            emit(pl.DataFrame(rows, ["measure", "on", *Estimate._fields], orient="row"))


if __name__ == "__main__":
    typer.run(main)
