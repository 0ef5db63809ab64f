// The three tabs. The address names only the tab, so that no id enters the browser's history.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { stop } from "./player.js";
import { showRuns } from "./runs.js";
import { showSaving } from "./saving.js";
import { setUpSearch } from "./search.js";
import { showSpeakers } from "./speakers.js";

const TABS = { search: () => {}, speakers: showSpeakers, runs: showRuns };

function showTab() {
  const current = Object.keys(TABS).find((name) => location.hash === `#${name}`) ?? "search";
  for (const name of Object.keys(TABS)) byId(`${name}-tab`).hidden = name !== current;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  }
  stop();
  TABS[current]();
}

try {
  const corpus = await get("corpus");
  byId("corpus").textContent = corpus.description;
  showSaving(corpus.saving);
  setUpSearch(corpus);
  addEventListener("hashchange", showTab);
  showTab();
} catch (error) {
  Object.assign(byId("problem"), { textContent: error.message, hidden: false });
}
