"""`afdb evaluate`, and the options that it shares with `afdb train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from afdb.cli.options import Device
from afdb.cli.output import Format, Output, emit

Model = Annotated[str, typer.Option(metavar="NAME|FILE", help="default, paper, or a file from afdb train.")]
Tier = Annotated[str | None, typer.Option(metavar="NAME", help="The phone tier, if its name does not tell.")]
Alphabet = Annotated[
    Literal["ipa", "arpabet", "sampa"] | None,
    typer.Option(case_sensitive=False, help="The labels' alphabet. By default the one that spells most."),
]
Table = Annotated[
    Path | None, typer.Option("--phone-table", metavar="FILE", help="Your own phone-to-feature table (CSV).")
]


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Audio files with TextGrids beside them.")],
    model: Model = "default",
    confusions: Annotated[
        bool, typer.Option("--confusions", help="Print the confusion matrices instead.")
    ] = False,
    tier: Tier = None,
    alphabet: Alphabet = None,
    table: Table = None,
    device: Device = "auto",
    format: Format = "table",
    output: Output = None,
) -> None:
    """Score a model against phone labels: frame accuracy and pattern precision, in percent.

    Example: afdb evaluate labelled/ --model paper
    """
    from afdb.articulation.estimator import load_estimator
    from afdb.articulation.evaluation import evaluate_estimator
    from afdb.articulation.labelled import read_labelled
    from afdb.articulation.phones import phone_table

    speech = read_labelled([folder], phone_table(table), tier, alphabet)
    evaluation = evaluate_estimator(load_estimator(model, device), speech)
    emit(evaluation.confusions() if confusions else evaluation.summary(), format, output)
