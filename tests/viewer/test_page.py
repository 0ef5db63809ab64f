"""The pages in headless Chromium."""

import errno
import os
import re
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest

from afdb.articulation.features import FEATURES
from tests.viewer.study import LEADS, MARKUP, PATTERN, WORDS, copy_of, scores

expect = pytest.importorskip("playwright.sync_api").expect


def search(page, url, pattern=PATTERN, where=""):
    page.goto(url)
    page.wait_for_selector("#examples button")
    page.fill("[name=pattern]", pattern)
    page.fill("[name=where]", where)
    page.keyboard.press("Enter")


def test_search_hear_and_page(page, full_study):
    with full_study.serve() as viewer:
        search(page, viewer.url, "<+vowl>")
        expect(page.locator("#search-error")).to_contain_text("vowel")
        search(page, viewer.url, where="role = 'patient'")
        expect(page.locator("#page-title")).to_have_text("Matches 1–25 of 35")
        expect(page.locator("#counts tbody")).to_contain_text("patientpresurgery28")
        expect(page.locator("#curves polyline")).to_have_count(4)
        expect(page.locator("#matches .word").first).to_have_text(MARKUP)
        expect(page.locator("#match .segment", has_text=MARKUP)).to_have_count(2)
        expect(page.locator("#match .role")).to_have_text(["patient", "control"])

        page.locator("#matches li").nth(2).click()
        page.wait_for_function("() => sounds.length === 1")
        page.keyboard.press("m")
        page.keyboard.press("c")
        assert page.evaluate("sounds.map(([, length]) => length)") == pytest.approx([1.2, 0.2, 1.2])
        page.click("#next-page")
        expect(page.locator("#page-title")).to_have_text("Matches 26–35 of 35")
        assert page.locator("img").count() == 0


ONE_RECORDING = "recording_id = 'patient2-pre'"


def start_judging(page, url, where=""):
    """Seven matches a recording. Sound is heard only as far as the test says."""
    page.add_init_script("stopClock()")
    search(page, url, where=where)
    page.wait_for_selector("#match .scene")
    page.keyboard.press("b")
    expect(page.locator("#judging-card")).to_be_visible()


def hear(page, number):
    expect(page.locator("#match[aria-busy=false] strong")).to_have_text([f"Match {number}"])
    page.keyboard.press(" ")
    page.evaluate("listen(2)")


def judge(page, key, *numbers):
    for number in numbers:
        hear(page, number)
        page.keyboard.press(key)


def expect_marks(page, marks):
    first_seven = page.locator("#matches li:nth-child(-n + 7) .verdict")
    expect(first_seven).to_have_text([mark.strip(".") for mark in marks.ljust(7, ".")])


def stored(corpus):
    return dict(corpus.sql("SELECT verdict, count(*) FROM verdicts GROUP BY ALL").rows())


def test_two_tabs_share_the_work_and_a_reload_tells_the_truth(tabs, study, monkeypatch):
    monkeypatch.setattr("afdb.views.viewer.verdict_queue._PATIENCE_S", 0.3)
    first, second = tabs(), tabs()
    with study.serve() as viewer:
        for page in (first, second):
            start_judging(page, viewer.url, "age > 50")
        assert not re.search("patient|control|presurgery", first.inner_text("body"))
        with study.store.locked():
            judge(first, "a", 1, 2, 3)
            judge(second, "r", 4, 5)
            first.reload()
            for page in (first, second):
                expect(page.locator("#problem")).to_contain_text("Not saved yet: 5")
                expect_marks(page, "✓✓✓✗✗")
        expect(first.locator("[name=pattern]")).to_have_value(PATTERN)
        expect(first.locator("[name=where]")).to_have_value("age > 50")
        for page in (first, second):
            expect(page.locator("#saving")).to_have_text("All verdicts saved")
            expect(page.locator("#problem")).to_be_hidden()
            expect(page.locator("#match strong")).to_have_text(["Match 6"])
        expect(first.locator("#precision")).to_contain_text("3 of 5")
    assert stored(study) == {"accepted": 3, "rejected": 2}


def test_only_what_was_heard_and_is_unjudged_takes_a_verdict(page, study):
    with study.serve() as viewer:
        start_judging(page, viewer.url, ONE_RECORDING)
        hear(page, 1)
        page.keyboard.type("aaaa")
        expect(page.locator("#match strong")).to_have_text(["Match 2"])
        page.evaluate("listen(0.5)")
        page.keyboard.press("a")
        expect(page.locator("#hint")).to_contain_text("hear the match first")
        page.keyboard.press("ArrowDown")
        judge(page, "a", 3, 4)
        judge(page, "r", 5)
        expect_marks(page, "✓.✓✓✗")
        page.keyboard.press("u")
        expect_marks(page, "✓.✓✓")
        judge(page, "a", 5)

        page.keyboard.press("b")
        expect(page.locator("#counts-card")).to_be_visible()
        page.keyboard.press("b")
        judge(page, "r", 2, 6, 7)
        expect(page.locator("#match")).to_contain_text("No unjudged match is left")
        page.keyboard.type("aa")
        expect_marks(page, "✓✗✓✓✓✗✗")
    assert stored(study) == {"accepted": 4, "rejected": 3}


def test_verdicts_on_a_replaced_recording_are_said_to_be_lost(page, study):
    frames = pl.DataFrame(scores("patient2-pre")[5:], list(FEATURES)).with_row_index("frame")
    frames = frames.with_columns(recording_id=pl.lit("patient2-pre"), speaker_id=pl.lit("patient2"))
    with study.serve() as viewer:
        start_judging(page, viewer.url, ONE_RECORDING)
        judge(page, "a", 1, 2)
        expect_marks(page, "✓✓")
        study.import_("frames", frames, replace=True)
        expect(page.locator("#problem")).to_contain_text("2 verdicts not stored")
        expect(page.locator("#saving")).to_have_text("2 verdicts not stored")
        expect_marks(page, "–" * 7)
        expect(page.locator("#match")).to_contain_text("search again for new ones")
        # A real click is lost if the list is drawn anew between its press and its release.
        page.locator("#matches li").nth(3).dispatch_event("click")
        expect(page.locator("#match .error")).to_contain_text("Search again")
        page.keyboard.press("a")
        expect(page.locator("#hint")).to_contain_text("Not judged")
    assert stored(study) == {}


def test_judging_with_a_full_disk_a_read_only_corpus_and_a_new_server(page, study, monkeypatch):
    def fill_up(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with study.serve() as viewer:
        start_judging(page, viewer.url, ONE_RECORDING)
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", fill_up)
            judge(page, "a", 1)
            expect(page.locator("#problem")).to_contain_text("No space left on device. Not saved yet: 1")
        expect(page.locator("#saving")).to_have_text("All verdicts saved")
        with monkeypatch.context() as patch:
            patch.setattr("os.access", lambda path, mode: mode != os.W_OK)
            expect(page.locator("#problem")).to_contain_text("read-only")
            judge(page, "a", 2)
            expect(page.locator("#hint")).to_contain_text("Not judged. The corpus is read-only")
    expect(page.locator("#problem")).to_contain_text("Judging has stopped")
    with study.serve(port=urlsplit(viewer.url).port):
        expect(page.locator("#problem")).to_contain_text("new address")
        judge(page, "a", 2)
        expect(page.locator("#hint")).to_contain_text("Not judged. afdb was started again")
        expect_marks(page, "✓")
    assert stored(study) == {"accepted": 1}


def test_the_page_follows_the_corpus(page, study, monkeypatch):
    monkeypatch.setattr("afdb.views.viewer.run_routes._PAGE_ROWS", 20)
    monkeypatch.setattr("afdb.views.viewer.run_routes.embedded_figures", lambda run: [])
    with study.serve() as viewer:
        search(page, viewer.url, where="t_stage > 2")
        expect(page.locator("#search-error")).to_contain_text("t_stage > 'T2'")
        search(page, viewer.url, where="role = 'patient'")
        expect(page.locator("#matches")).to_contain_text("patient2")
        page.click("nav >> text=Runs")
        page.click("#run-list td:text('separability')")
        expect(page.locator("#run .title")).to_contain_text("separability")
        page.select_option(".run-table select", "pairs")
        page.click("[aria-label='Next rows']")
        expect(page.locator("#run .pager")).to_contain_text("Rows 21–24 of 24")
        page.click("nav >> text=Speakers")
        expect(page.locator("#corpus")).to_contain_text("10 speakers, 11 recordings")
        study.forget("patient2")
        expect(page.locator("#corpus")).to_contain_text("9 speakers, 10 recordings")
        page.click("nav >> text=Runs")
        expect(page.locator("#run")).to_contain_text("erased")
        expect(page.locator("#counts td")).to_contain_text(["patient", "21"])
        # In the body's plain text, those two cells would read as the speaker's id.
        assert "patient2" not in page.content()


# After `hold`, the page gets only the status. Other replies wait, as the server gave them, until `release`.
HOLD_REPLIES = """() => {
    const fetchNow = fetch;
    let gate;
    window.held = [];
    window.hold = () => (gate = new Promise((open) => (window.release = open)));
    window.fetch = async (url, options) => {
        const waitFor = !url.includes("/status") && gate;
        const response = await fetchNow(url, options);
        if (waitFor) held.push(url.split("?")[0]);
        await waitFor;
        return response;
    };
    window.watch = (text) => {
        const look = () => (window.leaked ||= document.body.innerHTML.includes(text));
        new MutationObserver(look).observe(document.body, { subtree: true, childList: true });
        look();
    };
    addEventListener("corpus-changed", () => (window.told = true));
}"""


def test_an_erased_speaker_leaves_every_tab_at_once_and_no_late_reply_brings_them_back(page, study):
    with study.serve() as viewer:
        search(page, viewer.url, where="age BETWEEN 61 AND 66")
        page.select_option("[name=by]", "speaker_id")
        for part in ("#counts", "#curves", "#matches"):
            expect(page.locator(part)).to_contain_text("patient2")
        page.locator("#matches li", has_text="patient2").first.dispatch_event("click")
        expect(page.locator("#match")).to_contain_text("patient2")
        page.click("nav >> text=Speakers")
        expect(page.locator("#speaker .scene")).to_have_count(2)

        page.evaluate(HOLD_REPLIES)
        page.evaluate("void hold()")
        page.click("#speaker-list td:text('patient2')")
        page.locator("#search").evaluate("(form) => form.requestSubmit()")
        page.wait_for_function("() => ['/api/speaker', '/api/searches'].every((url) => held.includes(url))")
        study.forget("patient2")
        page.wait_for_function("() => window.told")
        page.evaluate("watch('patient2'), release()")
        expect(page.locator("#counts td:first-child")).to_have_text(["control6", "patient3"])
        expect(page.locator("#speaker .title")).to_have_text("control1")
        assert page.evaluate("leaked") is False


def test_a_late_reply_shows_a_listener_nothing_of_an_erased_speaker(page, study):
    with study.serve() as viewer:
        start_judging(page, viewer.url, ONE_RECORDING)
        expect(page.locator("#match strong")).to_have_text(["Match 1"])
        page.evaluate(HOLD_REPLIES)
        page.evaluate("void hold()")
        page.locator("#matches li").nth(4).dispatch_event("click")
        page.wait_for_function("() => held.some((url) => url.endsWith('-4'))")
        study.forget("patient2")
        page.wait_for_function("() => window.told")
        page.evaluate("watch('Match 5</strong>'), release()")
        expect_marks(page, "–" * 7)
        expect(page.locator("#match")).to_contain_text("search again for new ones")
        assert page.evaluate("leaked") is False


def test_the_list_follows_a_change_beyond_its_page_and_keeps_its_place(page, study):
    with study.serve() as viewer:
        search(page, viewer.url, where="age > 50")
        expect(page.locator("#page-title")).to_have_text("Matches 1–25 of 56")
        page.locator("#matches li").nth(2).click()
        page.focus("[name=where]")
        study.forget("patient4")
        expect(page.locator("#page-title")).to_have_text("Matches 1–25 of 49")
        study.correct("patient3", {"age": 40})
        expect(page.locator("#page-title")).to_have_text("Matches 1–25 of 42")
        expect(page.locator("#matches li").nth(2)).to_have_class("current")
        expect(page.locator("[name=where]")).to_be_focused()
        page.click("#next-page")
        expect(page.locator("#matches .who").last).to_contain_text("patient2")


def open_speaker(page, url, find, speaker):
    """The tab opens a speaker by itself, which must not be mistaken for the answer to the click."""
    page.goto(url + "#speakers")
    expect(page.locator("#speaker .title")).to_have_text("control1")
    page.fill("#speaker-filter", find)
    expect(page.locator("#speaker-list tbody tr")).to_have_count(1)
    page.click(f"#speaker-list td:text('{speaker}')")
    expect(page.locator("#speaker .title")).to_have_text(speaker)


def test_a_word_is_marked_and_played_in_both_panes_beside_what_is_left_out(page, study):
    start_s = LEADS["patient3-pre"] / 100
    cough = {
        "recording_id": ["patient3-pre"],
        "tier": "set_aside",
        "start_s": 0.1,
        "end_s": 0.4,
        "label": "cough",
    }
    study.import_("segments", pl.DataFrame(cough))
    study.align()
    with study.serve() as viewer:
        open_speaker(page, viewer.url, "patient3-pre", "patient3")
        expect(page.locator(".recording")).to_contain_text("Left out of every number: 0.3 of")
        page.click(".words span:text('mik')")
        expect(page.locator("#speaker .extent")).to_have_count(2)
        page.wait_for_function("() => sounds.length === 2")
        assert page.evaluate("sounds.flat()") == pytest.approx([0.2, 0.3] * 2)
        assert float(page.input_value(".recording input")) == pytest.approx(start_s + 0.1)
        page.click(".own-speech .aside")
        expect(page.locator(".scene .aside")).to_have_text(["left out: cough"])


def test_stepping_through_sounds(page, bare_study, tmp_path):
    study = copy_of(bare_study, tmp_path)
    start_s = LEADS["patient2-pre"] / 100 + np.arange(24) / 10
    phones = {"start_s": start_s, "end_s": start_s + 0.1, "label": " ".join(WORDS).split()}
    study.import_("segments", pl.DataFrame({"recording_id": "patient2-pre", "tier": "phones", **phones}))
    with study.serve() as viewer:
        page.goto(viewer.url)
        page.wait_for_selector("#examples button")
        page.select_option("[name=find]", "sounds")
        page.fill("[name=phone]", "k")
        page.keyboard.press("Enter")
        expect(page.locator("#matches .when")).to_have_text([f"{start_s[index]:.2f} s" for index in (5, 14)])
        expect(page.locator("#counts tbody")).to_contain_text("patient21")
        expect(page.locator("#measures")).to_contain_text("previous_phonei")
        page.keyboard.press("ArrowDown")
        expect(page.locator("#match .segment")).to_contain_text(["n", "ɔ", "k", "z"])
        page.reload()
        expect(page.locator("#matches .phone")).to_have_text(["k", "k"])


def test_speakers_runs_and_a_pair_of_the_matrix(page, full_study):
    with full_study.serve() as viewer:
        open_speaker(page, viewer.url, "mobile", "patient2")
        expect(page.locator("#speaker .facts")).to_contain_text(MARKUP)
        expect(page.locator("#speaker .scene")).to_have_count(2)

        page.click("nav >> text=Runs")
        page.click("#run-list td:text('separability')")
        expect(page.locator("#run .title")).to_contain_text("separability")
        page.wait_for_selector(".run-table table")  # It pushes the matrix down.
        page.locator(".matrix").click(position={"x": 28 * 2.5, "y": 18 * 3.5})
        ranked = full_study.results(1).table("speakers").sort("rank")
        patient = ranked.filter(role="patient")["speaker_id"][2]
        control = ranked.filter(role="control")["speaker_id"][3]
        expect(page.locator(".pair figcaption strong")).to_have_text(
            [f"Speaker {patient}", f"Speaker {control}"]
        )
        expect(page.locator(".figures img").first).to_be_visible()
        assert not re.search("patient|control", page.url)


def test_a_patients_page_prints_on_at_most_two_sides(page, full_study, tmp_path):
    page.goto(full_study.report(tmp_path / "page.html", speaker="patient1").as_uri())
    expect(page.locator("body")).to_contain_text("What stands out")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) in (1, 2)
