// The separability matrix. A cell opens its patient and its control side by side.

import { element, fill, note, percent } from "./dom.js";
import { shades } from "./pictures.js";
import { recordingBrowser } from "./recording.js";

const NAVY = [18, 52, 86];
const MOVES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// With more speakers than this on a side, ids and grid lines would not fit.
const MOST_PATIENTS = 60;
const MOST_CONTROLS = 26;

const within = (value, count) => Math.min(Math.max(Math.floor(value), 0), count - 1);

function labels(side, speakers, most) {
  const ids = speakers.length > most ? [] : speakers.map((each) => each.speaker_id);
  return element("div", { className: `ids ${side}` }, ids.map((id) => element("span", { title: id }, id)));
}

// `values` has a row for each control and a column for each patient. As in the figure, white is separable.
export function pairMatrix({ groups, patients, controls, values }) {
  const canvas = shades(values.flat().map((value) => 255 * (1 - value)), patients.length, NAVY);
  const cell = { width: percent(1 / patients.length), height: percent(1 / controls.length) };
  const marker = element("div", { className: "marker", style: cell, hidden: true });
  const ruled = patients.length <= MOST_PATIENTS && controls.length <= MOST_CONTROLS;
  const rules = ruled && element("div", { className: "rules", style: { backgroundSize: `${cell.width} ${cell.height}` } });
  const grid = element("div", { className: "matrix", tabIndex: 0 }, canvas, rules, marker);
  const readout = note(`Across: ${groups[0]}. Down: ${groups[1]}. Lighter pairs separate better. Click a cell to hear its pair.`);
  const pair = element("div", { className: "pair" });
  let [column, row] = [0, 0];

  const describe = () => {
    const value = values[row][column]?.toFixed(2) ?? "unknown";
    return `${patients[column].speaker_id} and ${controls[row].speaker_id}: separability ${value}`;
  };
  const point = (across, down) => {
    [column, row] = [within(across, patients.length), within(down, controls.length)];
    Object.assign(marker.style, { left: percent(column / patients.length), top: percent(row / controls.length) });
    marker.hidden = false;
    readout.textContent = describe();
  };
  const open = () => {
    const browser = recordingBrowser(patients[column].recording_id, controls[row].recording_id);
    fill(pair, element("h2", {}, describe()), browser);
    pair.scrollIntoView({ block: "nearest" });
  };

  grid.onpointermove = ({ clientX, clientY }) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    point(((clientX - left) / width) * patients.length, ((clientY - top) / height) * controls.length);
  };
  grid.onclick = (event) => {
    grid.onpointermove(event);
    open();
  };
  grid.onkeydown = (event) => {
    if (event.key === "Enter") open();
    if (!MOVES[event.key]) return;
    event.preventDefault();
    point(column + MOVES[event.key][0], row + MOVES[event.key][1]);
  };

  const style = {
    gridTemplateColumns: `auto minmax(0, ${28 * patients.length}px)`,
    gridTemplateRows: `${Math.min(18 * controls.length, 320)}px auto`,
  };
  const sides = [labels("down", controls, MOST_CONTROLS), grid, labels("across", patients, MOST_PATIENTS)];
  return [element("div", { className: "labelled-matrix", style }, sides), readout, pair];
}
