"""Which recordings take part, and their labels."""

import polars as pl

from afdb.analyses.intelligibility.parameters import Parameters
from afdb.analyses.intelligibility.ratings import named_query, ratings_on
from afdb.cohort.candidates import KEPT, at_one_visit, column_named, filtered, leave_out, listed, preference
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

SETS = ("train", "dev", "test")
LEAST_SPEAKERS = 4

_SPELLINGS = {
    "training": "train",
    "devel": "dev",
    "development": "dev",
    "validation": "dev",
    "testing": "test",
}


def class_names(parameters: Parameters) -> tuple[str, str]:
    """The class that is detected, which the code calls poor, and the other."""
    return ("patient", "control") if parameters.label else ("not intelligible", "intelligible")


def select(snapshot: Snapshot, parameters: Parameters) -> pl.DataFrame:
    """Rows of the view `cohort`, with `#poor`, `#set`, three kinds of rating, and `#reason` if left out."""
    rows = _labelled(snapshot, filtered(snapshot, parameters.where), parameters)
    visits = rows.filter(KEPT, pl.col("role").ne_missing("control"))["visit"].unique().sort()
    if len(visits) > 1 and parameters.visit is None and not parameters.pool_visits:
        raise AfdbError(
            f"The recordings are from several visits: {', '.join(visits.fill_null('(none)'))}. Choose one "
            "with --visit, or use all with --pool-visits: a speaker's recordings stay in one fold."
        )
    rows, visit = at_one_visit(rows, parameters.visit, parameters.pool_visits)
    if not parameters.pool_visits:
        # A control who came several times counts at the patients' visit, or else at their first.
        chosen = pl.col("visit").sort_by(preference(visit), nulls_last=True).first().over("speaker_id")
        rows = leave_out(rows, pl.col("visit").ne_missing(chosen), "another visit stands for this speaker")
    for name in covariates(rows, parameters):
        if name in rows.columns:
            rows = leave_out(rows, pl.col(name).is_null(), f"no {name} to adjust for")
    rows = _with_sets(rows, parameters.split)
    check_classes(rows.filter(KEPT), parameters)
    return rows


def covariates(rows: pl.DataFrame, parameters: Parameters) -> list[str]:
    known = rows.head(0).with_columns(speaking_rate=None)
    return list(dict.fromkeys(column_named(known, name, "--adjust") for name in parameters.adjust))


def check_classes(rows: pl.DataFrame, parameters: Parameters) -> None:
    if shortage := class_shortage(rows, parameters):
        hint = "" if parameters.label else f" Is --threshold {parameters.threshold:g} right for this scale?"
        raise AfdbError(f"Too few speakers: {shortage}.{hint}")


def class_shortage(rows: pl.DataFrame, parameters: Parameters) -> str | None:
    """What is lacking, if a class has too few speakers to train on or to test."""
    for name in (
        [None] if parameters.split is None else dict.fromkeys(["train", *rows["#set"].unique().sort()])
    ):
        own = rows if name is None else rows.filter(pl.col("#set") == name)
        needed = LEAST_SPEAKERS if name in (None, "train") else 2
        for poor, label in zip((True, False), class_names(parameters), strict=True):
            count = own.filter(pl.col("#poor") == poor)["speaker_id"].n_unique()
            if count < needed:
                place = f" in the set {name}" if name else ""
                return f"{count}{place} have recordings of the class `{label}`, and {needed} are needed"
    return None


def _labelled(snapshot: Snapshot, rows: pl.DataFrame, parameters: Parameters) -> pl.DataFrame:
    if parameters.scale is None:
        rows = rows.with_columns(
            pl.lit(None, pl.Float64).alias(name) for name in ("#rating", "#mean_rating", "#ewe")
        )
    else:
        consensus = named_query(snapshot, "rating-consensus", ratings_on(snapshot, parameters.scale, rows))
        mean = "mean" if parameters.consensus == "median" else "ewe"
        ratings = consensus.select(
            "recording_id", **{"#rating": parameters.consensus, "#mean_rating": mean, "#ewe": "ewe"}
        )
        rows = rows.join(ratings, "recording_id", "left", maintain_order="left")
    poor = pl.col("role") == "patient" if parameters.label else pl.col("#rating") <= parameters.threshold
    reason = "no role" if parameters.label else f"no rating on the scale {parameters.scale}"
    return leave_out(rows.with_columns(poor.alias("#poor")), pl.col("#poor").is_null(), reason)


def _with_sets(rows: pl.DataFrame, split: str | None) -> pl.DataFrame:
    if split is None:
        return rows.with_columns(pl.lit(None, pl.String).alias("#set"))
    column = column_named(rows, split, "--split")
    spelt = pl.col(column).cast(pl.String).str.strip_chars().str.to_lowercase().replace(_SPELLINGS)
    rows = leave_out(rows.with_columns(spelt.alias("#set")), pl.col("#set").is_null(), f"no {column}")
    kept = rows.filter(KEPT)
    found = kept["#set"].unique().sort().to_list()
    if set(found) - set(SETS) or "train" not in found or len(found) < 2:
        raise AfdbError(
            f"--split {split}: the column must hold train, and dev or test. It holds: {listed(found)}"
        )
    divided = kept.filter(pl.col("#set").n_unique().over("speaker_id") > 1)["speaker_id"]
    if len(divided):
        raise AfdbError(
            f"--split {split}: speaker {divided[0]} is in more than one set, so a system would be tested "
            "on a voice that it has learnt."
        )
    return rows
