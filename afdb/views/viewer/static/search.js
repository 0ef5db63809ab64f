// The search tab: its form and its keys.

import { get, post } from "./api.js";
import { byId, clear, element, fill, note } from "./dom.js";
import {
  dropWhatIsGone, judge, listenTo, next, playMatch, playScene, previous, refresh, showTotal, turnPage, withdraw,
} from "./listening.js";
import { showGroups, showPrecision } from "./overview.js";

const form = byId("search");
let wanted;
let shown;
let searches = 0;
let answering;

const KEYS = {
  arrowdown: next,
  arrowup: previous,
  j: next,
  k: previous,
  arrowright: () => turnPage(1),
  arrowleft: () => turnPage(-1),
  " ": () => playScene(0),
  c: () => playScene(1),
  m: playMatch,
  a: () => judge("accepted"),
  r: () => judge("rejected"),
  u: withdraw,
  b: () => findsSounds() || byId("blind").click(),
};

export function offerChoices({ columns, tasks }) {
  const offer = (select, names, usual) => {
    const chosen = names.includes(select.value) ? select.value : usual;
    fill(select, names.map((name) => element("option", { value: name, selected: name === chosen }, name)));
  };
  offer(form.elements.by, columns, "role");
  offer(form.elements.task, tasks, "reading");
  byId("task").hidden = tasks.every((task) => task === "reading");
}

export function setUpSearch({ patterns }) {
  fill(byId("named-patterns"), patterns.map(({ name, text }) => element("option", { value: name }, text)));
  fill(byId("examples"), patterns.map(example));
  form.onsubmit = (event) => {
    event.preventDefault();
    search(typed(!findsSounds() && (shown?.blind ?? false)));
  };
  form.elements.find.onchange = showFields;
  form.elements.by.onchange = () => shown && showCounts();
  form.elements.verdicts.onchange = form.elements.task.onchange = () => shown && form.requestSubmit();
  byId("blind").onclick = () => form.reportValidity() && search(typed(!shown?.blind));
  byId("previous-page").onclick = () => turnPage(-1);
  byId("next-page").onclick = () => turnPage(1);
  for (const button of document.querySelectorAll("[data-verdict]")) {
    button.onclick = () => (button.dataset.verdict ? judge(button.dataset.verdict) : withdraw());
  }
  addEventListener("keydown", onKey);
  addEventListener("verdicts-changed", followVerdicts);
  addEventListener("corpus-changed", followCorpus);
  // After a click, Space should play the match and not press that button again.
  byId("results").onclick = (event) => event.detail && focusList();
  restore();
}

// The browser keeps only the search's number, since a filter may name a patient.
async function restore() {
  const number = sessionStorage.getItem("search");
  const asked = number && (await get(`searches/${number}/form`).catch(() => {}));
  if (!asked?.find || searches) return;
  for (const field of form.elements) if (field.name in asked) field.value = asked[field.name];
  showFields();
  search(asked);
}

async function followVerdicts() {
  await answering; // A list that is on its way may lack the verdict too.
  if (!shown || shown.sounds) return;
  await refresh();
  showPrecision(shown.search);
}

// What is shown goes at once, since the new search may be slow or fail. Only a listener is not interrupted.
function followCorpus() {
  if (!shown?.blind) clearNumbers();
  dropWhatIsGone();
  const judging = shown?.blind && shown.asked === wanted;
  if (wanted && !judging) search(wanted, { again: true });
}

function clearNumbers() {
  for (const id of ["counts", "curves", "precision", "notes", "measures"]) clear(byId(id));
}

const findsSounds = () => form.elements.find.value === "sounds";

function showFields() {
  document.body.classList.toggle("finding-sounds", findsSounds());
  form.elements.pattern.required = !findsSounds();
}

function typed(blind) {
  const fields = [...form.elements].filter((field) => field.name);
  return { ...Object.fromEntries(fields.map(({ name, value }) => [name, value])), blind };
}

function example({ name, text, description }) {
  const onclick = () => {
    form.elements.find.value = "pattern";
    form.elements.pattern.value = text;
    showFields();
    form.requestSubmit();
  };
  return element("button", { onclick }, element("strong", {}, name), element("code", {}, text), note(description));
}

const focusList = () => byId("matches").focus({ preventScroll: true });

const showCounts = () => showGroups(shown, form.elements.by.value, showTotal);

// Asking `again` keeps the place in the list, and leaves the keyboard where the user has it.
async function search(asked, { again = false } = {}) {
  wanted = asked;
  const turn = ++searches;
  byId("results").ariaBusy = "true";
  answering = post("searches", asked).catch((error) => ({ error }));
  const answer = await answering;
  if (turn !== searches) return;
  byId("results").ariaBusy = "false";
  Object.assign(byId("search-error"), { textContent: answer.error?.message, hidden: !answer.error });
  byId("results").hidden = Boolean(answer.error);
  if (answer.error) return;
  const keepPlace = asked === shown?.asked;
  shown = Object.assign(answer, { asked, sounds: asked.find === "sounds" });
  sessionStorage.setItem("search", answer.search);
  showMode(answer);
  const listed = listenTo(answer, keepPlace);
  if (!again) focusList();
  await listed;
  if (shown !== answer) return;
  if (!answer.sounds) showPrecision(answer.search);
  if (!answer.blind) return showCounts();
  const { total } = await get(`searches/${answer.search}/total`).catch(() => ({ total: null }));
  showTotal(answer.search, total);
}

function showMode({ blind, sounds }) {
  byId("welcome").hidden = true;
  // The last search's numbers must not stand beside this one's matches.
  clearNumbers();
  byId("counts-card").hidden = blind;
  byId("curves-card").hidden = blind || sounds;
  byId("precision-card").hidden = sounds;
  byId("measures-card").hidden = !sounds;
  byId("judging-card").hidden = !blind;
  form.elements.by.disabled = form.elements.verdicts.disabled = blind;
  Object.assign(byId("blind"), { ariaPressed: String(blind), textContent: blind ? "Stop judging" : "Judge blind" });
  document.body.classList.toggle("judging", blind);
}

function onKey(event) {
  const key = event.key?.toLowerCase();
  const typing = event.target.matches("input, select") || (key === " " && event.target.matches("button"));
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (!Object.hasOwn(KEYS, key) || typing || modified || !byId("results").checkVisibility()) return;
  event.preventDefault();
  // A key that is held down must not judge matches that nobody has heard.
  if (!event.repeat || key.startsWith("arrow")) KEYS[key]();
}
