"""The figures of a stored run."""

from importlib import import_module
from pathlib import Path

from matplotlib.figure import Figure

from afdb.store.runs import Run
from afdb.views.style import figure_path, house_style, save_figure


def draw_run(run: Run) -> dict[str, Figure]:
    """Each figure by name, the main one first.

    A drawing function returns None if it does not apply, and a list if one page cannot hold it all.
    """
    run.table("summary")  # Explains an erased run.
    figures = {}
    with house_style():
        for name, draw in import_module(f"afdb.views.figures.{run.analysis}").FIGURES.items():
            drawn = draw(run) or []
            for page, figure in enumerate(drawn if isinstance(drawn, list) else [drawn], 1):
                figures[name if page == 1 else f"{name}-{page}"] = figure
    return figures


def save_run(run: Run, path: str | Path) -> list[Path]:
    """Save the main figure at `path`, and the others beside it with their names added."""
    path = figure_path(path)
    return [
        save_figure(figure, path.with_stem(f"{path.stem}-{name}") if index else path)
        for index, (name, figure) in enumerate(draw_run(run).items())
    ]
