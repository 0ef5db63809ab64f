"""How large a sheet may be."""

from afdb.errors import AfdbError

MAX_MEGABYTES = 200
MAX_COLUMNS = 5_000
MAX_CELLS = 20_000_000
MAX_CELL_CHARACTERS = 1_000_000


def check_size(path: object, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise AfdbError(
            f"{path}: the cells reach row {rows:,} and column {columns:,}; "
            f"the limit is {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )
