"""The result tables that compare the systems, among them the copies of the paper's tables and figure."""

from collections import Counter

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.best import model as best
from afdb.analyses.intelligibility.folds import unweighted_recall
from afdb.analyses.intelligibility.parameters import BASELINES, JOINT, JOINT_BASE, NETWORKS, SUBSYSTEMS
from afdb.analyses.intelligibility.scaling import LEAST_READERS
from afdb.analyses.intelligibility.systems.runner import Systems, column_of
from afdb.analyses.intelligibility.uncertainty import correlation_estimate, mcnemar, paired_p, recall_estimate
from afdb.analyses.summaries import estimate_table, with_holm
from afdb.statistics.intervals import mean

_CALIBRATION_BINS, _LEAST_IN_A_BIN = 10, 10


def _frame(rows: list[tuple], text: str, counts: str, numbers: str) -> pl.DataFrame:
    return estimate_table(rows, text.split(), counts.split(), numbers.split())


class Comparison:
    """The summary is of the last set: `test` if there is one."""

    def __init__(self, systems: Systems) -> None:
        self.systems, self.clips, self.results = systems, systems.clips, systems.results
        self.sets = {name: systems.folds.within(blocks) for name, blocks in systems.folds.sets.items()}
        self.last = list(self.sets)[-1]
        self.baseline = next((name for name in ("svm", "duration") if name in self.results), None)
        self._recalls = {
            (system, name): recall_estimate(
                self.clips.poor, result, self.clips.speakers, self._rows(name, system)
            )[:3]
            for system, result in self.results.items()
            for name in self.sets
        }

    def _rows(self, name: str, *systems: str) -> np.ndarray:
        """The clips of a set that all these systems scored."""
        scored = [np.isfinite(self.results[system].scores) for system in systems]
        return np.flatnonzero(np.all([self.sets[name], *scored], axis=0))

    def _scores(self, rows: np.ndarray, *systems: str) -> list[np.ndarray]:
        return [self.clips.poor[rows], *(self.results[system].scores[rows] for system in systems)]

    def summary(self) -> pl.DataFrame:
        rows = []
        for system in (name for name in self.results if name != JOINT_BASE):
            own, p = self._rows(self.last, system), None
            if self.baseline not in (None, system):
                shared = self._rows(self.last, system, self.baseline)
                poor, first, second = self._scores(shared, system, self.baseline)
                p = paired_p(poor, first, second, self.clips.speakers[shared], self.systems.parameters.seed)
            rows.append(
                (system, len(own), len(set(self.clips.speakers[own])), *self._recalls[system, self.last], p)
            )
        table = _frame(rows, "system", "n speakers", "uar low high p")
        return with_holm(table).with_columns(uses_other_recordings=pl.col("system").is_in(JOINT))

    def paper_table(self, systems: tuple[str, ...], against: dict[str, str | None]) -> pl.DataFrame:
        """Unweighted accuracy in each set, with McNemar's test against a system or against chance."""
        rows = []
        for system in (name for name in systems if name in self.results):
            rival = against.get(system)
            for name in self.sets:
                shared = self._rows(name, system, rival or system)
                poor, scores, other = self._scores(shared, system, rival or system)
                test = mcnemar(poor, scores, other if rival else None, self.clips.speakers[shared])
                count = len(self._rows(name, system))
                rows.append((system, name, rival or "chance", count, *self._recalls[system, name], *test))
        table = _frame(rows, "system set against", "n", "uar low high mcnemar_chi2 mcnemar_p")
        spread = (
            self.by_sentence()
            .group_by("system", "set")
            .agg(sentence_mean=pl.col("accuracy").mean(), sentence_sd=pl.col("accuracy").std())
        )
        return table.join(spread, ["system", "set"], "left", maintain_order="left")

    def table_1(self) -> pl.DataFrame:
        return self.paper_table(SUBSYSTEMS + BASELINES, {})

    def table_2(self) -> pl.DataFrame:
        """As in the paper, systems are tested against the forest, and joint ones against their base."""
        rival = "forest" if "forest" in self.results else self.baseline
        against = {
            **dict.fromkeys([*NETWORKS, JOINT_BASE, "best"], rival),
            **dict.fromkeys(JOINT, JOINT_BASE),
        }
        return self.paper_table(("svm", "forest", *NETWORKS, JOINT_BASE, *JOINT, "best"), against)

    def by_sentence(self) -> pl.DataFrame:
        """Accuracy on each sentence that many read. `uar` is null if it was rated in one class only."""
        clips, rows = self.clips, []
        texts, counts = np.unique(clips.texts, return_counts=True)
        for text in texts[(texts >= 0) & (counts >= LEAST_READERS // 2)]:
            first = clips.rows.row(int(np.argmax(clips.texts == text)), named=True)
            for system, name in self._recalls:
                own = self._rows(name, system)
                poor, scores = self._scores(own[clips.texts[own] == text], system)
                if len(poor):
                    recall = 100 * unweighted_recall(poor, scores) if 0 < poor.sum() < len(poor) else None
                    accuracy = 100 * np.mean((scores > 0.5) == poor)
                    rows.append(
                        (system, name, first["text_id"], first["sentence"], len(poor), accuracy, recall)
                    )
        return _frame(rows, "system set text_id", "sentence n", "accuracy uar")

    def decisions(self) -> pl.DataFrame:
        """Every system's held-out score for each clip. Above 0.5 is the first class."""
        scores = {
            system: pl.Series(result.scores, nan_to_null=True) for system, result in self.results.items()
        }
        rows = self.clips.rows.select("speaker_id", "recording_id", "sentence", label="group", **scores)
        clusters = self.systems.clusters
        rows = rows if clusters is None else rows.with_columns(cluster=self._cluster_numbers(clusters))
        return rows.filter(np.any(list(self.sets.values()), axis=0))

    @staticmethod
    def _cluster_numbers(clusters: np.ndarray) -> pl.Series:
        return pl.Series(clusters, nan_to_null=True).rank("dense").cast(pl.Int64)

    def clusters(self, clusters: np.ndarray) -> pl.DataFrame:
        """The numbers of the paper's figure 1."""
        rows = self.clips.rows.select("speaker_id", "poor", "ewe", cluster=self._cluster_numbers(clusters))
        return (
            rows.drop_nulls("cluster")
            .group_by("cluster")
            .agg(
                n=pl.len(),
                speakers=pl.col("speaker_id").n_unique(),
                intelligible_share=1 - pl.col("poor").mean(),
                ewe_mean=pl.col("ewe").mean(),
                ewe_sd=pl.col("ewe").std(),
            )
            .sort("cluster")
        )

    def selections(self) -> pl.DataFrame:
        rows = [
            (system, *each)
            for system, names in self.systems.selected.items()
            for each in Counter(names).items()
        ]
        return _frame(rows, "system feature", "fits", "").sort("system", -pl.col("fits"), "feature")

    def speaking_rate(self) -> pl.DataFrame:
        """Syllables a second in each class, over speakers."""
        rates = self.clips.rows.group_by("group", "speaker_id").agg(pl.col("speaking_rate").mean())
        classes = sorted(rates.sort("speaker_id").partition_by("group", as_dict=True).items())
        rows = [(name, own.height, *mean(own["speaking_rate"].to_numpy())[:3]) for (name,), own in classes]
        return _frame(rows, "group", "speakers", "speaking_rate low high")

    def correlations(self) -> pl.DataFrame:
        """`best`'s predicted rating against the raters'; with --label, its probability."""
        assert self.systems.best is not None
        clips, by_role = self.clips, self.systems.parameters.label
        result = column_of(self.systems.best, best.PROBABILITY if by_role else best.RATING)
        ratings, own = clips.rows["rating"].to_numpy(), self._rows(self.last, "best")
        own = own[np.isfinite(ratings[own])]
        levels = {"recording": clips.rows["recording_id"].rank("dense").to_numpy(), "speaker": clips.speakers}
        rows = []
        for level, groups in levels.items() if len(set(clips.speakers[own])) > 3 else ():
            estimate = correlation_estimate(ratings, result, clips.speakers, own, groups)
            rows.append(
                (
                    "probability" if by_role else "predicted_rating",
                    level,
                    len(set(groups[own])),
                    *estimate[:3],
                )
            )
        return _frame(rows, "measure level", "n", "r low high")

    def calibration(self) -> pl.DataFrame:
        """Clips in equal bins by `best`'s probability, and the share of each that is of the poor class."""
        assert self.systems.best is not None
        own = self._rows(self.last, "best")
        chances = self.systems.best.scores[:, best.PROBABILITY]
        count = int(np.clip(len(own) // _LEAST_IN_A_BIN, 2, _CALIBRATION_BINS))
        bins = np.array_split(own[np.argsort(chances[own].round(6), kind="stable")], count)
        rows = [
            (at, len(each), chances[each].mean(), self.clips.poor[each].mean())
            for at, each in enumerate(bins, 1)
        ]
        return _frame(rows, "", "bin n", "probability observed")
