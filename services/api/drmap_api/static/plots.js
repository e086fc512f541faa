// What all plots share. No text of a user's is ever given to Plotly, which would read tags in it.

import { INK } from "./colours.js";

// Plotly's two kinds of scatter trace.
export const SVG = "scatter";
export const WEBGL = "scattergl";
// SVG makes an element of each dot, and a plot with more than this is slow to draw and to move.
const SVG_ROWS = 3000;

export function bestScatter() {
  const context = document.createElement("canvas").getContext("webgl");
  // A browser allows only a few contexts at once, so this one is given back.
  context?.getExtension("WEBGL_lose_context")?.loseContext();
  return context ? WEBGL : SVG;
}

// Of this many rows, one in how many is drawn.
export const stride = (rows, type) => (type === SVG ? Math.ceil(rows / SVG_ROWS) : 1);

export function plot(element, traces, layout, config = {}) {
  const base = {
    margin: { l: 52, r: 10, t: 8, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
    showlegend: false,
    dragmode: false,
  };
  const quiet = { displayModeBar: false, responsive: true, showTips: false };
  return Plotly.react(element, traces, { ...base, ...layout }, { ...quiet, ...config });
}

export const axis = (text, more) => ({ title: { text }, zeroline: false, gridcolor: "#edf0f4", ...more });

export const mapLayout = (more) => ({
  margin: { l: 0, r: 0, t: 0, b: 0 },
  xaxis: { visible: false, ...more?.x },
  yaxis: { visible: false, scaleanchor: "x", ...more?.y },
});

// One trace for each colour. `members` has the rows of each.
export function dots(x, y, { colours, classes }, type) {
  const members = colours.map(() => []);
  const step = stride(x.length, type);
  for (let row = 0; row < x.length; row += step) members[classes[row]].push(row);
  const size = Math.min(Math.max(150 / Math.sqrt(x.length / step), 2), type === WEBGL ? 8 : 5);
  const traces = members.map((rows, own) => ({
    type,
    mode: "markers",
    x: Float64Array.from(rows, (row) => x[row]),
    y: Float64Array.from(rows, (row) => y[row]),
    marker: { color: colours[own], size },
    hoverinfo: "none",
  }));
  return { traces, members };
}
