"""`afdb train`."""

from pathlib import Path
from typing import Annotated

import typer

from afdb.cli.evaluate import Alphabet, Model, Table, Tier
from afdb.cli.options import Device


def train(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Audio files with TextGrids beside them.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The weights file to write.")],
    model: Model = "default",
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Start from the weights of --model, not only its design.")
    ] = False,
    steps: Annotated[
        int | None,
        typer.Option(min=1, help="Training steps. By default, 10 passes over the speech (4 to fine-tune)."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Seed of all random choices.")] = 0,
    tier: Tier = None,
    alphabet: Alphabet = None,
    table: Table = None,
    device: Device = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing --out file.")] = False,
) -> None:
    """Train or fine-tune an estimator on your own phone labels.

    Example: afdb train labelled/ --fine-tune --out clinic.safetensors
    """
    from afdb.articulation.adaptation import check_destination, train_estimator
    from afdb.articulation.labelled import read_labelled
    from afdb.articulation.phones import phone_table

    check_destination(out, overwrite)
    speech = read_labelled(folders, phone_table(table), tier, alphabet)
    train_estimator(speech, out, model=model, fine_tune=fine_tune, steps=steps, seed=seed, device=device)
