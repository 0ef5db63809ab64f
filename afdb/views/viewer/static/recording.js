// Stepping through a recording, beside another at the same place in the text.

import { get } from "./api.js";
import { element, fill, load, note, percent } from "./dom.js";
import { stage } from "./scene.js";

const STEP_S = 1.5;
const LEAD_S = 0.2;
const BETWEEN_WORDS_MS = 300;

// Without `beside`, the server picks a control.
export function recordingBrowser(recording, beside) {
  const [scenes, whole] = [element("div"), element("div")];
  const words = element("p", { className: "words" });
  const slider = element("input", { type: "range", min: 0, step: 0.01, value: 0, ariaLabel: "Place in the recording" });

  // `place` has a `start_s`, or the number of a `word`.
  const show = (place) =>
    load(scenes, async (isLatest) => {
      const answer = await get("recording/scenes", { recording, beside, ...place });
      if (!isLatest()) return;
      const shown = stage(answer);
      const [own] = answer.scenes;
      Object.assign(slider, { max: answer.last_start_s, value: own.start_s });
      markWords(words, own, place?.word);
      if (own.match) playInTurn(shown.scenes, isLatest);
      else if (place) shown.scenes[0].play();
      return shown.nodes;
    });

  const listed = load(whole, async () => {
    const outline = await get("recording", { recording });
    const spoken = outline.words.map((word, index) => element("span", { word, onclick: () => show({ word: index }) }, word.label));
    fill(words, spoken.map((span) => [span, " "]));
    return ownSpeech(outline, (seconds) => show({ start_s: seconds - LEAD_S }));
  });
  listed.then(() => show());
  slider.onchange = () => show({ start_s: slider.value });
  const step = (label, seconds) =>
    element("button", { onclick: () => show({ start_s: Number(slider.value) + seconds }) }, label);
  const bar = element("div", { className: "bar" }, step("‹ Earlier", -STEP_S), slider, step("Later ›", STEP_S));
  return element("div", { className: "recording" }, whole, bar, scenes, words);
}

async function playInTurn([own, other], isLatest) {
  if (!(await own.playMatch())) return;
  await new Promise((resume) => setTimeout(resume, BETWEEN_WORDS_MS));
  if (isLatest() && other?.node.checkVisibility()) other.playMatch();
}

// The whole recording as a strip. What is set aside is hatched, and a click goes there.
function ownSpeech({ duration_s, set_aside }, goTo) {
  const marks = set_aside.map(({ start_s, end_s, label }) => {
    const title = `${label}, ${start_s.toFixed(1)} to ${end_s.toFixed(1)} s`;
    const style = { left: percent(start_s / duration_s), width: percent((Math.min(end_s, duration_s) - start_s) / duration_s) };
    return element("button", { className: "aside", title, ariaLabel: title, style, onclick: () => goTo(start_s) });
  });
  const seconds = set_aside.reduce((sum, each) => sum + Math.min(each.end_s, duration_s) - each.start_s, 0);
  const kinds = [...new Set(set_aside.map((each) => each.label))].join(", ");
  const leftOut = `Left out of every number: ${seconds.toFixed(1)} of ${duration_s.toFixed(1)} s (${kinds}). A tier named set_aside corrects this.`;
  return [
    element("div", { className: "own-speech" }, marks),
    note(marks.length ? leftOut : "The whole recording counts as the speaker's own speech."),
  ];
}

function markWords(words, { start_s, end_s }, chosen) {
  words.querySelectorAll("span").forEach((span, index) => {
    span.classList.toggle("current", span.word.end_s > start_s && span.word.start_s < end_s);
    span.classList.toggle("chosen", index === chosen);
  });
}
