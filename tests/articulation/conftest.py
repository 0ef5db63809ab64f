import pytest

from afdb.articulation.estimator import load_estimator
from afdb.articulation.labelled import read_labelled
from afdb.articulation.phones import phone_table


@pytest.fixture(scope="session")
def default():
    return load_estimator("default")


@pytest.fixture(scope="session", params=["default", "paper"])
def model(request):
    return request.param


@pytest.fixture(scope="session")
def estimator(model):
    return load_estimator(model)


@pytest.fixture(scope="session")
def english(shared_data, tmp_path_factory):
    """Twelve recordings of two speakers, with their phones."""
    folder = tmp_path_factory.mktemp("english")
    for audio in sorted((shared_data / "phones-english").glob("*.flac"))[::6]:
        for path in (audio, audio.with_suffix(".TextGrid")):
            (folder / path.name).write_bytes(path.read_bytes())
    return read_labelled([folder], phone_table())
