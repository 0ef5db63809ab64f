"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

CorpusPath = Annotated[Path, typer.Argument(metavar="CORPUS", help="The corpus folder.", show_default=False)]
Where = Annotated[
    str | None,
    typer.Option(metavar="SQL", help="SQL condition on the columns of recordings, speakers and tumours."),
]
Task = Annotated[
    str | None, typer.Option(metavar="NAME", help="reading, vowel, syllables or free.  [default: reading]")
]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Draw to a .png, .svg or .pdf file.")]
Device = Annotated[
    str, typer.Option(metavar="NAME", help="auto, cpu, cuda or mps. auto takes a CUDA GPU if there is one.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on a Dask cluster. The audio then travels to its workers."),
]
