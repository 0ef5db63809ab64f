// The three tabs. The address names only the tab, so that no id enters the browser's history.

import { get } from "./api.js";
import { byId, clear } from "./dom.js";
import { stop } from "./player.js";
import { showRuns } from "./runs.js";
import { offerChoices, setUpSearch } from "./search.js";
import { showSpeakers } from "./speakers.js";
import { check, follow } from "./status.js";

const TABS = { search: () => {}, speakers: showSpeakers, runs: showRuns };
// The tabs that show the corpus as it is now.
const drawn = new Set();

function drawTab() {
  const current = Object.keys(TABS).find((name) => location.hash === `#${name}`) ?? "search";
  for (const name of Object.keys(TABS)) byId(`${name}-tab`).hidden = name !== current;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  }
  if (!drawn.has(current)) TABS[current]();
  drawn.add(current);
}

async function describeCorpus() {
  const corpus = await get("corpus");
  byId("corpus").textContent = corpus.description;
  offerChoices(corpus);
  return corpus;
}

addEventListener("corpus-changed", () => {
  // What a hidden tab holds may be about somebody who has been erased.
  for (const id of ["speaker-list", "speaker", "run-list", "run"]) clear(byId(id));
  drawn.clear();
  drawTab();
  describeCorpus().catch(check);
});

await follow();
addEventListener("hashchange", () => {
  stop();
  drawTab();
  check();
});
// If this fails, the status says why.
const corpus = await describeCorpus().catch(check);
drawTab();
if (corpus) setUpSearch(corpus);
