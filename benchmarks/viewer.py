"""How soon the viewer shows a search's first matches, against the API's first count of the same pattern."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from urllib.request import ProxyHandler, Request, build_opener

import afdb
from benchmarks.corpora import long_corpus
from benchmarks.harness import Bench, Figure, best_time

PATTERN = "<+vowel,-plosive>-<-vowel,+plosive>"
MODES = {"in order": False, "shuffled for judging": True}
REPEATS = 5
# Twice the count's time is a speed-up of a half.
TARGET = 0.5

# Seconds from submitting the form until the new list of matches is in the page.
_TIME_SEARCH = """() => new Promise((done) => {
    const start = performance.now();
    const list = document.getElementById("matches");
    const check = () => list.querySelector("li")?.offsetHeight && done((performance.now() - start) / 1000);
    new MutationObserver(check).observe(list, { childList: true });
    document.getElementById("search").requestSubmit();
})"""


def measure(bench: Bench) -> Iterator[Figure]:
    corpus = afdb.open(long_corpus(bench))
    # An open corpus counts from memory, which no listing can match.
    count_s = best_time(lambda: afdb.open(corpus.path).count(PATTERN), REPEATS)
    chromium = find_spec("playwright") and shutil.which("chromium")
    with corpus.serve() as viewer:
        times = _in_browser(viewer.url, chromium) if chromium else _over_http(viewer.url)
    where = "in Chromium" if chromium else "over HTTP (no Chromium here)"
    for mode, seconds in times.items():
        yield Figure(f"Viewer's first matches {where}, {mode}", seconds, TARGET, count_s, "the API's count")


def _over_http(url: str) -> dict[str, float]:
    def search(blind: bool) -> None:
        body = json.dumps({"pattern": PATTERN, "blind": blind}).encode()
        request = Request(url.replace("/?", "/api/searches?"), body, {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request) as response:
            assert json.load(response)["matches"]

    return {mode: best_time(partial(search, blind), REPEATS) for mode, blind in MODES.items()}


def _in_browser(url: str, chromium: str) -> dict[str, float]:
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.goto(url)
        page.fill("[name=pattern]", PATTERN)
        times = {}
        for mode, blind in MODES.items():
            page.click("#blind" if blind else "button.primary")
            trials = []
            for _ in range(REPEATS):
                # The last search's curves and scene would compete with the next search.
                page.wait_for_selector("#match .scene")
                expect(page.locator("[aria-busy=true]")).to_have_count(0, timeout=60_000)
                page.wait_for_timeout(500)
                trials.append(page.evaluate(_TIME_SEARCH))
            times[mode] = min(trials)
        return times
