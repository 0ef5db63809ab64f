import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import espeakng_loader
import pytest
from hypothesis import HealthCheck, settings

from afdb.cli.main import invoke
from afdb.demo import voices

pytest_plugins = ["tests.browser"]

settings.register_profile(
    "afdb",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("afdb")


@pytest.fixture(scope="session")
def shared_data():
    """Public real speech, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real speech in ../shared/data")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command line in this process. An exception that would be a traceback fails the test."""

    def run(*arguments):
        capsys.readouterr()
        status = invoke([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="module", autouse=True)
def _fresh_synthesiser(tmp_path_factory):
    """eSpeak NG's waveform depends on all that it said before, so each file gets a copy of the library."""

    def copy(original=espeakng_loader.get_library_path()):  # noqa: B008
        return shutil.copy(original, tmp_path_factory.mktemp("espeak"))

    voices._library.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(espeakng_loader, "get_library_path", copy)
        yield
