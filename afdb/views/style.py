"""The look that all figures share, and saving them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from afdb.errors import AfdbError
from afdb.formats.destination import outside_corpus, whole_file

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
CONTROL, PATIENT = PALETTE[:2]
MUTED = "#767676"

FORMATS = ("png", "svg", "pdf")

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 300,
    # Journals refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    # A label with dollar signs stays text.
    "text.parse_math": False,
}

# Matplotlib's settings are global.
_drawing = RLock()


@contextmanager
def house_style() -> Iterator[None]:
    """Build and save figures inside this. It also works as a decorator."""
    with _drawing, matplotlib.rc_context(_STYLE):
        yield


def figure_path(path: str | Path) -> Path:
    """Check a figure's file name before the work of drawing it."""
    path = Path(path)
    if path.suffix.lower().removeprefix(".") not in FORMATS:
        raise AfdbError(f"{path}: a figure's name must end in .png, .svg or .pdf")
    outside_corpus(path)
    return path


def save_figure(figure: Figure, path: str | Path) -> Path:
    path = figure_path(path)
    with house_style(), whole_file(path) as draft:
        figure.savefig(draft)
    return path
