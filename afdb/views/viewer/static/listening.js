// Moving through the matches, hearing them and judging them.

import { get, post } from "./api.js";
import { byId, clear, load, note } from "./dom.js";
import { Listing } from "./listing.js";
import { showMeasures } from "./overview.js";
import { stop } from "./player.js";
import { stage } from "./scene.js";
import { check, outage, showSaving } from "./status.js";

const LOOK_AHEAD = 3;
const NONE_LEFT = "No unjudged match is left. Press B to stop judging and see the precision by role.";
const NONE_LEFT_OF_OLD = "No unjudged match is left in this list. The corpus has changed since: search again for new ones.";

let listing;
// The place of the last match that was chosen, which a repeated search goes back to.
let place = 0;
let scenes = [];
let fetched = {};
// The places of the verdicts that were given in this listing, for U to go back through.
let judgedHere = [];
let actions = Promise.resolve();

// Key presses take effect in order, also while the next page of matches is on its way.
function inTurn(action) {
  actions = actions.then(() => listing && action()).catch((error) => hint(error.message));
}

function hint(text) {
  Object.assign(byId("hint"), { textContent: text ?? "", hidden: !text });
}

// Resolves once the matches are on the screen. Until then the server is asked for nothing else.
export function listenTo(firstPage, keepPlace) {
  const arrived = new Listing(firstPage, (index) => inTurn(() => select(index)));
  const listed = actions.then(() => {
    if (!keepPlace) place = 0;
    listing = arrived;
    judgedHere = [];
    clearStage([]);
    listing.draw();
    return new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
  });
  actions = listed;
  inTurn(async () => (listing.blind ? selectUnjudged() : select((await listing.has(place)) ? place : 0, { aloud: false })));
  return listed;
}

export function showTotal(search, total) {
  inTurn(() => {
    if (listing.search !== search) return;
    listing.total = total;
    listing.draw();
  });
}

function clearStage(content) {
  scenes = [];
  stop();
  hint();
  if (content) load(byId("match"), () => content);
}

async function select(index, { aloud = true } = {}) {
  if (!(await listing.has(index))) return;
  listing.current = place = index;
  listing.finished = false;
  listing.draw();
  clearStage();
  const { match, matches } = listing;
  load(byId("match"), async (isLatest) => {
    // One request at a time, so that a run of keys fetches only the match where it stops.
    await fetched.request?.catch(() => {});
    const answer = isLatest() && (await scenesOf(match));
    if (!isLatest()) return;
    const shown = stage(answer);
    scenes = shown.scenes;
    if (aloud && byId("results").checkVisibility()) scenes[0].play();
    if (matches[index + 1]) scenesOf(matches[index + 1]);
    return shown.nodes;
  });
  if (listing.sounds) showMeasures(match);
  fetchAhead(listing).catch(() => {});
}

async function selectUnjudged(options) {
  const index = await listing.nextUnjudged();
  if (index !== undefined) return select(index, options);
  // One press too many must not overwrite the last verdict.
  listing.finished = true;
  listing.draw();
  clearStage(note(listing.outdated ? NONE_LEFT_OF_OLD : NONE_LEFT));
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

// Whether the server took it. Only then does the page show it.
async function send(match, verdict) {
  const { handle, verdict: seen } = match;
  const { refused, ...saving } = await post("verdicts", [{ handle, verdict, seen }]).catch((error) => {
    check();
    throw new Error(`Not judged. ${error.message}`);
  });
  showSaving(saving);
  if (!refused.length) match.verdict = verdict;
  else await listing.refresh();
  return !refused.length;
}

function whyNot() {
  if (listing.sounds) return "Verdicts are given on the matches of a pattern.";
  if (!listing.blind) return "Verdicts are given blind. Press B to start judging.";
  return outage && `Not judged. ${outage}`;
}

// A key counts for the match that had been heard when it was pressed, and never for the next one.
export function judge(verdict) {
  const [match, scene] = [listing?.match, scenes[0]];
  const heard = scene?.heard;
  inTurn(async () => {
    if (whyNot() || !match) return hint(whyNot());
    if (!heard || scene !== scenes[0]) return hint("Not judged: hear the match first. Space plays it.");
    const taken = await send(match, verdict);
    if (taken) judgedHere.push(listing.current);
    await selectUnjudged();
    if (!taken) hint("That match had just been judged in another tab, and keeps that verdict.");
  });
}

// The verdict on the match that is shown, or else the last one that was given.
export function withdraw() {
  inTurn(async () => {
    if (whyNot()) return hint(whyNot());
    const index = listing.match?.verdict ? listing.current : judgedHere.findLast((each) => listing.matches[each].verdict);
    if (index === undefined) return hint("There is no verdict to withdraw. Go to a judged match first.");
    const taken = await send(listing.matches[index], null);
    await select(index);
    if (!taken) hint("That verdict had just been changed in another tab.");
  });
}

// Take over the verdicts that other tabs and commands have given.
export function refresh() {
  inTurn(async () => {
    const { match, finished } = listing;
    const wasOpen = match && listing.isOpen(match);
    await listing.refresh();
    const overtaken = wasOpen && !listing.isOpen(match);
    if (listing.blind && (overtaken || finished)) await selectUnjudged({ aloud: document.hasFocus() });
    else listing.draw();
  });
  return actions;
}

// After the corpus has changed. Only a listener who is judging keeps the list, without what is gone.
export function dropWhatIsGone() {
  fetched = {};
  if (listing?.withdrawn) {
    clearStage([]);
    for (const id of ["matches", "page-title"]) clear(byId(id));
  }
  refresh();
  inTurn(() => listing.match?.gone && select(listing.current, { aloud: false }));
}

export const next = () => inTurn(() => select(listing.current + 1));
export const previous = () => inTurn(() => select(Math.max(listing.current - (listing.finished ? 0 : 1), 0)));
export const turnPage = (pages) =>
  inTurn(() => select(listing.pageStart + pages * listing.pageSize, { aloud: false }));
export const playScene = (index) => scenes[index]?.play();
export const playMatch = () => scenes[0]?.playMatch();
