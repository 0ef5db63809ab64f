// The runs tab.

import { get } from "./api.js";
import { byId, element, facts, load, note, pagedTable, pick, table } from "./dom.js";
import { pairMatrix } from "./matrix.js";

const WARNINGS = {
  stale: "Stale: the corpus has changed since this run. `afdb rerun` with --current repeats it on today's data.",
  erased: "These results were erased with a speaker. `afdb rerun` with --current makes new ones.",
};

let openRun;

export function showRuns() {
  load(byId("run-list"), async (isLatest) => {
    const runs = await get("runs");
    if (!isLatest()) return;
    byId("run").hidden = !runs.total;
    if (!runs.total) return note("No analysis has been run yet. Start one with `afdb run`.");
    const list = table(runs, ([id]) => showRun(id));
    pick(list, openRun);
    return list;
  });
}

function showRun(id) {
  openRun = id;
  load(byId("run"), async () => {
    const run = await get(`runs/${id}`);
    const heading = [
      element("h2", { className: "title" }, `Run ${id}: ${run.analysis}`),
      WARNINGS[run.status] && element("p", { className: "warning" }, WARNINGS[run.status]),
      facts({ created: `${run.created} UTC`, ...run.parameters }),
    ];
    if (run.status === "erased") return heading;
    return [
      heading,
      tables(id, run.tables),
      run.notes.map((text) => element("p", { className: "warning" }, text)),
      run.matrix && [element("h2", {}, "Pairs"), pairMatrix(run.matrix)],
      element("h2", {}, "Figures"),
      figures(id),
      element("h2", {}, "Methods"),
      element("p", { className: "prose" }, run.methods),
    ];
  });
}

function tables(id, names) {
  const rows = element("div");
  const options = names.map((name) => element("option", { value: name, selected: name === "summary" }, name));
  const choice = element("select", { ariaLabel: "Table" }, options);
  const page = (offset) => get(`runs/${id}/table`, { name: choice.value, offset });
  choice.onchange = () => load(rows, async () => pagedTable(await page(0), page));
  choice.onchange();
  return element("div", { className: "run-table" }, element("h2", {}, "Table ", choice), rows);
}

function figures(id) {
  const node = element("div", { className: "figures" }, note("Drawing…"));
  load(node, async () => {
    const drawn = await get(`runs/${id}/figures`);
    return drawn.map(({ name, source, width }) => element("img", { src: source, alt: name, width }));
  });
  return node;
}
