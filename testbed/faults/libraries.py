"""What the fork server imports once for all commands. It runs nothing: threads do not survive a fork."""

import gc
import pkgutil
from importlib import import_module

import numba
import typer

from afdb.cli.main import build_app
from afdb.store import registry

for _name in ("torch", "pyarrow.parquet", "pyarrow.dataset", "filelock", "testbed.faults.cases"):
    import_module(_name)
for _name in ("ingest", "alignment", "erasure", "analyses.deviation", "measures", "views.rater"):
    _package = import_module(f"afdb.{_name}")
    for _module in pkgutil.walk_packages(_package.__path__, f"{_package.__name__}."):
        import_module(_module.name)
import_module("afdb.articulation.estimator")
import_module("afdb.upgrades")
typer.main.get_command(build_app())
registry.tables()

# numba sets itself up with its first kernel, which takes longer than most commands.
numba.njit(lambda: 0)()
gc.freeze()
