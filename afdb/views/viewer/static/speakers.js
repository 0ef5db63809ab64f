// The speakers tab.

import { get } from "./api.js";
import { byId, element, facts, fill, load, note, pagedTable, pick, table } from "./dom.js";
import { recordingBrowser } from "./recording.js";

// The speaker and the recording that are open, so that they stay so when the corpus changes.
const open = {};

export function showSpeakers() {
  const filter = byId("speaker-filter");
  filter.oninput = () =>
    load(byId("speaker-list"), async (isLatest) => {
      const find = filter.value;
      const page = (offset) => get("speakers", { find, offset });
      const first = await page(0);
      if (!first.total) return note(find ? "No speaker fits." : "This corpus has no speakers yet. `afdb ingest` adds them.");
      const list = pagedTable(first, page, ([id]) => showSpeaker(id));
      if (isLatest() && !byId("speaker").childElementCount) pick(list, open.speaker);
      return list;
    });
  filter.oninput();
}

function showSpeaker(speaker) {
  open.speaker = speaker;
  load(byId("speaker"), async () => {
    const { about, recordings } = await get("speaker", { speaker });
    const heading = [element("h2", { className: "title" }, speaker), facts(about)];
    if (!recordings.total) return [heading, note("This speaker has no recordings.")];
    const browser = element("div");
    const list = table(recordings, ([recording]) => {
      open.recording = recording;
      fill(browser, recordingBrowser(recording));
    });
    list.classList.add("short");
    pick(list, open.recording);
    return [heading, list, browser];
  });
}
