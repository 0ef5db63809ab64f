"""`best` as a plain table, which is how it is stored, exported and read back."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.best.model import INPUTS, Model, Scorer
from afdb.analyses.intelligibility.best.neural import NEURAL_FAMILY
from afdb.errors import AfdbError
from afdb.measures.kinds import Unit

# Raise this when a feature keeps its name but changes its meaning. One that is gone takes its mean.
_VERSION = 5

_NUMBERS = ("centre", "scale", "weight")
_COLUMNS = {
    **dict.fromkeys(["inputs", "term"], pl.String),
    **dict.fromkeys(_NUMBERS, pl.Float64),
    **dict.fromkeys(["detects", "unit", "estimator"], pl.String),
    "version": pl.Int64,
}
_ODDS = ("slope", "intercept", "prior")
_KNOT = "rating"
_LARGEST_FILE = 20_000_000
_READERS = {
    ".parquet": pl.read_parquet,
    ".json": pl.read_json,
    ".csv": lambda content: pl.read_csv(content, infer_schema=False),
}


class StoredModel(NamedTuple):
    """`detects` says what the probability is of. `estimator` is the hash of the features' estimator.

    A model that was trained with `--input neural` has the hash of the `encoder`'s weights.
    """

    model: Model
    detects: str
    unit: Unit
    estimator: str
    encoder: str | None


def to_table(stored: StoredModel) -> pl.DataFrame:
    """A row for each feature, term of the log odds, and knot (`centre`) of the rating (`weight`)."""
    rows: list[tuple] = []
    for inputs, scorer in stored.model.items():
        terms = [
            *zip(scorer.names, scorer.centre, scorer.scale, scorer.weights, strict=True),
            *((_KNOT, index, 1, rating) for index, rating in scorer.knots.T),
            # These are required, so a file that was cut short is refused.
            *((name, 0, 1, getattr(scorer, name)) for name in _ODDS),
        ]
        rows += [(inputs, term, *map(float, numbers), *stored[1:-1], _VERSION) for term, *numbers in terms]
    table = pl.DataFrame(rows, _COLUMNS, orient="row")
    return table.with_columns(encoder=pl.lit(stored.encoder)) if stored.encoder else table


def from_table(rows: pl.DataFrame, source: str) -> StoredModel:
    try:
        is_neural = rows["term"].str.starts_with(NEURAL_FAMILY).any()
        [encoder] = rows["encoder"].cast(pl.String).drop_nulls().unique() if is_neural else [None]
        rows = rows.select(pl.col(name).cast(dtype) for name, dtype in _COLUMNS.items())
        [(detects, unit, estimator, version)] = (
            rows["detects", "unit", "estimator", "version"].unique().rows()
        )
        if not np.isfinite(rows[_NUMBERS].to_numpy()).all() or any(column.has_nulls() for column in rows):
            raise ValueError("a cell is empty, or not a number")
        if (
            unit not in ("recording", "sentence")
            or "frames" not in rows["inputs"]
            or (rows["scale"] <= 0).any()
        ):
            raise ValueError("rows are missing or changed")
        parts = rows.partition_by("inputs", as_dict=True)
        model = {inputs: _scorer(parts[inputs,]) for inputs in INPUTS if (inputs,) in parts}
    except (pl.exceptions.PolarsError, ValueError, KeyError) as error:
        raise _not_a_model(source) from error
    if version != _VERSION:
        raise AfdbError(
            f"{source}: this release of afdb computes the model's features differently. Train it again."
        )
    return StoredModel(model, detects, unit, estimator, encoder)


def _scorer(rows: pl.DataFrame) -> Scorer:
    features = rows.filter(pl.col("term").str.contains(".", literal=True))
    slope, intercept, prior = (dict(rows["term", "weight"].rows())[name] for name in _ODDS)
    knots = rows.filter(pl.col("term") == _KNOT).sort("centre")["centre", "weight"].to_numpy().T
    centre, scale, weights = features[_NUMBERS].to_numpy().T
    return Scorer(features["term"].to_list(), centre, scale, weights, slope, intercept, prior, knots)


def read_file(path: Path) -> str:
    """An exported model's rows as JSON, once they are known to be one."""
    if not path.is_file():
        raise AfdbError(f"--model {path}: there is no such file. Give a run's number, or a file.")
    if path.suffix.lower() not in _READERS or path.stat().st_size > _LARGEST_FILE:
        raise _not_a_model(str(path))
    try:
        rows = _READERS[path.suffix.lower()](path.read_bytes())  # type: ignore[operator]
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _not_a_model(str(path)) from error
    return json.dumps(to_table(from_table(rows, str(path))).to_dicts())


def _not_a_model(source: str) -> AfdbError:
    return AfdbError(
        f"{source} is not a whole intelligibility model. Make one with "
        "`afdb results CORPUS RUN --table model -o FILE`, as .parquet, .csv or .json."
    )
