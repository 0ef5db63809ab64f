import runpy
from pathlib import Path

import afdb


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path, monkeypatch):
    # Files in the way stop even a user whom permissions would not.
    (blocked := tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(blocked))
    source = "from afdb.kernels import kernel\n@kernel()\ndef double(x):\n    return 2 * x\n"
    (tmp_path / "module.py").write_text(source)
    assert runpy.run_path(tmp_path / "module.py")["double"](21) == 42


def test_no_module_asks_numba_for_a_cache_by_itself():
    sources = Path(afdb.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "cache=True" in path.read_text("utf-8")] == ["kernels.py"]
