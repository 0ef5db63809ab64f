"""The outcomes that `--score` names, and one result for them all."""

import re
from collections.abc import Callable, Mapping

import polars as pl

from afdb.analyses.interface import Result
from afdb.analyses.parameters import comma_separated
from afdb.cohort.members import TooFewError
from afdb.cohort.outcomes import Outcome
from afdb.cohort.resolver import Resolver
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

SCORE_HELP = "One or more outcomes, such as deviation,hnr_db. `afdb outcomes` lists them."


def named_scores(snapshot: Snapshot, names: str, task: str | None) -> list[Outcome]:
    """The outcomes of a `--score`, each once."""
    resolver = Resolver(snapshot, task)
    # A column of the user's may have a comma in its name.
    named = [names] if resolver.knows(names) else list(filter(None, comma_separated(names)))
    if not named:
        raise AfdbError(f"--score {names}: name an outcome. `afdb outcomes CORPUS` lists them.")
    scores = [resolver.number(name, "--score") for name in named]
    return list({(score.spelling, score.task): score for score in scores}.values())


def for_each_score(scores: list[Outcome], analyse: Callable[[Outcome], Result]) -> Result:
    """The results' tables one below the other, and `legend` with each outcome's label and unit.

    With several outcomes each table begins with `outcome`, and one with too few speakers becomes a note.
    """
    results, lacking = {}, []
    # Computing a missing measure starts the analysis again, so what is fitted comes last.
    for score in sorted(scores, key=lambda score: score.is_fitted):
        try:
            results[score.name] = analyse(score)
        except TooFewError as error:
            if len(scores) == 1:
                raise
            lacking.append(f"{score.name} is left out. {error}")
    if not results:
        raise AfdbError(" ".join(lacking))
    kept = [score for score in scores if score.name in results]
    results = {score.name: results[score.name] for score in kept}
    first = results[kept[0].name]
    legend = pl.DataFrame(
        [(score.name, score.label, score.unit or None, score.description) for score in kept],
        dict.fromkeys(["outcome", "label", "unit", "meaning"], pl.String),
        orient="row",
    )
    if len(scores) == 1:
        return Result(first.tables | {"legend": legend}, first.methods, first.notes)
    tables = {
        table: pl.concat(
            [
                each.tables[table].select(pl.lit(name).alias("outcome"), pl.exclude("outcome"))
                for name, each in results.items()
            ],
            how="diagonal_relaxed",
        )
        for table in first.tables
    }
    sentences = {name: re.split(r"(?<=\.) (?=[A-Z])", each.methods) for name, each in results.items()}
    methods = [*_said_once(sentences), f"The tests of all {len(kept)} outcomes were corrected together."]
    notes = _said_once({name: each.notes for name, each in results.items()})
    return Result(tables | {"legend": legend}, " ".join(methods), lacking + notes)


def _said_once(sentences: Mapping[str, list[str]]) -> list[str]:
    """Each sentence once, with the outcomes that it is about, unless it is about all."""
    about: dict[str, list[str]] = {}
    for name, said in sentences.items():
        for sentence in dict.fromkeys(said):
            about.setdefault(sentence, []).append(name)
    general = [sentence for sentence, names in about.items() if len(names) == len(sentences)]
    return general + [
        f"{', '.join(names)}: {sentence}" for sentence, names in about.items() if sentence not in general
    ]
