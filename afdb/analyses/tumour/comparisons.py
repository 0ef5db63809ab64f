"""One level against the rest, stage within site, and stage with location."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from afdb.analyses.factors import Level, mirrors
from afdb.analyses.summaries import estimate_table
from afdb.cohort.members import Cohort
from afdb.statistics.covariates import adjusted, coefficient
from afdb.statistics.intervals import Estimate, jackknife_variance
from afdb.statistics.ranks import auc, auc_estimate, stratified_auc, widened_p

_AUC = ["auc", "low", "high", "p"]
_FEWEST_WITHIN_SITE = 2


@dataclass(frozen=True)
class Comparisons:
    """`scores` has, for each testable factor and level, the array of `Scores.for_level`.

    No table is corrected yet, since the tests of several outcomes are one family.
    """

    patients: Cohort
    levels: list[Level]
    scores: Mapping[tuple[str, str], np.ndarray]

    def against_the_rest(self, first_half: np.ndarray) -> pl.DataFrame:
        """`p_refitted` also allows for the controls being a sample, whose accidents may favour one side."""
        rows = []
        for level in self.levels:
            sizes = int(level.inside.sum()), int(level.rest.sum())
            estimate, refitted = Estimate(None), None
            if level.testable():
                scores, *refits = self._adjusted(level)
                aucs = [auc(each[level.inside], each[level.rest]) for each in refits]
                shared = jackknife_variance([aucs])[0] if refits else 0
                estimate = auc_estimate(scores[level.inside], scores[level.rest], shared)
                refitted = widened_p(estimate, sizes, shared) if refits else None
            rows.append(
                (level.factor, level.name, *sizes, first_half[level.inside].sum(), *estimate, refitted)
            )
        table = estimate_table(
            rows, ["factor", "level"], ["n", "n_rest", "in_first_half"], [*_AUC, "p_refitted"]
        )
        return table.with_columns(mirrors(self.levels))

    def differences(self) -> pl.DataFrame:
        """Each level's mean score less the rest's, in the score's own unit."""
        rows, tested = [], [level for level in self.levels if level.testable()]
        for level in tested:
            scores = np.where(level.inside | level.rest, self._unadjusted(level), np.nan)
            effect = coefficient(scores, level.inside, self.patients.covariates)
            means = scores[level.inside].mean(), scores[level.rest].mean()
            rows.append((level.factor, level.name, level.inside.sum(), level.rest.sum(), *means, *effect))
        numbers = ["mean", "mean_rest", "difference", "low", "high", "p"]
        table = estimate_table(rows, ["factor", "level"], ["n", "n_rest"], numbers)
        return table.with_columns(mirrors(tested))

    def within_site(self) -> pl.DataFrame:
        """Advanced against early tumours at each site, and over all sites."""
        rows, strata = [], []
        if stage := self._testable("advanced", "true"):
            scores, sites = self._adjusted(stage)[0], self.patients.members["site"]
            for site in sites.drop_nulls().unique().sort():
                here = sites.eq_missing(site).to_numpy()
                pair = scores[stage.inside & here], scores[stage.rest & here]
                fewest = min(map(len, pair))
                estimate = auc_estimate(*pair) if fewest >= _FEWEST_WITHIN_SITE else Estimate(None)
                rows.append((site, *map(len, pair), *estimate))
                strata += [pair] if fewest else []
        if len(strata) > 1:
            sizes = (sum(map(len, side)) for side in zip(*strata, strict=True))
            rows.append(("all sites", *sizes, *stratified_auc(strata)))
        return estimate_table(rows, ["site"], ["n_advanced", "n_early"], _AUC)

    def model(self) -> pl.DataFrame:
        """A linear model with stage and location together. The commonest location is the baseline."""
        stage = self._testable("advanced", "true")
        locations = sorted(
            (each for each in self.levels if each.factor == "location"), key=lambda each: -each.inside.sum()
        )
        rows = []
        if stage and len(locations) > 1:
            known = (stage.inside | stage.rest) & (locations[0].inside | locations[0].rest)
            terms = [stage, *locations[1:]]
            for term in (each for each in terms if each.testable(known)):
                others = [each.inside for each in terms if each is not term]
                covariates = np.column_stack([*others, self.patients.covariates])
                effect = coefficient(np.where(known, self._unadjusted(term), np.nan), term.inside, covariates)
                baseline = "false" if term is stage else locations[0].name
                rows.append((term.factor, term.name, baseline, known.sum(), *effect))
        return estimate_table(rows, ["factor", "level", "against"], ["n"], ["effect", "low", "high", "p"])

    def _unadjusted(self, level: Level) -> np.ndarray:
        return self.scores[level.factor, level.name][0]

    def _adjusted(self, level: Level) -> np.ndarray:
        """The slopes are fitted without the level, so the rank test errs on the side of caution."""
        scores = self.scores[level.factor, level.name]
        if not self.patients.adjust:
            return scores
        # Rounding keeps a tie a tie.
        return np.array([adjusted(each, self.patients.covariates) for each in scores]).round(10)

    def _testable(self, factor: str, name: str) -> Level | None:
        return next(
            (each for each in self.levels if (each.factor, each.name) == (factor, name) and each.testable()),
            None,
        )
