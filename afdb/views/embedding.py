"""Figures as `data:` addresses, which a page holds without any file."""

import base64
import io
from dataclasses import dataclass

from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.run_figures import draw_run
from afdb.views.style import house_style

# Sharp on a dense screen and on paper.
_DPI = 180
_SCREEN_DPI = 105


@dataclass(frozen=True)
class Picture:
    """`width` is in CSS pixels, so that the text of all figures has one size."""

    name: str
    source: str
    width: int


def data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def embedded(name: str, figure: Figure) -> Picture:
    file = io.BytesIO()
    with house_style():
        figure.savefig(file, format="png", dpi=_DPI, metadata={"Software": None})
    return Picture(
        name, data_address(file.getvalue(), "image/png"), round(figure.get_figwidth() * _SCREEN_DPI)
    )


def embedded_figures(run: Run) -> list[Picture]:
    return [embedded(name, figure) for name, figure in draw_run(run).items()]
