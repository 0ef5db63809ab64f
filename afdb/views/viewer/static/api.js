// Asking the server. Every request carries the token of the page's own address.

const token = new URLSearchParams(location.search).get("token");

function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== null);
  return `/api/${path}?${new URLSearchParams([...given, ["token", token]])}`;
}

async function answer(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The viewer does not answer. Is `afdb serve` still running?");
  });
  const body = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const get = (path, parameters) => answer(address(path, parameters));

export const post = (path, body) =>
  answer(address(path), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
