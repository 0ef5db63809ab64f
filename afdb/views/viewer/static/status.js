// Following the server: whether verdicts are stored, and whether the corpus has changed.
// The window hears "corpus-changed" and "verdicts-changed", whichever tab or command made the change.

import { announceChange, get } from "./api.js";
import { byId, element, fill, number } from "./dom.js";

const POLL_MS = 500;

let last;
let saving = { given: 0, waiting: 0, lost: 0 };
let lostAndSeen = 0;
let turns = 0;

// Why nothing can be judged now, if so.
export let outage;

export async function follow() {
  await check();
  addEventListener("focus", check);
  (async () => {
    for (;;) {
      await new Promise((resume) => setTimeout(resume, POLL_MS));
      await check();
    }
  })();
}

export async function check() {
  const turn = ++turns;
  const status = await get("status").catch((error) => ({ error }));
  if (turn !== turns) return;
  outage = status.error?.message;
  document.body.classList.toggle("offline", Boolean(outage));
  if (outage) return showOutage();
  showSaving(status.saving);
  const before = last;
  last = status;
  if (before && before.data !== status.data) announceChange();
  if (before && before.verdicts !== status.verdicts) dispatchEvent(new Event("verdicts-changed"));
}

// A status that was asked for earlier must not overrule this one.
export function showSaving(latest) {
  turns++;
  saving = latest;
  const { given, waiting, lost, problem } = saving;
  const saved = lost ? `${verdicts(lost)} not stored` : given ? "All verdicts saved" : "";
  byId("saving").textContent = waiting ? `Saving ${verdicts(waiting)}…` : saved;
  const dismiss = () => {
    lostAndSeen = lost;
    showSaving(saving);
  };
  const loss = `${verdicts(lost)} not stored: somebody else judged first, or the recording was replaced or removed. Search again to judge what is there now. `;
  showProblem(
    problem && `${problem}${waiting ? ` Not saved yet: ${waiting}.` : ""} `,
    lost > lostAndSeen && [loss, element("button", { className: "link", onclick: dismiss }, "Dismiss")],
  );
}

function showOutage() {
  byId("saving").textContent = "Not connected";
  const doubt = saving.waiting ? ` Its terminal says whether it could save the last ${verdicts(saving.waiting)}.` : "";
  showProblem(`${outage} Judging has stopped.${doubt}`);
}

// Drawn only when it changes, so that a screen reader says it once.
function showProblem(...parts) {
  const drawn = element("span", {}, parts);
  if (byId("problem").textContent !== drawn.textContent) fill(byId("problem"), drawn);
  byId("problem").hidden = !drawn.textContent;
}

const verdicts = (count) => `${number(count)} ${count === 1 ? "verdict" : "verdicts"}`;
