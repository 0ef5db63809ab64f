"""What the user says about sheets: `--column`, `--missing`, `--scale` and `--rater`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from afdb.errors import AfdbError
from afdb.ingest.report import Report
from afdb.ingest.sheets.headers import plain, without_remark


@dataclass(frozen=True)
class SheetOptions:
    """`columns` gives headers another name, or none to drop them. `missing` has `CODE` or `HEADER=CODE`."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    missing: Sequence[str] = ()
    scale: str | None = None
    rater: str | None = None
    _matched: set[str] = field(default_factory=set)

    def names_for(self, headers: Sequence[str]) -> dict[str, str]:
        """The name that the user gives to each header that they mention; `""` drops it."""
        names: dict[str, str] = {}
        for given, name in self.columns.items():
            # `CT` and `cT` may stand in one sheet, so the exact spelling goes first.
            for spelt in (str, plain, lambda header: plain(without_remark(header))):
                if found := [header for header in headers if spelt(header) == spelt(given)]:
                    names |= dict.fromkeys(found, (name or "").strip())
                    self._matched.add(given)
                    break
        return names

    def peek(self, header: str) -> str:
        """The name of what may be a header."""
        given = (name for old, name in self.columns.items() if plain(old) == plain(header))
        return next(given, header) or header

    def missing_in(self, *headers: str) -> tuple[list[str], bool]:
        """The codes for a missing value in a column, and whether they are said to be its only ones."""
        names = {plain(spelling) for header in headers for spelling in (header, without_remark(header))}
        given = [self.missing] if isinstance(self.missing, str) else self.missing
        pairs = [str(each).rpartition("=") for each in given]
        own = [code.strip() for header, _, code in pairs if header and plain(header) in names]
        if "" in own:
            return own, True
        return [*own, *(code.strip() for header, _, code in pairs if not header)], False

    def check_all_used(self, report: Report) -> None:
        """A misspelt header would let a column in that the user wanted out."""
        for header in [header for header in self.columns if header not in self._matched]:
            if not self.columns[header]:
                raise AfdbError(f"--column '{header}=': no sheet has a column {header!r} to drop")
            report.notes.append(f"--column: no sheet has a column {header!r}")


def column_pairs(options: Sequence[str]) -> dict[str, str]:
    """The headers and names of `--column HEADER=NAME`. Either may have a legend in brackets."""
    pairs = [re.fullmatch(r"(.+)=([^=()\[\]]*(?:[(\[].*[)\]])?)", option) for option in options]
    if not all(pairs):
        raise AfdbError(
            "--column takes a header and a name, as in --column 'Pat. nr=speaker_id'. "
            "Without a name, as in --column 'Remarks=', it drops the column."
        )
    return {pair[1]: pair[2] for pair in pairs if pair}
