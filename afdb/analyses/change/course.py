"""The patients' scores at each visit, and the tables made from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from afdb.analyses.change.mixed import visit_effects
from afdb.analyses.summaries import estimate_table, with_holm
from afdb.cohort.factors import holm_over_levels, levels_of
from afdb.statistics.covariates import coefficient, design
from afdb.statistics.intervals import Estimate, difference, mean, proportion

FEWEST_PAIRS = 3


@dataclass(frozen=True)
class Course:
    """`rows` has a row for each patient and visit, with `#score`. The first of `visits` is the baseline."""

    rows: pl.DataFrame
    visits: list[str]
    adjust: tuple[str, ...]
    exclusions: pl.DataFrame

    def pairs(self, visit: str) -> pl.DataFrame:
        """The patients seen at the baseline and at a visit, with `#baseline` and `#baseline_rate`."""
        before = self._at(self.visits[0]).select(
            "speaker_id", pl.col("#score").alias("#baseline"), pl.col("speaking_rate").alias("#baseline_rate")
        )
        return self._at(visit).join(before, "speaker_id", maintain_order="left")

    def summary(self) -> pl.DataFrame:
        """Each measure's later visits are one family of tests."""
        rows: dict[str, list[tuple[Any, ...]]] = {}
        for visit, mixed in zip(self.visits[1:], self._mixed_model(), strict=True):
            pairs, started = self.pairs(visit), self._at(self.visits[0]).height
            rates = (pairs["speaking_rate"] - pairs["#baseline_rate"]).drop_nulls()
            measures = {
                "change": (pairs.height, _paired(pairs["#score"] - pairs["#baseline"])),
                "mixed_model": (
                    self.rows["speaker_id"].n_unique(),
                    mixed if pairs.height >= FEWEST_PAIRS else Estimate(None),
                ),
                "dropout": (started, proportion(started - pairs.height, started)),
                "speaking_rate_change": (len(rates), _paired(rates)),
            }
            for measure, (count, estimate) in measures.items():
                rows.setdefault(measure, []).append((measure, visit, self.visits[0], count, *estimate))
        keys = ["measure", "visit", "baseline"]
        return pl.concat(
            with_holm(estimate_table(each, keys, ["n"], Estimate._fields)) for each in rows.values()
        )

    def by_visit(self) -> pl.DataFrame:
        order = pl.col("visit").replace_strict(self.visits, range(len(self.visits)))
        baseline = pl.col("#score").filter(pl.col("visit") == self.visits[0]).first().over("speaker_id")
        return self.rows.sort("speaker_id", order).select(
            "speaker_id",
            "visit",
            "days_since_treatment",
            score="#score",
            change=pl.col("#score") - baseline,
            visit_number=order.cast(pl.Int32) + 1,
            recording_id="recording_id",
            speaking_rate="speaking_rate",
        )

    def dropout(self) -> pl.DataFrame:
        """Who is missing at each later visit, and how their baseline differed from that of those who came."""
        started, rows = self._at(self.visits[0]), []
        for visit in self.visits[1:]:
            came = started["speaker_id"].is_in(self._at(visit)["speaker_id"].to_list())
            left_out = self.exclusions.filter(pl.col("visit") == visit)["speaker_id"].to_list()
            unusable = started.filter(~came, pl.col("speaker_id").is_in(left_out)).height
            gap = difference(started["#score"].filter(~came), started["#score"].filter(came))
            rows.append((visit, started.height, came.sum(), unusable, int((~came).sum()) - unusable, *gap))
        counts = ["n_baseline", "n_scored", "n_unusable", "n_absent"]
        return with_holm(estimate_table(rows, ["visit"], counts, ["baseline_difference", "low", "high", "p"]))

    def tumour_effects(self, factors: tuple[str, ...]) -> pl.DataFrame:
        """Each level against the rest at a later visit, among patients with the same baseline score."""
        rows, tested = [], []
        for visit in self.visits[1:]:
            pairs = self.pairs(visit)
            covariates = design(pairs, ["#baseline", *self.adjust])
            for level in (each for each in levels_of(pairs, factors) if each.testable()):
                scores = np.where(level.inside | level.rest, pairs["#score"].to_numpy(), np.nan)
                effect = coefficient(scores, level.inside, covariates)
                rows.append((visit, level.factor, level.name, level.inside.sum(), level.rest.sum(), *effect))
                tested.append(level)
        table = estimate_table(
            rows, ["visit", "factor", "level"], ["n", "n_rest"], ["effect", "low", "high", "p"]
        )
        return table.with_columns(p_adjusted=holm_over_levels(table["p"], tested))

    def _at(self, visit: str) -> pl.DataFrame:
        return self.rows.filter(pl.col("visit") == visit)

    def _mixed_model(self) -> list[Estimate]:
        later = np.column_stack([(self.rows["visit"] == visit).to_numpy() for visit in self.visits[1:]])
        speakers = self.rows["speaker_id"].rank("dense").to_numpy().astype(int) - 1
        return visit_effects(self.rows["#score"].to_numpy(), speakers, later, design(self.rows, self.adjust))


def _paired(differences: pl.Series) -> Estimate:
    return mean(differences.to_numpy()) if len(differences) >= FEWEST_PAIRS else Estimate(None)
