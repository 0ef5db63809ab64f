"""The rater's page in Chromium, on a loopback server of its own."""

import errno
from urllib.parse import urlsplit

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"
# The first sound does not begin until `release`.
HOLD_SOUND = """() => {
    const { prototype } = AudioBufferSourceNode, { start } = prototype;
    prototype.start = function () {
        prototype.start = start;
        window.release = () => this.start();
    };
}"""
SHORT = {"sentences": 2, "repeat": 0}


def started(tab, server):
    tab.goto(server.url)
    tab.click("#start")
    expect(tab.locator("#trial")).to_be_visible()
    return tab


def test_a_rater_rates_stops_and_goes_on(study, page):
    options = {"likert": "ease:1-7", "vas": f"effort:none:{MARKUP}", "where": "role = 'control'", **SHORT}
    with study.listen("A", instructions=MARKUP, **options) as server:
        page.goto(server.url)
        page.evaluate(HOLD_SOUND)
        page.click("#start")
        expect(page.locator("#state")).to_have_text("Playing…")
        page.keyboard.press("6")
        page.click(".line")
        page.keyboard.press("Enter")
        expect(page.locator("#next")).to_be_disabled()
        page.evaluate("release()")
        expect(page.locator("#next")).to_be_enabled()
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_have_text("1 of 2 done")
        expect(page.locator(".line.unset")).to_be_visible()
        assert page.inner_text("main").count(MARKUP) == 2
    with study.listen("A", **options) as server:
        started(page, server).get_by_label("2").check()
        expect(page.locator("#play")).to_be_enabled()
        expect(page.locator("#next")).to_be_disabled()
        page.click(".line", position={"x": 3, "y": 20})
        page.click("#play")
        page.click("#next")
        expect(page.locator("#finished")).to_be_visible()
    stored = study.sql("SELECT scale, value, plays FROM trials ORDER BY trial, scale").rows()
    assert stored == [("ease", 6, 1), ("effort", 50, 1), ("ease", 2, 2), ("effort", 0, 2)]


def test_what_is_typed_outlasts_a_full_disk_and_a_second_tab_is_told(study, tabs, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with study.listen("A", transcribe=True, **SHORT) as server:
        one, other = started(tabs(), server), started(tabs(), server)
        one.keyboard.type("de bakker lijkt moe")
        other.get_by_label("I could not make out any word").check()
        with monkeypatch.context() as patch:
            patch.setattr("afdb.store.commit.write_batches", full)
            one.click("#next")
            expect(one.locator("#message")).to_contain_text("not saved")
        one.keyboard.press("Enter")
        expect(one.locator("#finished")).to_be_visible()
        other.click("#next")
        expect(other.locator("#message")).to_contain_text("That first answer stands")
    assert study.sql("SELECT typed, value FROM trials").rows() == [("de bakker lijkt moe", 0.5)]


def test_an_old_tab_says_that_its_answer_is_not_saved(study, page):
    with study.listen("A", likert="ease", **SHORT) as server:
        started(page, server).keyboard.press("3")
    page.click("#next")
    expect(page.locator("#message")).to_contain_text("not saved. The experiment does not answer")
    with study.listen("A", likert="ease", port=urlsplit(server.url).port, **SHORT):
        page.click("#next")
        expect(page.locator("#message")).to_contain_text("not saved. The experiment was started again")
    assert study.sql("FROM trials").is_empty()
