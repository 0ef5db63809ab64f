"""Set afdb up in an environment of its own, then run the demo, the tests or the linters.

It needs nothing but Python 3.11 or later.
"""

import argparse
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent

# On Linux, PyPI's torch brings gigabytes of CUDA. Elsewhere it is a CPU build.
LINUX_TORCH = ["torch==2.13.0+cpu", "--extra-index-url", "https://download.pytorch.org/whl/cpu"]

# What each job installs, and the modules that it then runs.
JOBS = {
    "demo": (".", [["afdb", "demo", "demo"]]),
    "test": (".[test]", [["pytest", "-n", "2"]]),
    "lint": (".[dev]", [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"]]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--env", type=Path, default=ROOT / ".venv", help="the environment's folder")
    options = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("afdb needs Python 3.11 or later")
    folder = options.env.resolve()
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": str(folder)}))

    def run(*module: str) -> None:
        if status := subprocess.call([scripts / "python", "-m", *module], cwd=ROOT):
            sys.exit(status)

    print(f"Setting up {folder}. The first time takes a few minutes.", flush=True)
    if not any(scripts.glob("pip*")):
        venv.main([str(folder)])
    install = ["pip", "install", "--quiet", "--disable-pip-version-check"]
    if sys.platform == "linux":
        # Without its dependencies, so that torch alone may come from that index.
        run(*install, "--no-deps", *LINUX_TORCH)
    project, commands = JOBS[options.job]
    run(*install, "--editable", project)
    for command in commands:
        run(*command)
    print(f"The command afdb is in {scripts}.")


if __name__ == "__main__":
    main()
