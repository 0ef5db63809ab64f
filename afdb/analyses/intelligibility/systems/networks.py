"""Fusing the subsystems' hard decisions with Bayesian networks. State 1 of every node is the poor class."""

import warnings
from collections.abc import Sequence
from itertools import combinations, permutations, product
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

with warnings.catch_warnings():
    # pgmpy warns of its own use of its old modules.
    warnings.simplefilter("ignore", FutureWarning)
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator
    from pgmpy.structure_score import BIC

LABEL = "label"

_PRIOR_COUNT = 2
_EM_STEPS = 200

Edges = list[tuple[str, str]]


class Fusion:
    """A network that is fitted to `votes`, (clips, voters) of booleans, and the clips' true classes."""

    def __init__(self, kind: str, voters: Sequence[str], votes: np.ndarray, poor: np.ndarray) -> None:
        data = pd.DataFrame(np.column_stack([poor, votes]).astype(int), columns=[LABEL, *voters])
        if kind == "noisy_majority":
            self.network = _noisy_majority(data)
        else:
            edges = [(LABEL, voter) for voter in voters] if kind == "naive_bayes" else _best_structure(data)
            self.network = _estimated(data, edges)
        self.network.check_model()
        nodes = [*voters, LABEL]
        joint = VariableElimination(self.network).query(nodes, show_progress=False)
        table = joint.values.transpose([joint.variables.index(node) for node in nodes]).reshape(-1, 2)
        # With equal priors, a score above 0.5 is the decision that gives the best unweighted recall.
        likelihoods = table / table.sum(axis=0)
        self._scores = (likelihoods[:, 1] / likelihoods.sum(axis=1)).round(9)

    def scores(self, votes: np.ndarray) -> np.ndarray:
        return self._scores[_pattern_numbers(votes)]

    def edges(self) -> pl.DataFrame:
        return pl.DataFrame(
            sorted(self.network.edges()), {"parent": pl.String, "child": pl.String}, orient="row"
        )

    def tables(self, classes: tuple[str, str]) -> pl.DataFrame:
        """Each node's probability of the poor class, given each state of its parents."""
        rows = []
        for node in sorted(self.network.nodes()):
            table = self.network.get_cpds(node)
            parents = table.variables[1:]
            for states in product((0, 1), repeat=len(parents)):
                given = "; ".join(f"{p} = {classes[1 - s]}" for p, s in zip(parents, states, strict=True))
                rows.append((node, given, classes[0], float(table.values[(1, *states)])))
        return pl.DataFrame(rows, ["node", "given", "state", "probability"], orient="row")


def _pattern_numbers(votes: np.ndarray) -> np.ndarray:
    return votes.astype(int) @ (2 ** np.arange(votes.shape[1])[::-1])


def _states(data: pd.DataFrame) -> dict[str, list[int]]:
    return {node: [0, 1] for node in data.columns}


def _estimated(data: pd.DataFrame, edges: Edges) -> Any:
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(data.columns)
    network.add_edges_from(edges)
    estimator = DiscreteBayesianEstimator(_states(data), "BDeu", equivalent_sample_size=_PRIOR_COUNT)
    network.add_cpds(*estimator.fit(network, data).parameters_)
    return network


def _best_structure(data: pd.DataFrame) -> Edges:
    """The graph with the highest BIC, found exactly: hill climbing would depend on Python's hash seed.

    Among equivalent graphs the first order of the nodes wins, which has the label as a root.
    """
    score, nodes = BIC(data, state_names=_states(data)), list(data.columns)

    def best_parents(node: str, earlier: Sequence[str]) -> tuple[str, ...]:
        known = [each for each in nodes if each in earlier]
        choices = (parents for size in range(len(known) + 1) for parents in combinations(known, size))
        return max(choices, key=lambda parents: round(score.local_score(node, parents), 6))

    graphs = (
        {node: best_parents(node, order[:at]) for at, node in enumerate(order)}
        for order in permutations(nodes)
    )
    best = max(
        graphs, key=lambda graph: round(sum(score.local_score(*family) for family in graph.items()), 6)
    )
    return [(parent, node) for node, parents in best.items() for parent in parents]


def _noisy_majority(data: pd.DataFrame) -> Any:
    """Each vote passes its own noisy channel; the majority of what comes out is the label."""
    voters = list(data.columns[1:])
    patterns = np.array(list(product((0, 1), repeat=len(voters))))
    poor = (1 + np.sign(2 * patterns.sum(axis=1) - len(voters))) / 2
    majority = np.array([1 - poor, poor])
    counts = np.zeros((len(patterns), 2))
    np.add.at(counts, (_pattern_numbers(data[voters].to_numpy()), data[LABEL].to_numpy()), 1)
    heard = [f"{voter} heard" for voter in voters]
    network = DiscreteBayesianNetwork([*zip(voters, heard, strict=True), *((node, LABEL) for node in heard)])
    network.add_cpds(TabularCPD(LABEL, 2, majority, heard, [2] * len(heard)))
    for voter, node, channel in zip(voters, heard, _channels(patterns, majority, counts), strict=True):
        share = (data[voter].sum() + 1) / (len(data) + 2)
        network.add_cpds(
            TabularCPD(voter, 2, [[1 - share], [share]]), TabularCPD(node, 2, channel.T, [voter], [2])
        )
    return network


def _channels(patterns: np.ndarray, majority: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """P(heard | vote) as (voters, vote, heard), by expectation-maximisation.

    pgmpy's own would also refit the majority's table, which must stay as it is.
    """
    voters = np.arange(patterns.shape[1])
    channels = np.tile([[0.8, 0.2], [0.2, 0.8]], (len(voters), 1, 1))
    indicators = np.eye(2)[patterns]
    for _ in range(_EM_STEPS):
        passing = channels[voters, patterns[:, None], patterns[None]].prod(axis=2)
        expected = passing * ((counts / (passing @ majority.T)) @ majority)
        channels = np.einsum("vh,vis,hit->ist", expected, indicators, indicators) + _PRIOR_COUNT / 4
        channels /= channels.sum(axis=2, keepdims=True)
    return channels
