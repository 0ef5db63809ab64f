import shutil

import pytest

import afdb
from tests.cohort.clinic import clinic


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    return clinic(tmp_path_factory.mktemp("clinic") / "study").path


@pytest.fixture
def study(pristine, tmp_path):
    return afdb.open(shutil.copytree(pristine, tmp_path / "study"))
