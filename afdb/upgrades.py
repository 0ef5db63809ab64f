"""The steps that bring a corpus from each format to the next. `afdb.store.migration` runs them.

A step lives with the code that owns its tables. A new table needs none: it reads as empty.
"""

from afdb.alignment.status import add_text_evidence
from afdb.ingest.tables.upgrade import add_sheet_columns, mend_tumours, name_doubtful_cells
from afdb.measures.upgrade import split_praat_tables
from afdb.store.migration import Upgrade

_TO_FORMAT_2 = Upgrade(
    reshape=[
        # Each calls `add_columns`.
        add_text_evidence,
        add_sheet_columns,
        # It reads the view cohort, so it comes after the columns of that.
        split_praat_tables,
    ],
    mend=[
        # Each calls `replace` and `note`.
        mend_tumours,
        name_doubtful_cells,
    ],
)

UPGRADES = [_TO_FORMAT_2]
