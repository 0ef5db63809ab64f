"""Classify recordings as intelligible or not, and compare the systems.

Runs the subsystems, baselines, Bayesian networks and joint classifiers of the intelligibility paper, and
afdb's own `best`, on speakers that they were not trained on. `best` also predicts the rating, and is stored
so that --model can score new recordings.

\b
Examples:
  afdb run study intelligibility --scale intelligibility --threshold 6 --plot systems.pdf
  afdb run study intelligibility --label role --systems best,duration
  afdb run study intelligibility --model 6 --where "visit = 'after'"
"""

from typing import TYPE_CHECKING

from afdb.analyses.intelligibility.parameters import Parameters, check

if TYPE_CHECKING:
    from afdb.analyses.interface import Result
    from afdb.store.snapshot import Snapshot
    from afdb.store.store import Store


def prepare(store: "Store", parameters: Parameters) -> None:
    from afdb.analyses.intelligibility import experiment
    from afdb.analyses.intelligibility.best import scoring

    check(parameters)
    (experiment if parameters.model is None else scoring).prepare(store, parameters)


def run(snapshot: "Snapshot", parameters: Parameters) -> "Result":
    from afdb.analyses.intelligibility import experiment
    from afdb.analyses.intelligibility.best import scoring

    check(parameters)
    return (experiment if parameters.model is None else scoring).run(snapshot, parameters)
