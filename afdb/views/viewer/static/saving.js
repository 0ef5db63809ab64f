// Sending verdicts in order, and saying truthfully whether they are stored yet.

import { post } from "./api.js";
import { byId } from "./dom.js";

const POLL_MS = 300;

const unsent = [];
let sending = false;

export function saveVerdict(handle, verdict) {
  unsent.push({ handle, verdict });
  byId("saving").textContent = "Saving…";
  if (!sending) sendAll();
}

export function showSaving({ waiting, problem }) {
  const count = waiting ? ` Not saved yet: ${waiting}.` : "";
  Object.assign(byId("problem"), { textContent: problem + count, hidden: !problem });
}

// An empty batch only asks how many verdicts the server still has to commit.
async function sendAll() {
  sending = true;
  for (;;) {
    const batch = unsent.slice();
    try {
      const status = await post("verdicts", batch);
      unsent.splice(0, batch.length);
      showSaving(status);
      if (unsent.length) continue;
      if (!status.waiting) break;
    } catch (error) {
      showSaving({ waiting: unsent.length, problem: error.message });
    }
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
  sending = false;
  byId("saving").textContent = "All verdicts saved";
  dispatchEvent(new Event("verdicts-saved"));
}

addEventListener("beforeunload", (event) => unsent.length && event.preventDefault());
