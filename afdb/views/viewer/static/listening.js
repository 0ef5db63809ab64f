// Moving through the matches, hearing them and judging them.

import { get } from "./api.js";
import { byId, load, note } from "./dom.js";
import { Listing } from "./listing.js";
import { stop } from "./player.js";
import { saveVerdict } from "./saving.js";
import { stage } from "./scene.js";

let listing;
let scenes = [];
let fetched = new Map();
let actions = Promise.resolve();

// Key presses take effect in order, also while the next page of matches is on its way.
function inTurn(action) {
  actions = actions
    .then(() => listing && action())
    .catch((error) => load(byId("match"), () => Promise.reject(error)));
}

export function listenTo(firstPage) {
  actions = actions.then(() => {
    listing = new Listing(firstPage, (index) => inTurn(() => select(index)));
    scenes = [];
    stop();
    listing.draw();
    load(byId("match"), () => []);
  });
  inTurn(async () => select(listing.blind ? await listing.firstUnjudged() : 0, { aloud: listing.blind }));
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
  listing.current = index;
  listing.draw();
  scenes = [];
  stop();
  const { match, matches } = listing;
  load(byId("match"), async (isLatest) => {
    const shown = stage(await scenesOf(match));
    if (!isLatest()) return;
    scenes = shown.scenes;
    if (aloud) scenes[0].play();
    if (matches[index + 1]) scenesOf(matches[index + 1]).catch(() => {});
    return shown.nodes;
  });
  listing.has(index + 3).catch(() => {});
}

// Holds the one match that was asked for last, which is usually the next one, fetched ahead.
function scenesOf({ handle }) {
  const request = fetched.get(handle) ?? get(`matches/${handle}`);
  fetched = new Map([[handle, request]]);
  request.catch(() => fetched.delete(handle));
  return request;
}

async function giveVerdict(verdict) {
  const { match, blind, current } = listing;
  if (!match) return;
  if (!blind) return void (byId("saving").textContent = "Verdicts are given blind: press B to start judging");
  match.verdict = verdict;
  saveVerdict(match.handle, verdict);
  listing.draw();
  if (!verdict) return;
  if (await listing.has(current + 1)) return select(current + 1);
  // Leave the list, so that one press too many cannot overwrite the last verdict.
  listing.current = current + 0.5;
  scenes = [];
  listing.draw();
  load(byId("match"), () => note("That was the last match. Press B to stop judging and see the precision by role."));
}

export const judge = (verdict) => inTurn(() => giveVerdict(verdict));
export const next = () => inTurn(() => select(Math.floor(listing.current) + 1));
export const previous = () => inTurn(() => select(Math.ceil(listing.current) - 1));
export const turnPage = (pages) =>
  inTurn(() => select(listing.pageStart + pages * listing.pageSize, { aloud: false }));
export const playScene = (index) => scenes[index]?.play();
export const playMatch = () => scenes[0]?.playMatch();
