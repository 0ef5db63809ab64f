"""The speakers that an analysis selected."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from afdb.cohort.degraded import recorded_worse
from afdb.cohort.visits import visit_order
from afdb.errors import AfdbError, some
from afdb.recordings.tasks import READING
from afdb.statistics.covariates import design, follow_groups

ROLES = ("patient", "control")
# The group of speakers without a role, where an analysis scores them.
UNLABELLED = "no role"
EXCLUSION_COLUMNS = ("speaker_id", "recording_id", "group", "reason", "visit")


class TooFewError(AfdbError):
    """The data are too few for the question."""


@dataclass(frozen=True)
class Cohort:
    """`members` are rows of the view `cohort`, ordered by speaker. Each series has a value a member.

    The first of `groups` stands for the patients, and the second for the controls. `paces` has the columns
    `speaking_rate` and `words_per_minute`. `adjust`, `scale` and `score` hold what those options named.
    `degraded_alike` has the recordings whose noise, clipping or narrow band the analysis makes up for.
    """

    members: pl.DataFrame
    group: pl.Series
    groups: tuple[str, str]
    paces: pl.DataFrame
    adjust: Mapping[str, pl.Series]
    scale: pl.Series | None
    score: pl.Series | None
    exclusions: pl.DataFrame
    text_id: str
    visit: str | None
    task: str | None
    adjust_controls: bool = True
    degraded_alike: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.members.height

    @property
    def recording_ids(self) -> list[str]:
        return self.members["recording_id"].to_list()

    @property
    def is_patient(self) -> np.ndarray:
        """Whether each member is of the first group."""
        return self.group.eq_missing(self.groups[0]).to_numpy()

    @property
    def is_control(self) -> np.ndarray:
        return self.group.eq_missing(self.groups[1]).to_numpy()

    @property
    def covariates(self) -> np.ndarray:
        """(members, terms) for `--adjust`; it has no columns without that option.

        Without `adjust_controls` it has none while controls are members: the covariates are then for
        comparisons among the patients, and stay out of whatever is fitted to the controls.
        """
        return design(self.members.with_columns(**self.adjust), self._covariate_names)

    @property
    def _covariate_names(self) -> list[str]:
        return list(self.adjust) if self.adjust_controls or not self.is_control.any() else []

    def confounder(self, first: np.ndarray, second: np.ndarray) -> str | None:
        """The covariates of `--adjust`, if any, that follow the division between two sets of members."""
        names, both = self._covariate_names, first | second
        rows = self.members.with_columns(**self.adjust).filter(both)
        for chosen in [*([name] for name in names), names]:
            if follow_groups(design(rows, chosen), first[both]):
                return ",".join(chosen)
        return None

    @property
    def scores(self) -> np.ndarray:
        assert self.score is not None
        return self.score.to_numpy()

    def scored(self, scores: ArrayLike) -> Self:
        return replace(self, score=pl.Series("score", np.asarray(scores, dtype=float)))

    def only(self, which: ArrayLike) -> Self:
        """A part of the members, such as the patients at one visit. The others are not listed as left out."""
        kept = pl.Series(np.asarray(which, dtype=bool))
        return replace(
            self,
            members=self.members.filter(kept),
            group=self.group.filter(kept),
            paces=self.paces.filter(kept),
            adjust={name: values.filter(kept) for name, values in self.adjust.items()},
            scale=None if self.scale is None else self.scale.filter(kept),
            score=None if self.score is None else self.score.filter(kept),
        )

    def without(self, which: ArrayLike, reason: str | pl.Series) -> Self:
        """The cohort after an analysis found that it cannot use some members. Follow with `checked`."""
        gone = np.asarray(which, dtype=bool)
        listed = self.members.with_columns(group=self.group, reason=pl.lit(reason, pl.String))
        exclusions = pl.concat([self.exclusions, listed.filter(gone).select(EXCLUSION_COLUMNS)])
        return replace(self.only(~gone), exclusions=exclusions)

    def checked(self, minimum: tuple[int, int]) -> Self:
        """The cohort itself, or an error if its groups have fewer speakers, or a covariate follows them."""
        self._refuse_shared_audio()
        for group, needed in zip(self.groups, minimum, strict=True):
            if (count := self._speakers_in(group)) < needed:
                found = f"{count} in group {group}" if count else f"no {group}s"
                hint = (
                    " A speaker's role comes from the speakers sheet, and --where applies to controls too: "
                    """to filter only the patients, write --where "role = 'control' OR ...\"."""
                )
                raise TooFewError(
                    f"Too few speakers: {found}, and the analysis needs at least {needed}."
                    + "".join(f" {note}" for note in (*self._left_out(), *self.remarks))
                    + (hint if group == "control" and not count else "")
                )
        if names := self.confounder(self.is_patient, self.is_control):
            raise AfdbError(
                f"--adjust {names} follows the groups {' and '.join(self.groups)}, so its effect cannot be "
                "told from theirs. Leave it out, or choose speakers who are alike in it with --where."
            )
        return self

    @property
    def notes(self) -> list[str]:
        notes = [f"{note} The table `exclusions` lists them." for note in self._left_out()]
        if self.scale is not None and (unrated := self.scale.null_count()):
            notes.append(f"{unrated} of {len(self.scale)} have no rating of {self.scale.name} to correlate.")
        return [*notes, *self._unlike_recordings(), *self.remarks]

    @property
    def description(self) -> str:
        """Sentences for a methods paragraph."""
        sizes = [f"{count} in group {group}" for group in self.groups if (count := self._speakers_in(group))]
        if count := self._speakers_in(UNLABELLED):
            sizes.append(f"{count} without a role")
        return " ".join(
            [
                f"The speakers were {' and '.join(sizes)}"
                + (f", reading text {self.text_id}" if self.text_id else "")
                + (f", in the task {self.task}" if self.task not in (None, "reading") else "")
                + (f", at visit {self.visit}." if self.visit else "."),
                *self._left_out(),
                *([f"Results were adjusted for {', '.join(self.adjust)}."] if self.adjust else []),
            ]
        )

    def identities(self) -> pl.DataFrame:
        """The columns with which a table of the members begins. `role` holds the member's group."""
        return self.members.select(
            "speaker_id",
            "recording_id",
            self.group.replace(UNLABELLED, None).alias("role"),
            "visit",
            self.paces["speaking_rate"],
        )

    def occasions(self) -> list[tuple[str | None, np.ndarray]]:
        """Each visit of the first group in time order, with the members who are compared at it.

        A healthy control serves every visit, whichever group `--by` put them in.
        """
        followed = self.is_patient & self.members["role"].ne_missing("control").to_numpy()
        everywhere = (self.is_patient | self.is_control) & ~followed
        seen = self.members.filter(followed)
        if seen["visit"].n_unique() < 2:
            return [(self.visit, followed | everywhere)]
        visits = [*([None] if seen["visit"].has_nulls() else []), *visit_order(seen).visits]
        return [
            (visit, followed & self.members["visit"].eq_missing(visit).to_numpy() | everywhere)
            for visit in visits
        ]

    def _refuse_shared_audio(self) -> None:
        """A copied file would be compared with itself."""
        patients, controls = (self.members.filter(group) for group in (self.is_patient, self.is_control))
        for one, other in patients.join(controls, "frames_hash")["recording_id", "recording_id_right"].rows():
            raise AfdbError(
                f"The recordings {one} (group {self.groups[0]}) and {other} (group {self.groups[1]}) hold "
                "the same audio. Remove the wrong one with `afdb remove`, or leave it out with --where."
            )

    def _unlike_recordings(self) -> list[str]:
        """A note on the readings whose recording would pass for an impairment beside the others'."""
        if ids := [name for name in self.recording_ids if name in self.degraded_alike]:
            remedy = "Each was compared with controls degraded alike, which hides part of any impairment."
        elif self.task == READING and (is_worse := recorded_worse(self.members)).any():
            ids = self.members["recording_id"].filter(is_worse).to_list()
            remedy = (
                "That alone makes speech seem impaired: see whether the result holds without them (--where)."
            )
        else:
            return []
        return [
            f"Unlike others, these recordings are noisy, clipped or narrow in band: {some(ids)}. {remedy}"
        ]

    def _speakers_in(self, group: str) -> int:
        return self.members["speaker_id"].filter(self.group.eq_missing(group)).n_unique()

    def _left_out(self) -> list[str]:
        counts = self.exclusions.group_by("group", "reason").len().sort("group", "reason", nulls_last=True)
        parts = [f"{count} of group {group or '(none)'} ({reason})" for group, reason, count in counts.rows()]
        return [f"Left out: {'; '.join(parts)}."] if parts else []
