import pytest

from testbed.faults.study import build_study


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    return build_study(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def corpus(study, tmp_path):
    """A copy, in a folder with a space, brackets, `=`, a quote and an accent in its name."""
    return study.copy(tmp_path)
