// Moving through the matches, hearing them and judging them.

import { get } from "./api.js";
import { byId, load, note } from "./dom.js";
import { Listing } from "./listing.js";
import { stop } from "./player.js";
import { saveVerdict } from "./saving.js";
import { stage } from "./scene.js";

const LOOK_AHEAD = 3;

let listing;
let scenes = [];
let fetched = {};
let actions = Promise.resolve();

// Key presses take effect in order, also while the next page of matches is on its way.
function inTurn(action) {
  actions = actions
    .then(() => listing && action())
    .catch((error) => load(byId("match"), () => Promise.reject(error)));
}

// Resolves once the matches are on the screen. Until then the server is asked for nothing else.
export function listenTo(firstPage) {
  const listed = actions.then(() => {
    listing = new Listing(firstPage, (index) => inTurn(() => select(index)));
    scenes = [];
    stop();
    listing.draw();
    byId("blind-only").hidden = true;
    load(byId("match"), () => []);
    return new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
  });
  actions = listed;
  inTurn(async () => select(listing.blind ? await listing.firstUnjudged() : 0, { aloud: listing.blind }));
  return listed;
}

export function showTotal(search, total) {
  inTurn(() => {
    if (listing.search !== search) return;
    listing.total = total;
    listing.draw();
  });
}

async function select(index, { aloud = true } = {}) {
  if (!(await listing.has(index))) return;
  Object.assign(listing, { current: index, finished: false });
  listing.draw();
  scenes = [];
  stop();
  const { match, matches } = listing;
  load(byId("match"), async (isLatest) => {
    // One request at a time, so that a run of keys fetches only the match where it stops.
    await fetched.request?.catch(() => {});
    const answer = isLatest() && (await scenesOf(match));
    if (!isLatest()) return;
    const shown = stage(answer);
    scenes = shown.scenes;
    if (aloud) scenes[0].play();
    if (matches[index + 1]) scenesOf(matches[index + 1]);
    return shown.nodes;
  });
  fetchAhead(listing).catch(() => {});
}

// A search answers with its first matches, which may not fill the page.
async function fetchAhead(own) {
  const [count, more] = [own.matches.length, own.more];
  await own.has(Math.max(own.current + LOOK_AHEAD, own.pageStart + own.pageSize - 1));
  if (own === listing && (count < own.pageStart + own.pageSize || more !== own.more)) own.draw();
}

// The last answer is kept. It is usually for the next match, fetched ahead.
function scenesOf({ handle }) {
  if (fetched.handle !== handle) {
    fetched = { handle, request: get(`matches/${handle}`) };
    fetched.request.catch(() => (fetched = {}));
  }
  return fetched.request;
}

async function giveVerdict(verdict) {
  const { match, blind, current, finished } = listing;
  byId("blind-only").hidden = blind;
  if (!match || !blind || finished) return;
  match.verdict = verdict;
  saveVerdict(match.handle, verdict);
  listing.draw();
  if (!verdict) return;
  if (await listing.has(current + 1)) return select(current + 1);
  // One press too many must not overwrite the last verdict.
  listing.finished = true;
  scenes = [];
  load(byId("match"), () => note("That was the last match. Press B to stop judging and see the precision by role."));
}

export const judge = (verdict) => inTurn(() => giveVerdict(verdict));
export const next = () => inTurn(() => select(listing.current + 1));
export const previous = () => inTurn(() => select(listing.current - (listing.finished ? 0 : 1)));
export const turnPage = (pages) =>
  inTurn(() => select(listing.pageStart + pages * listing.pageSize, { aloud: false }));
export const playScene = (index) => scenes[index]?.play();
export const playMatch = () => scenes[0]?.playMatch();
