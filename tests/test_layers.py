"""Imports flow one way, and a query starts without the heavy libraries."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]

# A layer may import only from itself and those above it.
LAYERS = [
    {"errors", "timebase", "progress", "workers", "schema", "queries"},
    {"formats"},
    {"acoustics"},
    {"articulation"},
    {"store"},
    {"ingest"},
    {"patterns"},
    {"alignment"},
    {"analyses"},
    {"views", "exchange", "erasure"},
    {"corpus", "__init__"},
    {"demo"},
    {"cli", "__main__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def sources():
    """Each source file with its path inside the installed package."""
    for path in (ROOT / "afdb").rglob("*.py"):
        yield path, path.relative_to(ROOT / "afdb")
    for folder in ("cli", "schema", "queries"):
        for path in (ROOT / folder).rglob("*.py"):
            yield path, path.relative_to(ROOT)


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, layer, *_ = f"{prefix}{alias.name}.__init__".split(".")
                if package == "afdb":
                    yield layer if layer in RANK else "__init__"


def test_nothing_imports_from_a_later_layer():
    backwards = [
        f"{name} imports {layer}"
        for path, name in sources()
        for layer in imported_layers(path)
        if RANK[layer] > RANK[name.parts[0].removesuffix(".py")]
    ]
    assert backwards == []


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {".".join(["afdb", *name.parent.parts]) for _, name in sources()}


def test_the_query_command_imports_nothing_heavy():
    script = "import sys, afdb.cli.query, afdb.corpus, afdb.patterns.search; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pyarrow", "pandas", "torch", "matplotlib", "rich"} & set(loaded.split())
