import shutil
from urllib.parse import urlsplit

import pytest

from afdb.views.viewer.app import create_app
from afdb.views.viewer.verdict_queue import VerdictQueue
from tests.viewer.study import PATTERN, add_audio_and_tiers, copy_of, frames_only

# Lists the start and length of each sound. After `stopClock`, only `listen` winds the audio clock on.
SOUNDS = """
    window.sounds = [];
    const start = AudioBufferSourceNode.prototype.start;
    AudioBufferSourceNode.prototype.start = function (when, offset, duration) {
        sounds.push([offset, duration]);
        start.call(this, when, offset, duration);
    };
    let now = 0;
    window.listen = (seconds) => (now += seconds);
    const clock = { get: () => now };
    window.stopClock = () => Object.defineProperty(BaseAudioContext.prototype, "currentTime", clock);
"""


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
    corpus.run("separability", visit="presurgery", permutations=19)
    corpus.run("deviation", visit="presurgery", permutations=19)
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


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs a Chromium on the PATH")
    with (
        sync_api.sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium) as launched,
    ):
        sync_api.expect.set_options(timeout=30_000)
        yield launched


@pytest.fixture
def tabs(browser):
    """Opens tabs. A script error, a dialog, a breach of the page's policy or another host fails the test."""
    faults = []

    def check_host(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(request.url)

    def open_tab():
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        tab.on("request", check_host)
        return tab

    with browser.new_context(viewport={"width": 1360, "height": 800}) as context:
        context.add_init_script(SOUNDS)
        yield open_tab
    assert faults == []


@pytest.fixture
def page(tabs):
    return tabs()
