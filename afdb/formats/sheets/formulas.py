"""Keeping text in a CSV file from running as a formula when a spreadsheet opens it."""

import polars as pl

# A lone `-` or SAMPA's `@U` can call nothing. Leading apostrophes count, which makes escaping reversible.
_FORMULA = r"(?s)^'*\s*(=.|[+-].*[\p{L}\p{N}]|@.*[(|!])"
_NUMBER = r"^[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


def escaped(cells: pl.Expr) -> pl.Expr:
    """Text with an apostrophe before each formula."""
    return pl.when(_is_formula(cells)).then("'" + cells).otherwise(cells).name.keep()


def unescaped(cells: pl.Expr) -> pl.Expr:
    """The inverse of `escaped`."""
    bare = cells.str.strip_prefix("'")
    return pl.when(_is_formula(bare)).then(bare).otherwise(cells).name.keep()


def _is_formula(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
