"""Fixtures for the pages that are tested in Chromium."""

import shutil
from urllib.parse import urlsplit

import pytest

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
