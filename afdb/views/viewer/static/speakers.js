// The speakers tab.

import { get } from "./api.js";
import { byId, element, facts, fill, load, note, table } from "./dom.js";
import { recordingBrowser } from "./recording.js";

const LISTED = 300;

export function showSpeakers() {
  load(byId("speaker-list"), async () => {
    const speakers = await get("speakers");
    if (!speakers.total) return note("This corpus has no speakers yet. `afdb ingest` adds them.");
    const list = element("div");
    const filter = byId("speaker-filter");
    filter.oninput = () => {
      const wanted = filter.value.trim().toLowerCase();
      const rows = speakers.rows.filter((row) => row.join(" ").toLowerCase().includes(wanted));
      const found = { ...speakers, rows: rows.slice(0, LISTED), total: rows.length };
      fill(list, rows.length ? table(found, ([id]) => showSpeaker(id)) : note("No speaker fits."));
    };
    filter.oninput();
    if (!byId("speaker").childElementCount) list.querySelector("tbody tr")?.click();
    return list;
  });
}

function showSpeaker(speaker) {
  load(byId("speaker"), async () => {
    const { about, recordings } = await get("speaker", { speaker });
    const heading = [element("h2", { className: "title" }, speaker), facts(about)];
    if (!recordings.total) return [heading, note("This speaker has no recordings.")];
    const browser = element("div");
    const list = table(recordings, ([recording]) => fill(browser, recordingBrowser(recording)));
    list.classList.add("short");
    list.querySelector("tbody tr").click();
    return [heading, list, browser];
  });
}
