// Counts, group curves and precision for the current search.

import { get } from "./api.js";
import { byId, element, facts, fill, load, note, number, pagedTable, shape } from "./dom.js";

const [WIDTH, HEIGHT] = [420, 138];
const MARGIN = { left: 28, right: 14, top: 6, bottom: 20 };

export function showGroups({ search, sounds }, by, onTotal) {
  const counted = (offset) => get(`searches/${search}/counts`, { by, offset });
  const counting = counted(0);
  load(byId("counts"), async (isLatest) => {
    const { counts, total, notes } = await counting;
    onTotal(search, total);
    if (isLatest()) fill(byId("notes"), notes.map((text) => element("p", { className: "warning" }, text)));
    return pagedTable(counts, async (offset) => (await counted(offset)).counts);
  });
  if (sounds) return;
  load(byId("curves"), async () => {
    await counting; // The curves take longer, and would slow the counts down.
    return groupCurves(await get(`searches/${search}/curves`, { by }));
  });
}

export function showPrecision(search) {
  load(byId("precision"), async () => {
    const [overall, ...byRole] = await get(`searches/${search}/precision`);
    if (!overall) return note("No verdicts on this pattern yet. Press B to judge a shuffled sample of its matches.");
    const line = (row) => `${row.role}: ${whole(row.precision)} ${interval(row)}, ${row.accepted} of ${row.judged}`;
    return [
      element("p", {}, element("strong", { className: "figure" }, whole(overall.precision)), " ", interval(overall)),
      element("p", {}, `${number(overall.accepted)} of ${number(overall.judged)} judged matches accepted`),
      byRole.map((row) => note(line(row))),
    ];
  });
}

let measuring = Promise.resolve();

// A recording's first token may take a second to measure, so one request runs at a time.
export function showMeasures({ handle }) {
  load(byId("measures"), async (isLatest) => {
    const request = measuring.then(() => isLatest() && get(`matches/${handle}/measures`));
    measuring = request.catch(() => {});
    return facts(await request);
  });
}

const whole = (share) => `${Math.round(100 * share)}%`;

const interval = ({ low, high }) => (low === null ? "" : `(95% CI ${Math.round(100 * low)}–${whole(high)})`);

function groupCurves({ times_ms, feature, before, groups, remark }) {
  if (!groups.length) return note(remark);
  const [first, last] = [times_ms[0], times_ms.at(-1)];
  const x = (time) => MARGIN.left + ((time - first) / (last - first)) * (WIDTH - MARGIN.left - MARGIN.right);
  const y = (score) => MARGIN.top + (1 - score) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const points = (scores) => scores.flatMap((score, index) => (score === null ? [] : `${x(times_ms[index])},${y(score)}`));
  const chart = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Mean ${feature} round the anchor` },
    [0, 0.5, 1].map((score) => [
      shape("line", { x1: x(first), x2: x(last), y1: y(score), y2: y(score), class: "grid" }),
      shape("text", { x: x(first) - 5, y: y(score) + 4, "text-anchor": "end" }, String(score)),
    ]),
    shape("line", { x1: x(0), x2: x(0), y1: y(0), y2: y(1), class: "grid" }),
    [-100, 0, 100].map((time) => shape("text", { x: x(time), y: HEIGHT - 5, "text-anchor": "middle" }, `${time} ms`)),
    groups.map((group) =>
      shape(
        "g",
        { color: group.colour },
        shape("polygon", { points: [...points(group.high), ...points(group.low).reverse()].join(" ") }),
        group.before && shape("polyline", { points: points(group.before).join(" "), class: "before" }),
        shape("polyline", { points: points(group.mean).join(" ") }),
      ),
    ),
  );
  const keys = groups.map(({ name, colour, speakers }) =>
    element("span", { className: "key", style: { color: colour }, title: `${speakers} speakers` }, `${name} (${speakers})`),
  );
  const lines = `Solid: ${feature}.${before ? ` Dashed: ${before}.` : ""}`;
  return [chart, element("div", { className: "legend" }, keys, note(`${lines} ${remark}`))];
}
