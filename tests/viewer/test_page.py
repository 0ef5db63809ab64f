"""The pages in headless Chromium."""

import re

import pytest

from tests.viewer.study import MARKUP, PATTERN

expect = pytest.importorskip("playwright.sync_api").expect

COUNT_SOUNDS = """
    window.sounds = [];
    const start = AudioBufferSourceNode.prototype.start;
    AudioBufferSourceNode.prototype.start = function (when, offset, duration) {
        sounds.push(duration);
        start.call(this, when, offset, duration);
    }"""


def search(page, url, pattern=PATTERN, where=""):
    page.goto(url)
    page.wait_for_selector("#examples button")
    page.fill("[name=pattern]", pattern)
    page.fill("[name=where]", where)
    page.keyboard.press("Enter")


def test_search_hear_and_page(page, full_study):
    page.add_init_script(COUNT_SOUNDS)
    with full_study.serve() as viewer:
        search(page, viewer.url, "<+vowl>")
        expect(page.locator("#search-error")).to_contain_text("vowel")
        search(page, viewer.url, where="role = 'patient'")
        expect(page.locator("#page-title")).to_have_text("Matches 1–25 of 35")
        expect(page.locator("#counts tbody")).to_contain_text("patient35")
        expect(page.locator("#curves polyline")).to_have_count(2)
        expect(page.locator("#matches .word").first).to_have_text(MARKUP)
        expect(page.locator("#match .segment", has_text=MARKUP)).to_have_count(2)
        expect(page.locator("#match .role")).to_have_text(["patient", "control"])

        page.locator("#matches li").nth(2).click()
        page.wait_for_function("() => sounds.length === 1")
        page.keyboard.press("m")
        page.keyboard.press("c")
        assert page.evaluate("sounds") == pytest.approx([1.2, 0.2, 1.2])
        page.click("#next-page")
        expect(page.locator("#page-title")).to_have_text("Matches 26–35 of 35")
        assert page.locator("img").count() == 0


def test_a_fast_run_of_keys_loses_no_verdict_while_the_corpus_is_locked(page, study):
    keys = "aar" * 20
    with study.serve() as viewer:
        search(page, viewer.url)
        page.wait_for_selector("#curves svg")
        page.keyboard.press("b")
        expect(page.locator("#match strong")).to_have_text(["Match 1"])
        assert not re.search("patient|control|presurgery", page.inner_text("body"))
        with study.store.locked():
            page.keyboard.type(keys)
            expect(page.locator("#problem")).to_contain_text("Not saved yet: 60")
        expect(page.locator("#saving")).to_have_text("All verdicts saved")
        expect(page.locator("#precision")).to_contain_text("40 of 60")
        expect(page.locator("#problem")).to_be_hidden()

    with study.serve() as viewer:
        search(page, viewer.url)
        page.click("#blind")
        expect(page.locator("#match strong")).to_have_text(["Match 61"])
        expect(page.locator("#matches .verdict")).to_have_text(
            ["✗" if key == "r" else "✓" for key in keys[50:]] + [""] * 15
        )


def test_speakers_runs_and_a_pair_of_the_matrix(page, full_study):
    with full_study.serve() as viewer:
        page.goto(viewer.url + "#speakers")
        page.fill("#speaker-filter", "mobile")
        page.click("#speaker-list td:text('patient2')")
        expect(page.locator("#speaker .facts")).to_contain_text(MARKUP)
        expect(page.locator("#speaker .scene")).to_have_count(2)

        page.click("nav >> text=Runs")
        page.click("#run-list td:text('separability')")
        page.locator(".matrix").click(position={"x": 28 * 2.5, "y": 18 * 3.5})
        ranked = full_study.results(1).table("speakers").sort("rank")
        patient = ranked.filter(role="patient")["recording_id"][2]
        control = ranked.filter(role="control")["recording_id"][3]
        expect(page.locator(".pair figcaption strong")).to_have_text([patient, control])
        expect(page.locator(".figures img").first).to_be_visible()
        assert not re.search("patient|control", page.url)


def test_a_patients_page_prints_on_one_sheet(page, full_study, tmp_path):
    page.goto(full_study.report(tmp_path / "page.html", speaker="patient1").as_uri())
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True, True]
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1
