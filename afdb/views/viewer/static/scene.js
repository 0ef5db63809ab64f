// A stretch of one recording: waveform, spectrogram, feature tracks and tiers on one time axis.

import { element, note, percent } from "./dom.js";
import { bytes, curves, shades, waveform } from "./pictures.js";
import { play } from "./player.js";

const BLACK = [0, 0, 0];
const NAVY = [18, 52, 86];
const SHORTEST_DRAG_S = 0.02;
// A long match counts as heard this far after its anchor.
const HEARD_S = 0.3;
const SLACK_S = 0.01;
const LOOK_MS = 400;

export class Scene {
  #played = [];
  #drawn = performance.now();

  constructor(data) {
    this.data = data;
    this.cursor = element("div", { className: "cursor", hidden: true });
    this.selection = element("div", { className: "selection" });
    this.samples =
      data.sound && Float32Array.from(new Int16Array(bytes(data.sound.samples).buffer), (value) => value / 32768);
    this.node = element("figure", { className: "scene" }, this.#caption(), this.#lanes(), this.#legend());
  }

  // Resolves to whether it played to its end.
  async play(from = this.data.start_s, to = this.data.end_s) {
    const { start_s, end_s, sound } = this.data;
    const [first, last] = [Math.max(from, start_s) - start_s, Math.min(to, end_s) - start_s];
    if (!sound || last <= first) return false;
    this.#played.push(play(this.samples, sound.rate, first, last, this.cursor));
    return this.#played.at(-1).ended;
  }

  playMatch() {
    return this.play(this.data.match?.start_s, this.data.match?.end_s);
  }

  // Whether the sound after the anchor has been played. Imported frames can only be looked at.
  get heard() {
    const { start_s, match, sound, failed } = this.data;
    if (!sound) return !failed && performance.now() - this.#drawn > LOOK_MS;
    const [first, last] = [match.anchor_s - start_s, Math.min(match.end_s, match.anchor_s + HEARD_S) - start_s];
    return this.#played.some(({ from, reached }) => from <= first + SLACK_S && reached() >= last - SLACK_S);
  }

  #share(seconds) {
    const { start_s, end_s } = this.data;
    return Math.min(Math.max((seconds - start_s) / (end_s - start_s), 0), 1);
  }

  #span({ start_s, end_s }) {
    return { left: percent(this.#share(start_s)), width: percent(this.#share(end_s) - this.#share(start_s)) };
  }

  #caption() {
    const { title, role, detail, sound } = this.data;
    return element(
      "figcaption",
      {},
      sound && element("button", { onclick: () => this.play(), ariaLabel: "Play" }, "▶"),
      element("strong", {}, title),
      role && element("span", { className: `role ${role}` }, role),
      element("span", { className: "note", title: detail ?? "" }, detail),
    );
  }

  #lanes() {
    const { sound, silent_because, tracks, features, tiers } = this.data;
    const frames = Object.values(tracks)[0].length;
    const signals = element(
      "div",
      { className: "signals" },
      sound ? this.#soundLanes() : lane("no-audio", [], note(silent_because)),
      lane("tracks", ["1", "0.5", "0"], curves(features.map((name) => tracks[name]), frames)),
      lane("all-tracks", Object.keys(tracks), heatMap(tracks, frames)),
    );
    if (sound) this.#playOnDrag(signals);
    return element(
      "div",
      { className: "lanes" },
      signals,
      tiers.map(({ name, segments }) => lane("tier", [name], segments.map((each) => this.#segment(each)))),
      element("div", { className: "overlay" }, this.#setAside(), this.#matchMarks(), this.selection, this.cursor),
      this.#axis(),
    );
  }

  #soundLanes() {
    const { spectrogram, top_hz } = this.data.sound;
    const labels = [1, 0.75, 0.5, 0.25].map((share) => `${(share * top_hz) / 1000} kHz`);
    return [
      lane("wave", [], waveform(this.samples)),
      lane("spectrogram", [...labels, ""], shades(bytes(spectrogram.levels), spectrogram.columns, BLACK)),
    ];
  }

  #segment(segment) {
    const className = segment.start_s === segment.end_s ? "segment point" : "segment";
    const onclick = () => this.play(segment.start_s, segment.end_s);
    return element("span", { className, title: segment.label, style: this.#span(segment), onclick }, segment.label);
  }

  #setAside() {
    return this.data.set_aside.map((each) =>
      element("div", { className: "aside", style: this.#span(each) }, element("span", {}, `left out${each.label && `: ${each.label}`}`)),
    );
  }

  #matchMarks() {
    const { match } = this.data;
    return (
      match && [
        element("div", { className: "extent", style: this.#span(match) }),
        element("div", { className: "anchor", style: { left: percent(this.#share(match.anchor_s)) } }),
      ]
    );
  }

  #axis() {
    const { start_s, end_s } = this.data;
    const step = [0.1, 0.2, 0.5, 1].find((each) => (end_s - start_s) / each <= 8) ?? 2;
    const ticks = [];
    for (let index = Math.ceil(start_s / step); index * step <= end_s; index++) {
      const style = { left: percent(this.#share(index * step)) };
      ticks.push(element("span", { style }, `${(index * step).toFixed(1)} s`));
    }
    return element("div", { className: "axis" }, ticks);
  }

  #legend() {
    const keys = this.data.features.map((name, index) => element("span", { className: `key track-${index % 5}` }, name));
    const onclick = () => document.body.classList.toggle("with-all-tracks");
    return element("div", { className: "legend" }, keys, element("button", { className: "link", onclick }, "All 28 tracks"));
  }

  // A drag plays what it covers, and a click plays from there on.
  #playOnDrag(signals) {
    const { start_s, end_s } = this.data;
    const timeAt = (event) => {
      const box = signals.getBoundingClientRect();
      return start_s + ((event.clientX - box.left) / box.width) * (end_s - start_s);
    };
    signals.onpointerdown = (down) => {
      const dragged = (event) => [timeAt(down), timeAt(event)].sort((a, b) => a - b);
      signals.setPointerCapture(down.pointerId);
      signals.onpointermove = (event) => {
        const [from, to] = dragged(event);
        Object.assign(this.selection.style, this.#span({ start_s: from, end_s: to }));
      };
      signals.onpointermove(down);
      signals.onpointerup = (event) => {
        const [from, to] = dragged(event);
        signals.onpointermove = signals.onpointerup = null;
        this.play(from, to - from < SHORTEST_DRAG_S ? end_s : to);
      };
    };
  }
}

function lane(kind, labels, content) {
  const gutter = element("div", { className: "gutter" }, labels.map((label) => element("span", { title: label }, label)));
  return element("div", { className: `lane ${kind}` }, gutter, content);
}

const heatMap = (tracks, frames) => shades(Object.values(tracks).flat().map((score) => 255 * score), frames, NAVY);

// One or two scenes side by side, and the server's reason if the second is missing.
export function stage({ scenes, remark }) {
  const drawn = scenes.map((data) => new Scene(data));
  const nodes = [element("div", { className: "stage" }, drawn.map((scene) => scene.node)), remark && note(remark)];
  return { scenes: drawn, nodes };
}
