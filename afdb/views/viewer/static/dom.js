// Building elements. Strings become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function element(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  Object.assign(node.style, style);
  node.append(...present(children));
  return node;
}

export function shape(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...present(children));

export const note = (text) => element("p", { className: "note" }, text);

export const number = (value) => value.toLocaleString("en");

export const percent = (share) => `${100 * share}%`;

export function facts(values) {
  const pairs = Object.entries(values).map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value)),
  );
  return element("dl", { className: "facts" }, pairs);
}

// A table as the server's `shown_table` gives it. With `choose`, its rows can be picked.
export function table({ columns, numeric, rows, total }, choose) {
  const cells = (tag, values) =>
    values.map((value, index) => element(tag, { className: numeric[index] ? "number" : "" }, value));
  const body = element("tbody", {}, rows.map((row) => element("tr", {}, cells("td", row))));
  if (choose) [...body.rows].forEach((line, index) => makeChoosable(line, () => choose(rows[index])));
  return element(
    "div",
    { className: "table" },
    element("table", {}, element("thead", {}, element("tr", {}, cells("th", columns))), body),
    total > rows.length && note(`The first ${number(rows.length)} of ${number(total)} rows.`),
  );
}

function makeChoosable(line, choose) {
  line.tabIndex = 0;
  line.onkeydown = (event) => event.key === "Enter" && line.click();
  line.onclick = () => {
    for (const other of line.parentNode.rows) other.classList.toggle("current", other === line);
    choose();
  };
}

const latest = new WeakMap();

// Fill `node` with what `make` resolves to, or with its error. A later call overrules an earlier one.
export async function load(node, make) {
  const turn = Symbol();
  const isLatest = () => latest.get(node) === turn;
  latest.set(node, turn);
  node.ariaBusy = "true";
  let content;
  try {
    content = await make(isLatest);
  } catch (error) {
    content = element("p", { className: "error" }, error.message);
  }
  if (!isLatest()) return;
  fill(node, content);
  node.ariaBusy = "false";
}
