"""How often `contrast` rejects a true null: healthy speakers get random roles, in groups of several sizes.

python -m benchmarks.accuracy.contrast
"""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import polars as pl
import typer

from afdb.alignment.places.matching import read_places
from afdb.analyses.contrast.scoring import summary_table
from afdb.cli.output import emit
from afdb.cohort.members import ROLES
from afdb.cohort.selection import Candidates
from afdb.corpus import Corpus
from afdb.measures.transitions import MEASURES, measured_places, speaker_values, vote_variances
from afdb.patterns.search import matches
from benchmarks.accuracy.alignment import ingested
from testbed.corpora import frames_corpus
from testbed.readings import made_up_text, toss_up_readings

PATTERN, FEATURES = "vowel-plosive", ["manner_stop", "manner_vowel"]
# Patients and controls.
SIZES = ((10, 3), (30, 4), (10, 6), (30, 10))


def null_summaries(corpus: Corpus, where: str | None, draws: int) -> Iterator[pl.DataFrame]:
    """The analysis's own steps, without its curves. `align` uses no roles, so it runs once."""
    corpus.align()
    snapshot, random = corpus.store.snapshot(), np.random.default_rng(0)
    everyone = Candidates.matching(snapshot, where).aligned().cohort()
    found = matches(snapshot, PATTERN, recording_ids=everyone.recording_ids)
    for patients, controls in SIZES:
        for _ in range(draws):
            chosen = everyone.only(random.permutation(len(everyone)) < patients + controls)
            roles = random.permutation(np.repeat(ROLES, [patients, controls]))
            cohort = replace(chosen, group=pl.Series(roles))
            readers = cohort.members.select("recording_id", "speaker_id", "text_id", voter=cohort.is_control)
            places = read_places(snapshot, PATTERN, readers, found, from_text=False)
            if places.filter("used")["recording_id"].n_unique() == len(cohort):
                measured = measured_places(snapshot, cohort.recording_ids, places, FEATURES)
                values, votes = (
                    each(measured, cohort.is_control) for each in (speaker_values, vote_variances)
                )
                yield summary_table(cohort, values, votes).with_columns(
                    sizes=pl.lit(f"{patients} + {controls}")
                )


def main(
    draws: Annotated[int, typer.Option(help="Random assignments of roles for each size.")] = 400,
) -> None:
    logging.getLogger("afdb").setLevel(logging.ERROR)
    with TemporaryDirectory() as work:
        sets = {
            "stella": (ingested("stella", Path(work)), None),
            "saarbruecken": (ingested("saarbruecken", Path(work)), "role = 'control'"),
            "toss-up": (
                frames_corpus(Path(work, "toss-up"), toss_up_readings(made_up_text(1, 16), 150)),
                None,
            ),
        }
        summaries = pl.concat(
            summary.with_columns(speech=pl.lit(name))
            for name, (corpus, where) in sets.items()
            for summary in null_summaries(corpus, where, draws)
        )
    rejected, measure = (pl.col("p") < 0.05).fill_null(False), pl.col("measure")
    emit(
        summaries.group_by("speech", "sizes", maintain_order=True).agg(
            pl.col("ratio").filter(measure == "attainment").mean(),
            *((100 * rejected.filter(measure == name).mean()).alias(name) for name in MEASURES),
        )
    )


if __name__ == "__main__":
    typer.run(main)
