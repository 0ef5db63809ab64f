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
export function table({ columns, numeric, rows }, choose) {
  const cells = (tag, values) =>
    values.map((value, index) => element(tag, { className: numeric[index] ? "number" : "" }, value));
  const body = element("tbody", {}, rows.map((row) => element("tr", {}, cells("td", row))));
  if (choose) [...body.rows].forEach((line, index) => makeChoosable(line, () => choose(rows[index])));
  return element(
    "div",
    { className: "table" },
    element("table", {}, element("thead", {}, element("tr", {}, cells("th", columns))), body),
  );
}

// The same, a page at a time. `fetchPage` takes the number of rows to skip.
export function pagedTable(first, fetchPage, choose) {
  const node = element("div");
  const drawn = (page) => {
    const { offset, limit, rows, total } = page;
    const turn = (label, ariaLabel, to) => {
      const onclick = () => load(node, async () => drawn(await fetchPage(to)));
      return element("button", { ariaLabel, onclick, disabled: to < 0 || to >= total }, label);
    };
    const range = note(`Rows ${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`);
    const pager = [turn("‹", "Previous rows", offset - limit), turn("›", "Next rows", offset + limit), range];
    return [table(page, choose), total > rows.length && element("div", { className: "bar pager" }, pager)];
  };
  fill(node, drawn(first));
  return node;
}

// Choose the row of a table that starts with `id`, or else the first.
export function pick(list, id) {
  const lines = [...list.querySelectorAll("tbody tr")];
  (lines.find((line) => line.cells[0].textContent === id) ?? lines[0]).click();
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

// Empty `node`, and drop what is still on its way there.
export function clear(node) {
  latest.delete(node);
  node.ariaBusy = "false";
  fill(node);
}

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
