// The separability matrix. A cell opens its patient and its control side by side.

import { element, fill, note, percent } from "./dom.js";
import { shades } from "./pictures.js";
import { recordingBrowser } from "./recording.js";

const NAVY = [18, 52, 86];
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const within = (value, count) => Math.min(Math.max(Math.floor(value), 0), count - 1);

// `values` has a row for each control and a column for each patient.
export function pairMatrix({ patients, controls, values }) {
  const canvas = shades(values.flat().map((value) => 255 * value), patients.length, NAVY);
  const size = { width: percent(1 / patients.length), height: percent(1 / controls.length) };
  const marker = element("div", { className: "marker", style: size, hidden: true });
  const style = { maxWidth: `${28 * patients.length}px`, height: `${Math.min(22 * controls.length, 260)}px` };
  const grid = element("div", { className: "matrix", tabIndex: 0, style }, canvas, marker);
  const readout = note("Patients run across and controls down; darker pairs separate better. Click a cell to hear its pair.");
  const pair = element("div", { className: "pair" });
  let [column, row] = [0, 0];

  const describe = () =>
    `${patients[column].speaker_id} and ${controls[row].speaker_id}: separability ${values[row][column]?.toFixed(2) ?? "unknown"}`;
  const point = (across, down) => {
    [column, row] = [within(across, patients.length), within(down, controls.length)];
    Object.assign(marker.style, { left: percent(column / patients.length), top: percent(row / controls.length) });
    marker.hidden = false;
    readout.textContent = describe();
  };
  const pointAt = (event) => {
    const box = canvas.getBoundingClientRect();
    point(((event.clientX - box.left) / box.width) * patients.length, ((event.clientY - box.top) / box.height) * controls.length);
  };
  const open = () =>
    fill(pair, element("h2", {}, describe()), recordingBrowser(patients[column].recording_id, controls[row].recording_id));

  grid.onpointermove = pointAt;
  grid.onclick = (event) => {
    pointAt(event);
    open();
  };
  grid.onkeydown = (event) => {
    if (event.key === "Enter") open();
    if (!MOVES[event.key]) return;
    event.preventDefault();
    point(column + MOVES[event.key][0], row + MOVES[event.key][1]);
  };
  return [grid, readout, pair];
}
