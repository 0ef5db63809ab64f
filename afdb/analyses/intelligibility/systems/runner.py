"""Running the chosen systems over the folds."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.best import model as best
from afdb.analyses.intelligibility.best.neural import best_features
from afdb.analyses.intelligibility.clips import Clips, FeatureMatrix
from afdb.analyses.intelligibility.folds import Blocks, Classifier, Fits, Folds, HeldOut, Trial
from afdb.analyses.intelligibility.parameters import (
    JOINT,
    JOINT_BASE,
    NETWORKS,
    Parameters,
    chosen_systems,
    kinds_of,
    parts_of,
    voters,
)
from afdb.analyses.intelligibility.sample import class_shortage
from afdb.analyses.intelligibility.systems import baselines, phones
from afdb.analyses.intelligibility.systems.joint import Joint
from afdb.analyses.intelligibility.systems.prosody import Prosody
from afdb.analyses.intelligibility.systems.voice import voice, voice_features
from afdb.articulation.pretrained import EncoderFiles
from afdb.measures.clips import compare
from afdb.measures.upkeep import problems


class Systems:
    """After `run`, `results` has the systems that ran, and `skipped` the others with the reason.

    `left_out` has, for each system, the recordings that it could not score, with the reason.
    """

    def __init__(
        self,
        clips: Clips,
        folds: Folds,
        parameters: Parameters,
        without_compare: str | None,
        encoder: EncoderFiles | None,
    ) -> None:
        self.clips, self.folds, self.parameters = clips, folds, parameters
        self.without_compare, self.encoder = without_compare, encoder
        self.best_features = best_features(clips, encoder)
        self.selected: dict[str, list[str]] = defaultdict(list)
        self.results: dict[str, HeldOut] = {}
        self.skipped: dict[str, str] = {}
        self.left_out: dict[str, dict[str, str]] = {}
        self.tables: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self.clusters: np.ndarray | None = None
        self.best: HeldOut | None = None
        self.fits: dict[str, Fits] = {}
        self._problems: dict[str, dict[str, str]] = {}

    def run(self) -> None:
        for system in chosen_systems(self.parameters):
            if reason := self._obstacle(system):
                self.skipped[system] = reason
            else:
                self.left_out[system] = self._reasons(system)
                self.results[system] = self._held_out(system)

    def _held_out(self, system: str) -> HeldOut:
        if system in NETWORKS:
            return self._fused(system)
        if system in JOINT:
            self.results[JOINT_BASE] = self._plain(JOINT_BASE)
            result, clusters = self._joint.held_out(hard=system == "joint")
            self.clusters = clusters if self.clusters is None else self.clusters
            return result
        if system == "best":
            self.best = self._plain(system)
            return column_of(self.best, best.SCORE)
        return self._plain(system)

    def _reasons(self, system: str) -> dict[str, str]:
        """The recordings that lack a measure which the system needs, and why."""
        reasons: dict[str, str] = {}
        for part in parts_of(system, self.parameters):
            for kind in kinds_of(part, self.parameters, self.without_compare is None):
                if kind.name not in self._problems:
                    self._problems[kind.name] = problems(self.clips.snapshot, kind, self.clips.rows)
                reasons |= self._problems[kind.name]
        return reasons

    def usable(self, system: str) -> np.ndarray:
        return ~self.clips.rows["recording_id"].is_in(list(self._reasons(system))).to_numpy()

    def _obstacle(self, system: str) -> str | None:
        if system in ("svm", "forest") and self.without_compare:
            return self.without_compare
        usable, why = self.usable(system), ", or ".join(sorted(set(self._reasons(system).values())))
        if not usable.any():
            return f"each recording was left out because {why}"
        shortage = class_shortage(self.clips.rows.filter(usable), self.clips.cohort.groups)
        return shortage and f"too few speakers ({shortage}) remain; a recording was left out if {why}"

    def _fits(self, name: str) -> Fits:
        if name not in self.fits:
            classify, poor = self._classifiers[name](), self.clips.poor

            def guarded(train: np.ndarray, test: np.ndarray) -> np.ndarray:
                # Among few speakers, leaving out two folds can leave one class.
                undecided = name != "best" and (poor[train].all() or not poor[train].any())
                return np.full(len(test), 0.5) if undecided else classify(train, test)

            chosen = chosen_systems(self.parameters)
            nested = any(name in parts_of(each, self.parameters) for each in chosen if each != name)
            self.fits[name] = self.folds.fit(guarded, self.usable(name), nested=nested, name=name)
        return self.fits[name]

    @property
    def _classifiers(self) -> dict[str, Callable[[], Classifier]]:
        clips, seed = self.clips, self.parameters.seed
        return {
            "mlpp": lambda: phones.mlpp(clips),
            "prosody": lambda: self.prosody.classifier(),
            "voice": lambda: voice(clips, seed, self.selected["voice"]),
            "articulation": lambda: phones.articulation(clips),
            "svm": lambda: baselines.svm(clips, self._functionals, seed),
            "forest": lambda: baselines.forest(clips, self._functionals, seed),
            "duration": lambda: baselines.duration(clips),
            JOINT_BASE: lambda: self.prosody.extended(self._joint_candidates(), self.selected[JOINT_BASE]),
            "best": lambda: best.classifier(clips, self.best_features, self.parameters),
        }

    @cached_property
    def prosody(self) -> Prosody:
        return Prosody(self.clips, self.parameters.seed)

    @cached_property
    def _functionals(self) -> np.ndarray:
        return self.clips.vectors("clip_compare", "functionals")

    def _joint_candidates(self) -> FeatureMatrix:
        if self.without_compare:
            return voice_features(self.clips).beside(self.clips.features.starting("voice.", "spectrum.mean_"))
        return FeatureMatrix(compare.feature_names(), self._functionals)

    @cached_property
    def _joint(self) -> Joint:
        base = self._fits(JOINT_BASE)
        return Joint(self.clips, self.folds, base, self.usable(JOINT_BASE), self.parameters.seed)

    def _plain(self, name: str) -> HeldOut:
        return self.folds.held_out(lambda _, training: self._fits(name)[training])

    def _fused(self, system: str) -> HeldOut:
        from afdb.analyses.intelligibility.systems.networks import Fusion

        names = voters(self.parameters)
        fits = {
            own: np.column_stack([self._fits(name)[own] for name in names]) for own in self._fits(names[0])
        }

        def fitted(scores: np.ndarray) -> Fusion:
            known = np.isfinite(scores).all(axis=1)
            return Fusion(system, names, scores[known] > 0.5, self.clips.poor[known])

        networks = {trial: fitted(self.folds.out_of_fold(fits, trial)) for trial in self.folds.trials}

        def predict(trial: Trial, training: Blocks) -> np.ndarray:
            scores = fits[training]
            return np.where(np.isfinite(scores).all(axis=1), networks[trial].scores(scores > 0.5), np.nan)

        # The network on view scored the last set or, after cross-validation, is fitted to all folds.
        shown = networks[self.folds.trials[-1]]
        if self.parameters.split is None:
            shown = fitted(self.folds.held_out(lambda _, training: fits[training]).scores)
        tables = {
            "network_edges": shown.edges(),
            "network_tables": shown.tables(self.clips.cohort.groups),
        }
        for name, rows in tables.items():
            self.tables[name].append(rows.select(pl.lit(system).alias("system"), pl.all()))
        return self.folds.held_out(predict)


def column_of(result: HeldOut, column: int) -> HeldOut:
    return HeldOut(result.scores[:, column], [refit[:, column] for refit in result.refits])
