"""Imports flow one way and never in a circle, and a query starts without the heavy libraries."""

import ast
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path

import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

ROOT = Path(__file__).parents[1]

# A layer may import only from itself and those above it.
LAYERS = [
    {"errors", "timebase", "progress", "workers", "kernels", "schema", "queries"},
    {"statistics"},
    {"formats"},
    {"acoustics"},
    {"articulation"},
    {"store"},
    {"recordings"},
    {"ingest"},
    {"patterns"},
    {"alignment"},
    {"measures"},
    {"cohort"},
    {"analyses", "listening"},
    {"views", "exchange", "erasure", "upgrades"},
    {"corpus", "afdb"},
    {"demo"},
    {"cli", "__main__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
INSTALLED = ("afdb", "cli", "schema", "queries")


@cache
def modules(*folders):
    """Each source file by the name that it is imported under."""
    found = {}
    for folder in folders:
        prefix = ("afdb",) if folder in INSTALLED[1:] else ()
        for path in (ROOT / folder).rglob("*.py"):
            name = ".".join((*prefix, *path.relative_to(ROOT).with_suffix("").parts))
            found[name.removesuffix(".__init__")] = path
    return found


@cache
def imports(path):
    """The modules that a file imports anywhere: at its top, in a function, or only for type checking."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {member if member in modules(*INSTALLED) else node.module for member in members}
    return names


def rank(module):
    return RANK[module.split(".")[:2][-1]]


def test_nothing_imports_from_a_later_layer():
    backwards = [
        f"{name} imports {imported}"
        for name, path in modules(*INSTALLED).items()
        for imported in sorted(imports(path) & modules(*INSTALLED).keys())
        if rank(imported) > rank(name)
    ]
    assert not backwards, "\n".join(backwards)


def test_no_modules_import_each_other_in_a_circle():
    files = modules(*INSTALLED)
    edges = [[other in imports(path) for other in files] for path in files.values()]
    count, labels = connected_components(csr_array(edges, dtype=bool), connection="strong")
    parts = [[name for name, own in zip(files, labels, strict=True) if own == n] for n in range(count)]
    circles = [" ".join(part) for part in parts if len(part) > 1]
    assert not circles, "\n".join(circles)


@pytest.mark.parametrize(
    ("folders", "forbidden"),
    [
        (INSTALLED, {"tests", "benchmarks", "testbed", "training"}),
        (("testbed",), {"tests", "benchmarks"}),
        (("tests",), {"benchmarks"}),
        (("benchmarks",), {"tests"}),
    ],
)
def test_tests_and_benchmarks_share_only_the_testbed(folders, forbidden):
    crossing = [
        f"{name} imports {imported}"
        for name, path in modules(*folders).items()
        for imported in imports(path)
        if imported.partition(".")[0] in forbidden
    ]
    assert not crossing, "\n".join(crossing)


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    files = modules(*INSTALLED).items()
    assert set(listed) == {
        name if path.stem == "__init__" else name.rpartition(".")[0] for name, path in files
    }


def test_the_query_command_imports_nothing_heavy():
    script = "import sys, afdb.cli.query, afdb.corpus, afdb.patterns.search; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pyarrow", "pandas", "torch", "matplotlib", "rich"} & set(loaded.split())
