"""`measure`."""

from typing import Annotated

import typer

import afdb
from afdb.cli.options import CorpusPath, Where
from afdb.cli.output import Format, Output, emit
from afdb.measures.kinds import CLASSICAL, NAMED

_USUAL = ",".join(CLASSICAL)


def measure(
    corpus: CorpusPath,
    kinds: Annotated[str, typer.Option(metavar="A,B,...", help=f"Any of: {', '.join(NAMED)}.")] = _USUAL,
    where: Where = None,
    formant_ceiling: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="From now on, seek these speakers' five formants below this."),
    ] = None,
    format: Format = "table",
    output: Output = None,
) -> None:
    """Compute pitch, intensity, voice quality, formants and timing.

    They are kept in the tables measures, acoustic_frames, timing_measures and tokens. Only what is
    missing or stale is computed. SQL that names one of these tables does the same by itself.

    \b
    Examples:
      afdb measure study
      afdb sql study "SELECT role, avg(hnr_db) FROM measures JOIN cohort USING (recording_id) GROUP BY role"
      afdb sql study vowel-space
    """
    emit(afdb.open(corpus).measure(kinds, where=where, formant_ceiling=formant_ceiling), format, output)
