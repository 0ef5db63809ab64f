// Playing part of a scene's samples, with a moving cursor. One sound plays at a time.

import { percent } from "./dom.js";

let context;
let playing;

export function stop() {
  if (!playing) return;
  playing.source.stop();
  playing.cursor.hidden = true;
  playing = undefined;
}

// `from` and `to` are seconds from the first sample.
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

  const mine = (playing = { source, cursor });
  const began = context.currentTime;
  source.onended = () => playing === mine && stop();
  cursor.hidden = false;
  (function follow() {
    if (playing !== mine) return;
    cursor.style.left = percent(Math.min(from + context.currentTime - began, to) / buffer.duration);
    requestAnimationFrame(follow);
  })();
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
