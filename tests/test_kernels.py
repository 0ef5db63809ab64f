import runpy


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path, monkeypatch):
    # Files in the way stop even a user whom permissions would not.
    (blocked := tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(blocked))
    source = "from afdb.kernels import kernel\n@kernel()\ndef double(x):\n    return 2 * x\n"
    (tmp_path / "module.py").write_text(source)
    assert runpy.run_path(tmp_path / "module.py")["double"](21) == 42
