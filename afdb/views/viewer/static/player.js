// Playing part of a scene's samples, with a moving cursor. One sound plays at a time.

import { percent } from "./dom.js";

let context;
let playing;

export function stop() {
  playing?.end(false);
}

// `from` and `to` are seconds from the first sample. In what comes back, `reached()` is how far the sound
// has come, and `ended` resolves to whether it played to its end.
export function play(samples, rate, from, to, cursor) {
  stop();
  context ??= new AudioContext();
  context.resume();
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  const gain = faded(to - from);
  source.connect(gain).connect(context.destination);
  source.start(0, from, to - from);

  // The clock stands still while the browser allows no sound.
  const began = context.currentTime;
  let stopped = Infinity;
  const reached = () => Math.min(from + Math.min(context.currentTime, stopped) - began, to);
  const ended = new Promise((resolve) => {
    const end = (completed) => {
      stopped = completed ? Infinity : context.currentTime;
      source.onended = playing = undefined;
      source.stop();
      cursor.hidden = true;
      resolve(completed);
    };
    playing = { source, end };
    source.onended = () => end(true);
  });
  cursor.hidden = false;
  (function follow() {
    if (playing?.source !== source) return;
    cursor.style.left = percent(reached() / buffer.duration);
    requestAnimationFrame(follow);
  })();
  return { from, reached, ended };
}

// A cut without a fade clicks, and a click sounds like a plosive's burst.
function faded(duration) {
  const fade = Math.min(0.005, duration / 2);
  const now = context.currentTime;
  const node = new GainNode(context, { gain: 0 });
  node.gain.setValueAtTime(0, now).linearRampToValueAtTime(1, now + fade);
  node.gain.setValueAtTime(1, now + duration - fade).linearRampToValueAtTime(0, now + duration);
  return node;
}
