"""The patients' scores at each visit, and the tables made from them."""

import warnings
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from afdb.analyses.factors import levels_of, mirrors
from afdb.analyses.summaries import estimate_table
from afdb.cohort.members import Cohort
from afdb.statistics.covariates import coefficient, design
from afdb.statistics.intervals import Estimate, difference, jackknife_variance, mean, proportion, t_estimate

FEWEST_PAIRS = 3


@dataclass(frozen=True)
class Course:
    """`patients` has a scored member for each patient and visit. The first of `visits` is the baseline.

    No table is corrected yet, since the tests of several outcomes are one family.
    """

    patients: Cohort
    visits: list[str]

    def pairs(self, visit: str) -> tuple[Cohort, Cohort]:
        """The patients who were seen at the baseline and at a visit: at the one, and at the other."""
        before, after = self._at(self.visits[0]), self._at(visit)
        return before.only(_also_in(before, after)), after.only(_also_in(after, before))

    def summary(self) -> pl.DataFrame:
        rows: dict[str, list[tuple[Any, ...]]] = {}
        started = len(self._at(self.visits[0]))
        for visit, mixed in zip(self.visits[1:], self._mixed_model(), strict=True):
            before, after = self.pairs(visit)
            rates = (after.paces["speaking_rate"] - before.paces["speaking_rate"]).drop_nulls().to_numpy()
            measures = {
                "change": (len(after), _paired(after.scores - before.scores)),
                "mixed_model": (
                    self.patients.members["speaker_id"].n_unique(),
                    mixed if len(after) >= FEWEST_PAIRS else Estimate(None),
                ),
                "dropout": (started, proportion(started - len(after), started)),
                "speaking_rate_change": (len(rates), _paired(rates)),
            }
            for measure, (count, estimate) in measures.items():
                rows.setdefault(measure, []).append((measure, visit, self.visits[0], count, *estimate))
        keys = ["measure", "visit", "baseline"]
        return estimate_table(chain(*rows.values()), keys, ["n"], Estimate._fields)

    def by_visit(self) -> pl.DataFrame:
        score, visit = pl.col("score"), pl.col("visit")
        rows = self.patients.members.select(
            "speaker_id", "visit", "days_since_treatment", score=self.patients.scores
        )
        return rows.with_columns(
            change=score - score.filter(visit == self.visits[0]).first().over("speaker_id"),
            visit_number=visit.replace_strict(self.visits, range(len(self.visits))).cast(pl.Int32) + 1,
            recording_id=self.patients.members["recording_id"],
            speaking_rate=self.patients.paces["speaking_rate"],
        ).sort("speaker_id", "visit_number")

    def dropout(self) -> pl.DataFrame:
        """Who is missing at each later visit, and how their baseline differed from that of those who came."""
        started, rows = self._at(self.visits[0]), []
        for visit in self.visits[1:]:
            came = _also_in(started, self._at(visit))
            left_out = self.patients.exclusions.filter(visit=visit)["speaker_id"].to_list()
            unusable = started.members.filter(~came, pl.col("speaker_id").is_in(left_out)).height
            gap = difference(started.scores[~came], started.scores[came])
            rows.append((visit, len(started), came.sum(), unusable, (~came).sum() - unusable, *gap))
        counts = ["n_baseline", "n_scored", "n_unusable", "n_absent"]
        return estimate_table(rows, ["visit"], counts, ["baseline_difference", "low", "high", "p"])

    def tumour_effects(self, factors: tuple[str, ...]) -> pl.DataFrame:
        """Each level against the rest at a later visit, among patients with the same baseline score."""
        rows, tested = [], []
        for visit in self.visits[1:]:
            before, after = self.pairs(visit)
            baseline = design(pl.DataFrame({"baseline": before.scores}), ["baseline"])
            covariates = np.hstack([baseline, after.covariates])
            for level in (each for each in levels_of(after, factors) if each.testable()):
                scores = np.where(level.inside | level.rest, after.scores, np.nan)
                effect = coefficient(scores, level.inside, covariates)
                rows.append((visit, level.factor, level.name, level.inside.sum(), level.rest.sum(), *effect))
                tested.append(level)
        table = estimate_table(
            rows, ["visit", "factor", "level"], ["n", "n_rest"], ["effect", "low", "high", "p"]
        )
        return table.with_columns(mirrors(tested))

    def _at(self, visit: str) -> Cohort:
        return self.patients.only(self.patients.members["visit"] == visit)

    def _mixed_model(self) -> list[Estimate]:
        members = self.patients.members
        later = np.column_stack([(members["visit"] == visit).to_numpy() for visit in self.visits[1:]])
        if any(self.patients.confounder(visit, later.sum(axis=1) == 0) for visit in later.T):
            return [Estimate(None)] * later.shape[1]
        speakers = members["speaker_id"].rank("dense").to_numpy().astype(int) - 1
        return visit_effects(self.patients.scores, speakers, later, self.patients.covariates)


def _also_in(these: Cohort, those: Cohort) -> np.ndarray:
    return these.members["speaker_id"].is_in(those.members["speaker_id"].implode()).to_numpy()


def _paired(differences: np.ndarray) -> Estimate:
    return mean(differences) if len(differences) >= FEWEST_PAIRS else Estimate(None)


def visit_effects(
    scores: np.ndarray, speakers: np.ndarray, later_visits: np.ndarray, covariates: np.ndarray
) -> list[Estimate]:
    """Each later visit's difference from the baseline, with a random intercept for each speaker.

    Unlike a paired test, it also uses the patients who missed a visit.
    `speakers` numbers each row's speaker from 0; `later_visits` has a column of indicators a visit.
    Scores spread out after treatment, which the model's own errors do not allow for; a jackknife's do.
    """
    terms = np.column_stack([later_visits, np.ones(len(scores)), covariates]).astype(float)
    ratio = _variance_ratio(scores, speakers, terms)
    if ratio is None:
        return [Estimate(None)] * later_visits.shape[1]
    # Taking this share of each speaker's mean away turns the mixed model into least squares.
    membership = np.equal.outer(np.arange(speakers.max() + 1), speakers)
    counts = membership.sum(axis=1)
    shrinkage = (1 - 1 / np.sqrt(1 + ratio * counts)) / counts
    rows = np.column_stack([scores, terms])
    rows = rows - (shrinkage[:, None] * (membership @ rows))[speakers]

    def solved(kept: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(rows[kept, 1:], rows[kept, 0])[0]

    effects, left_out = (
        solved(np.ones(len(rows), bool)),
        np.array([solved(~rows_of_one) for rows_of_one in membership]),
    )
    return [
        t_estimate(effects[visit], np.sqrt(jackknife_variance([left_out[:, visit]])[0]), seen - 1)
        for visit, seen in enumerate(later_visits.sum(axis=0))
    ]


def _variance_ratio(scores: np.ndarray, speakers: np.ndarray, terms: np.ndarray) -> float | None:
    """The variance between speakers over that within them, by REML; None if the model cannot be fitted."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    if np.linalg.matrix_rank(terms) < terms.shape[1] or not np.ptp(scores):
        return None
    # Speakers who hardly differ put the optimum on the boundary. That warns, but is a sound answer.
    with warnings.catch_warnings(action="ignore"):
        try:
            fitted = MixedLM(scores / scores.std(), terms, speakers).fit(method="powell")
        except np.linalg.LinAlgError:
            return None
        ratio = float(fitted.cov_re[0, 0] / fitted.scale)
    return ratio if np.isfinite(ratio) else None
