// Stepping through a recording, beside another at the same place in the text.

import { get } from "./api.js";
import { element, load } from "./dom.js";
import { stage } from "./scene.js";

const STEP_S = 1.5;

// Without `beside`, the server picks a control.
export function recordingBrowser(recording, beside) {
  const scenes = element("div");
  const words = element("p", { className: "words" });
  const slider = element("input", { type: "range", min: 0, step: 0.01, value: 0, ariaLabel: "Place in the recording" });

  const show = (start_s, aloud) =>
    load(scenes, async (isLatest) => {
      const answer = await get("recording/scenes", { recording, beside, start_s });
      if (!isLatest()) return;
      const shown = stage(answer);
      const [own] = answer.scenes;
      Object.assign(slider, { max: answer.last_start_s, value: own.start_s });
      markWords(words, own);
      if (aloud) shown.scenes[0].play();
      return shown.nodes;
    });

  const listed = load(words, async () => {
    const spoken = await get("recording/words", { recording });
    return spoken.map((word) => [element("span", { word, onclick: () => show(word.start_s - 0.2, true) }, word.label), " "]);
  });
  listed.then(() => show());
  slider.onchange = () => show(slider.value, true);
  const step = (label, seconds) => element("button", { onclick: () => show(Number(slider.value) + seconds, true) }, label);
  const bar = element("div", { className: "bar" }, step("‹ Earlier", -STEP_S), slider, step("Later ›", STEP_S));
  return element("div", { className: "recording" }, bar, scenes, words);
}

function markWords(words, { start_s, end_s }) {
  for (const span of words.querySelectorAll("span")) {
    span.classList.toggle("current", span.word.end_s > start_s && span.word.start_s < end_s);
  }
}
