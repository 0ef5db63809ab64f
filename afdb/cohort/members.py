"""The speakers that an analysis selected, and the tables that every analysis reports about them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from afdb.analyses.summaries import estimate_table, with_holm
from afdb.cohort.candidates import KEPT
from afdb.errors import AfdbError

if TYPE_CHECKING:
    from afdb.statistics.intervals import Estimate

# The group of speakers without a role, where an analysis scores them.
UNLABELLED = "no role"


@dataclass(frozen=True)
class Cohort:
    """`members` has a row a recording, ordered by speaker.

    Its columns are those of the view `cohort`, `speaking_rate`, `words_per_minute`, `#group` and `#rating`.
    (The `#` keeps a name apart from the sheets' columns.) `groups` stand for patients and controls.
    """

    members: pl.DataFrame
    exclusions: pl.DataFrame
    groups: tuple[str, str]
    text_id: str
    visit: str | None
    adjust: tuple[str, ...]
    scale: str | None

    @classmethod
    def of(
        cls,
        rows: pl.DataFrame,
        groups: tuple[str, str],
        text_id: str | None,
        visit: str | None,
        adjust: tuple[str, ...],
        scale: str | None,
    ) -> Self:
        """From candidates, of whom those with a `#reason` are left out."""
        members = rows.filter(KEPT).drop("#reason")
        return cls(members, _exclusions(rows), groups, text_id or "", visit, adjust, scale)

    @property
    def recording_ids(self) -> list[str]:
        return self.members["recording_id"].to_list()

    @property
    def is_patient(self) -> np.ndarray:
        """Whether each member is of the first group."""
        return (self.members["#group"] == self.groups[0]).to_numpy()

    @property
    def is_control(self) -> np.ndarray:
        return (self.members["#group"] == self.groups[1]).to_numpy()

    @property
    def covariates(self) -> np.ndarray:
        """(members, terms) for `--adjust`; it has no columns without that option."""
        from afdb.statistics.covariates import design

        return design(self.members, self.adjust)

    def without(self, which: ArrayLike, reason: str) -> Self:
        """The cohort after an analysis found that it cannot use some members. Follow with `checked`."""
        gone = pl.Series(np.asarray(which, dtype=bool))
        listed = _exclusions(self.members.filter(gone).with_columns(pl.lit(reason).alias("#reason")))
        return replace(
            self, members=self.members.filter(~gone), exclusions=pl.concat([self.exclusions, listed])
        )

    def checked(self, minimum: tuple[int, int]) -> Self:
        for group, needed in zip(self.groups, minimum, strict=True):
            count = self.members.filter(pl.col("#group") == group)["speaker_id"].n_unique()
            if count < needed:
                found = f"{count} in group {group}" if count else f"no {group}s"
                hint = (
                    " A speaker's role comes from the speakers sheet, and --where applies to controls too: "
                    """to filter only the patients, write --where "role = 'control' OR ...\"."""
                )
                raise AfdbError(
                    f"Too few speakers: {found}, and the analysis needs at least {needed}."
                    + "".join(f" {note}" for note in self._left_out())
                    + (hint if group == "control" and not count else "")
                )
        return self

    @property
    def notes(self) -> list[str]:
        notes = [f"{note} The table `exclusions` lists them." for note in self._left_out()]
        if self.scale and (unrated := self.members["#rating"].null_count()):
            notes.append(f"{unrated} of {self.members.height} have no rating of {self.scale} to correlate.")
        return notes

    @property
    def description(self) -> str:
        """Sentences for a methods paragraph."""
        counts = dict(self.members.group_by("#group").agg(pl.col("speaker_id").n_unique()).rows())
        sizes = [f"{counts[group]} in group {group}" for group in self.groups if group in counts]
        sizes += [f"{counts[UNLABELLED]} without a role"] if UNLABELLED in counts else []
        return " ".join(
            [
                f"The speakers were {' and '.join(sizes)}"
                + (f", reading text {self.text_id}" if self.text_id else "")
                + (f", at visit {self.visit}." if self.visit else "."),
                *self._left_out(),
                *([f"Results were adjusted for {', '.join(self.adjust)}."] if self.adjust else []),
            ]
        )

    def tables(self, scores: Mapping[str, ArrayLike]) -> dict[str, pl.DataFrame]:
        """`exclusions`, `speaking_rate` and, with `--scale`, `correlations` of the members' named scores."""
        tables = {"exclusions": self.exclusions, "speaking_rate": self._speaking_rate()}
        if self.scale is not None:
            tables["correlations"] = self._correlations(scores)
        return tables

    def identities(self) -> pl.DataFrame:
        """The columns with which a table of the members begins. `role` holds the member's group."""
        columns = (
            "speaker_id",
            "recording_id",
            pl.col("#group").replace(UNLABELLED, None).alias("role"),
            "visit",
        )
        return self.members.select(*columns, "speaking_rate")

    def occasions(self) -> list[tuple[str | None, np.ndarray]]:
        """Each visit of the patients, with the members who are compared at it."""
        visits, is_patient, is_control = self.members["visit"], self.is_patient, self.is_control
        found = self.members.filter(is_patient).group_by("visit").agg(days=pl.median("days_since_treatment"))
        if found.height < 2:
            return [(self.visit, is_patient | is_control)]
        ordered = found.sort("days", "visit")["visit"]
        return [(visit, is_patient & visits.eq_missing(visit).to_numpy() | is_control) for visit in ordered]

    def speaking_rate_ratio(self, present: np.ndarray | bool = True) -> "Estimate":
        from afdb.statistics.intervals import ratio

        rates = self.members["speaking_rate"].to_numpy()
        return ratio(rates[self.is_patient & present], rates[self.is_control])

    def _left_out(self) -> list[str]:
        counts = self.exclusions.group_by("group", "reason").len().sort("group", "reason", nulls_last=True)
        parts = [f"{count} of group {group or '(none)'} ({reason})" for group, reason, count in counts.rows()]
        return [f"Left out: {'; '.join(parts)}."] if parts else []

    def _speaking_rate(self) -> pl.DataFrame:
        from afdb.statistics.intervals import difference, finite, mean

        rows = []
        for visit, present in self.occasions():
            groups = present & self.is_patient, self.is_control
            for measure in ("speaking_rate", "words_per_minute"):
                first, second = (finite(self.members[measure].to_numpy()[group]) for group in groups)
                if len(first) + len(second):
                    sizes, means = (len(first), len(second)), (mean(first).value, mean(second).value)
                    rows.append((measure, visit, *sizes, *means, *difference(first, second)))
        numbers = ["patient", "control", "difference", "low", "high", "p"]
        return estimate_table(rows, ["measure", "visit"], ["n_patient", "n_control"], numbers)

    def _correlations(self, scores: Mapping[str, ArrayLike]) -> pl.DataFrame:
        from afdb.statistics.ranks import spearman

        ratings = self.members["#rating"].to_numpy()
        rows = []
        for visit, present in self.occasions():
            for name, given in scores.items():
                values = np.asarray(given, dtype=float)
                # Over both groups, a correlation may only repeat that they differ.
                both = {"all": present} if np.isfinite(values[self.is_control]).any() else {}
                for group, which in {self.groups[0]: present & self.is_patient, **both}.items():
                    count, estimate = spearman(values[which], ratings[which])
                    rows.append((name, self.scale, visit, group, count, *estimate))
        keys = ["measure", "scale", "visit", "among"]
        return with_holm(estimate_table(rows, keys, ["n"], ["rho", "low", "high", "p"]))


def _exclusions(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop_nulls("#reason").select(
        "speaker_id", "recording_id", group="#group", reason="#reason", visit="visit"
    )
