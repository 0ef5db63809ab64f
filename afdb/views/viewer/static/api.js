// Asking the server. Every request carries the token of the page's own address.

const token = new URLSearchParams(location.search).get("token");

const NO_ANSWER = "afdb does not answer. Is it still running?";
const RESTARTED = "afdb was started again, so this tab no longer works. Open the new address that it printed.";

function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== null);
  return `/api/${path}?${new URLSearchParams([...given, ["token", token]])}`;
}

async function answer(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(NO_ANSWER);
  });
  const body = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(response.status === 403 ? RESTARTED : body.error);
  return body;
}

// How often the page has heard that the corpus changed. What dates from before may show an erased speaker.
export let corpusChanges = 0;

export function announceChange() {
  corpusChanges++;
  dispatchEvent(new Event("corpus-changed"));
}

// An answer that a change of the corpus has overtaken is asked for again.
export async function get(path, parameters) {
  const before = corpusChanges;
  const asked = answer(address(path, parameters));
  await asked.catch(() => {});
  return before === corpusChanges ? asked : get(path, parameters);
}

export const post = (path, body) =>
  answer(address(path), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
