import pytest

from afdb.views.viewer.app import create_app
from afdb.views.viewer.verdict_queue import VerdictQueue
from tests.viewer.study import PATTERN, add_audio_and_tiers, copy_of, frames_only


@pytest.fixture(scope="session")
def bare_study(tmp_path_factory):
    """Imported frames: no audio, no alignment and no runs. Tests must not change it."""
    return frames_only(tmp_path_factory.mktemp("bare") / "study")


@pytest.fixture(scope="session")
def full_study(bare_study, tmp_path_factory):
    """With audio, tiers, an alignment and two runs. Tests must not change it."""
    corpus = copy_of(bare_study, tmp_path_factory.mktemp("full"))
    add_audio_and_tiers(corpus)
    corpus.align()
    corpus.run("separability", visit="presurgery", permutations=19, input="trajectories")
    corpus.run("deviation", visit="presurgery", permutations=19, input="trajectories")
    return corpus


@pytest.fixture
def study(full_study, tmp_path):
    return copy_of(full_study, tmp_path)


class Api:
    """The viewer's API, without a socket."""

    def __init__(self, corpus, seed):
        self.queue = VerdictQueue(corpus.store)
        self.client = create_app(corpus.store, self.queue, "secret", seed).test_client()

    def request(self, path, body=None, **parameters):
        method = "GET" if body is None else "POST"
        query = {**parameters, "token": "secret"}
        return self.client.open(f"/api/{path}", method=method, json=body, query_string=query)

    def __call__(self, path, body=None, **parameters):
        response = self.request(path, body, **parameters)
        assert response.status_code == 200, response.text
        return response.json

    def search(self, pattern=PATTERN, **options):
        """The search's number, and the matches of all its pages."""
        page = first = self("searches", {"pattern": pattern, **options})
        matches = page["matches"]
        while page["more"]:
            page = self(f"searches/{first['search']}/matches", offset=len(matches))
            matches += page["matches"]
        return first["search"], matches


@pytest.fixture
def api():
    made = []

    def make(corpus, seed=0):
        made.append(Api(corpus, seed))
        return made[-1]

    yield make
    for each in made:
        each.queue.close()
