"""The speakers that an analysis selected, and the tables that every analysis reports about them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from afdb.errors import AfdbError, did_you_mean
from afdb.store.snapshot import Snapshot
from afdb.timebase import seconds_at

ESTIMATE = dict.fromkeys(["low", "high", "p"], pl.Float64)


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
        members = rows.filter(pl.col("#reason").is_null()).drop("#reason")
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
        from afdb.analyses.statistics.covariates import design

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
        return [f"{note} The table `exclusions` lists them." for note in self._left_out()]

    @property
    def description(self) -> str:
        """Sentences for a methods paragraph."""
        counts = self.members.group_by("#group").agg(pl.col("speaker_id").n_unique())
        sizes = [f"{dict(counts.rows()).get(group, 0)} in group {group}" for group in self.groups]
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

    def _left_out(self) -> list[str]:
        counts = self.exclusions.group_by("group", "reason").len().sort("group", "reason", nulls_last=True)
        parts = [f"{count} of group {group or '(none)'} ({reason})" for group, reason, count in counts.rows()]
        return [f"Recordings left out: {'; '.join(parts)}."] if parts else []

    def _occasions(self) -> list[tuple[str | None, np.ndarray]]:
        """Each visit of the patients, with the members who are compared at it."""
        visits = self.members["visit"]
        found = visits.filter(self.is_patient).unique().sort().to_list()
        if len(found) < 2:
            return [(self.visit, self.is_patient | self.is_control)]
        return [
            (each, self.is_patient & visits.eq_missing(each).to_numpy() | self.is_control) for each in found
        ]

    def _speaking_rate(self) -> pl.DataFrame:
        from afdb.analyses.statistics.intervals import difference, finite, mean

        rows = []
        for visit, present in self._occasions():
            for measure in ("speaking_rate", "words_per_minute"):
                values = self.members[measure].to_numpy()
                first, second = (
                    finite(values[present & is_in]) for is_in in (self.is_patient, self.is_control)
                )
                if len(first) + len(second):
                    sizes, means = (len(first), len(second)), (mean(first).value, mean(second).value)
                    rows.append((measure, visit, *sizes, *means, *difference(first, second)))
        schema = {
            **dict.fromkeys(["measure", "visit"], pl.String),
            **dict.fromkeys(["n_patient", "n_control"], pl.Int64),
            **dict.fromkeys(["patient", "control", "difference"], pl.Float64),
        }
        return pl.DataFrame(rows, {**schema, **ESTIMATE}, orient="row")

    def _correlations(self, scores: Mapping[str, ArrayLike]) -> pl.DataFrame:
        from afdb.analyses.statistics.ranks import spearman
        from afdb.analyses.statistics.testing import holm

        ratings = self.members["#rating"].to_numpy()
        rows = []
        for visit, present in self._occasions():
            # Over both groups, a correlation may only repeat that they differ.
            for among, which in ((self.groups[0], present & self.is_patient), ("all", present)):
                for name, values in scores.items():
                    count, estimate = spearman(np.asarray(values, dtype=float)[which], ratings[which])
                    rows.append((name, self.scale, visit, among, count, *estimate))
        text = dict.fromkeys(["measure", "scale", "visit", "among"], pl.String)
        table = pl.DataFrame(rows, {**text, "n": pl.Int64, "rho": pl.Float64, **ESTIMATE}, orient="row")
        return table.with_columns(p_adjusted=pl.Series(holm(table["p"].to_numpy()), nan_to_null=True))


def with_speaking_rate(snapshot: Snapshot, rows: pl.DataFrame, text_id: str | None) -> pl.DataFrame:
    """Add the pace from a reading's first speech to its last, pauses included.

    `speaking_rate` is relative to the text's time axis: 0.8 is a fifth slower. Unread parts do not count.
    """
    ids = rows.filter(pl.col("#reason").is_null())["recording_id"].to_list() if text_id else []
    paces: list[tuple[str, float, float | None]] = []
    if text_id and ids:
        from afdb.alignment.trajectories import aligned_frames, reference_labels

        labels = reference_labels(snapshot, text_id)
        speech, positions = labels["speech"].to_numpy(), labels["position"].fill_null(0).to_numpy()
        for recording_id, frames in zip(ids, aligned_frames(snapshot, text_id, ids), strict=True):
            spoken = np.flatnonzero(speech & (frames >= 0))
            if len(spoken):
                elapsed = int(np.ptp(frames[spoken])) + 1
                words = np.count_nonzero(np.unique(positions[spoken]))
                rate = np.mean(frames[spoken[0] : spoken[-1] + 1] >= 0) * (np.ptp(spoken) + 1) / elapsed
                paces.append((recording_id, rate, 60 * words / seconds_at(elapsed) if words else None))
    schema = {"recording_id": pl.String, "speaking_rate": pl.Float64, "words_per_minute": pl.Float64}
    rows = rows.drop("speaking_rate", "words_per_minute", strict=False)
    return rows.join(pl.DataFrame(paces, schema, orient="row"), "recording_id", "left", maintain_order="left")


def with_ratings(snapshot: Snapshot, rows: pl.DataFrame, scale: str | None) -> pl.DataFrame:
    """Add `#rating`, the raters' median for each recording."""
    if scale is None:
        return rows.with_columns(pl.lit(None, pl.Float64).alias("#rating"))
    medians = snapshot.sql(
        """SELECT recording_id, median(value) AS "#rating" FROM ratings WHERE lower(scale) = lower(?)
        GROUP BY recording_id""",
        [scale],
    )
    if medians.is_empty():
        known = rating_scales(snapshot)
        raise AfdbError(
            f"No ratings are on the scale {scale}.{did_you_mean(scale, known)} "
            f"The scales are: {', '.join(known) or 'none; `afdb import CORPUS ratings` adds them'}"
        )
    return rows.join(medians, "recording_id", "left", maintain_order="left")


def rating_scales(snapshot: Snapshot) -> list[str]:
    return snapshot.sql("SELECT DISTINCT scale FROM ratings ORDER BY scale")["scale"].to_list()


def _exclusions(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop_nulls("#reason").select("speaker_id", "recording_id", group="#group", reason="#reason")
