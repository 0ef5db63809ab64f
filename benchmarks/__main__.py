"""`python -m benchmarks [NAME...]` prints each speed figure beside its peer and its target."""

import os
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.harness import Bench, Figure

NAMES = (
    "queries",
    "ingest",
    "commands",
    "measures",
    "tokens",
    "alignment",
    "neural",
    "separability",
    "viewer",
    "memory",
)

# What holds each library to the instructions of an ordinary laptop. They read it when they are imported.
AVX2_ONLY = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def row(figure: Figure) -> str:
    cells = [
        figure.name,
        f"{figure.afdb:.4g} {figure.unit}",
        "" if figure.peer is None else f"{figure.peer_name}: {figure.peer:.4g} {figure.unit}",
        "" if figure.ratio is None else f"{figure.ratio:,.2f}x",
        f"at most {figure.target:g} {figure.unit}" if figure.peer is None else f"{figure.target:g}x",
        "met" if figure.met else "**missed**",
    ]
    return f"| {' | '.join(cells)} |"


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Some of: {', '.join(NAMES)}.")] = None,
    folder: Annotated[
        Path | None, typer.Option(help="Keep generated corpora here, for the next run.")
    ] = None,
    scale: Annotated[float, typer.Option(help="Shrink the inputs for a trial.")] = 1.0,
    avx2: Annotated[bool, typer.Option(help="Use no instructions beyond AVX2, in the peers too.")] = False,
) -> None:
    os.environ.update(AVX2_ONLY if avx2 else {})
    print("| Job | afdb | Peer | Speed-up | Target | |\n|---|---|---|---|---|---|")
    with TemporaryDirectory() as temporary:
        bench = Bench((folder or Path(temporary)).resolve() / f"scale-{scale:g}", scale)
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in names or NAMES:
            for figure in import_module(f"benchmarks.{name}").measure(bench):
                print(row(figure), flush=True)


if __name__ == "__main__":
    typer.run(main)
