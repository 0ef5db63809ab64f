"""What the fork server imports once for all commands. It runs nothing: threads do not survive a fork."""

import gc
import pkgutil
from importlib import import_module

import numba

for _name in ("torch", "pyarrow.parquet", "pyarrow.dataset", "filelock", "testbed.faults.victim"):
    import_module(_name)
for _package in ("ingest", "alignment", "erasure", "analyses.deviation", "measures"):
    for _module in pkgutil.iter_modules(import_module(f"afdb.{_package}").__path__):
        import_module(f"afdb.{_package}.{_module.name}")
import_module("afdb.articulation.estimator")
import_module("afdb.corpus")

# numba sets itself up with its first kernel, which takes longer than most commands.
numba.njit(lambda: 0)()
gc.freeze()
