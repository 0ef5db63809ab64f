// The drawings of a scene. Each stretches to the width of its lane.

import { element, shape } from "./dom.js";

const WAVE_COLUMNS = 700;

export const bytes = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

// Levels from 0 to 255, row by row, as shades from white to `ink`.
export function shades(levels, columns, ink) {
  const canvas = element("canvas", { width: columns, height: levels.length / columns });
  const image = new ImageData(canvas.width, canvas.height);
  levels.forEach((level, index) => {
    for (let channel = 0; channel < 3; channel++) {
      image.data[4 * index + channel] = 255 - (level / 255) * (255 - ink[channel]);
    }
    image.data[4 * index + 3] = 255;
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

const stretched = (viewBox, ...children) => shape("svg", { viewBox, preserveAspectRatio: "none" }, children);

export function waveform(samples) {
  const step = Math.ceil(samples.length / WAVE_COLUMNS);
  const upper = [];
  const lower = [];
  for (let start = 0; start < samples.length; start += step) {
    const part = samples.subarray(start, start + step);
    upper.push(`${start},${-Math.max(...part)}`);
    lower.unshift(`${start},${-Math.min(...part)}`);
  }
  return stretched(`0 -0.75 ${samples.length} 1.5`, shape("polygon", { points: [...upper, ...lower].join(" ") }));
}

// Scores from 0 to 1 at the centre of each frame. Frames outside the recording are null.
export function curves(tracks, frames) {
  const lines = tracks.map((scores, index) => {
    const points = scores.flatMap((score, frame) => (score === null ? [] : `${frame + 0.5},${1 - score}`));
    return shape("polyline", { points: points.join(" "), class: `track-${index % 5}` });
  });
  const threshold = shape("line", { x1: 0, x2: frames, y1: 0.5, y2: 0.5, class: "threshold" });
  return stretched(`0 -0.06 ${frames} 1.12`, threshold, lines);
}
