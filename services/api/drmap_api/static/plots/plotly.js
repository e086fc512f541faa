// What all plots share. No text of a user's is ever given to Plotly, which would read tags in it.

import { silence } from "../core/api.js";
import { h } from "../core/dom.js";
import { INK } from "./colours.js";

// Plotly's two kinds of scatter trace.
export const SVG = "scatter";
export const WEBGL = "scattergl";
// SVG makes an element of each dot, and a plot with more than this is slow to draw and to move.
const SVG_ROWS = 3000;
const SWEEP_MILLISECONDS = 1000;

const drawn = new Set();
let loading = null;

// It is large, so a screen without plots does not wait for it.
export function loadPlotly() {
  loading ??= new Promise((onload, reject) => {
    const onerror = () => {
      loading = null;
      reject(silence());
    };
    document.head.append(h("script", { src: "static/plotly.min.js", onload, onerror }));
  });
  return loading;
}

const resizing = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    const { width, height } = target._fullLayout ?? {};
    const hasChanged = Math.abs(contentRect.width - width) > 1 || Math.abs(contentRect.height - height) > 1;
    if (contentRect.width && hasChanged) Plotly.Plots.resize(target).catch(() => {});
  }
});

// A plot that has left the page would otherwise keep its data and its WebGL context for good.
setInterval(() => {
  for (const element of drawn) {
    if (element.isConnected) continue;
    drawn.delete(element);
    resizing.unobserve(element);
    Plotly.purge(element);
  }
}, SWEEP_MILLISECONDS);

export async function plot(element, traces, layout, config = {}) {
  await loadPlotly();
  const base = {
    margin: { l: 52, r: 10, t: 8, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
    showlegend: false,
    dragmode: false,
  };
  await Plotly.react(element, traces, { ...base, ...layout }, { displayModeBar: false, showTips: false, ...config });
  drawn.add(element);
  resizing.observe(element);
}

export function bestScatter() {
  const context = document.createElement("canvas").getContext("webgl");
  // A browser allows only a few contexts at once, so this one is given back.
  context?.getExtension("WEBGL_lose_context")?.loseContext();
  return context ? WEBGL : SVG;
}

// Of this many rows, one in how many is drawn.
export const stride = (rows, type) => (type === SVG ? Math.ceil(rows / SVG_ROWS) : 1);

export const axis = (text, more) => ({ title: { text }, zeroline: false, gridcolor: "#edf0f4", ...more });

export const mapLayout = (more) => ({
  margin: { l: 0, r: 0, t: 0, b: 0 },
  xaxis: { visible: false, ...more?.x },
  yaxis: { visible: false, scaleanchor: "x", ...more?.y },
});

// One trace for each mark, the rarest on top. `members` has the rows of each.
export function dots(x, y, { marks, classes }, type) {
  const groups = marks.map((mark) => ({ mark, rows: [] }));
  const step = stride(x.length, type);
  for (let row = 0; row < x.length; row += step) groups[classes[row]].rows.push(row);
  groups.sort((a, b) => b.rows.length - a.rows.length);
  const size = Math.min(Math.max(150 / Math.sqrt(x.length / step), 2), type === WEBGL ? 8 : 5);
  const traces = groups.map(({ mark: { colour, symbol }, rows }) => ({
    type,
    mode: "markers",
    x: Float64Array.from(rows, (row) => x[row]),
    y: Float64Array.from(rows, (row) => y[row]),
    marker: { color: colour, symbol, size: symbol === "circle" ? size : size + 1 },
    hoverinfo: "none",
  }));
  return { traces, members: groups.map(({ rows }) => rows) };
}

// For a logarithmic axis of scores that reaches `top`.
export function scoreAxis(top) {
  const ticks = [0.3, 1, 3, 10, 100, 1e3, 1e4, 1e6, 1e9].filter((tick) => top < 200 || tick % 3 === 1);
  return { type: "log", range: [-0.85, Math.log10(Math.max(top, 2)) + 0.15], tickvals: ticks };
}

// A score of 0 has no place on that axis.
export const floored = (score) => (typeof score === "number" ? Math.max(score, 0.15) : null);

export const ALARM_LINE = {
  type: "line",
  xref: "paper",
  x0: 0,
  x1: 1,
  y0: 1,
  y1: 1,
  line: { color: INK, dash: "dash", width: 1 },
};

// Of `items`, the one whose `pixels` are nearest to a click, if any is near enough to be meant.
export function nearestTo({ clientX, clientY }, element, items, pixels, reach = 12) {
  const { left, top } = element.getBoundingClientRect();
  let [nearest, least] = [null, reach];
  for (const item of items) {
    const [x, y] = pixels(item);
    const distance = Math.hypot(clientX - left - x, clientY - top - y);
    if (distance <= least) [nearest, least] = [item, distance];
  }
  return nearest;
}

// Where a pair of values is drawn, in pixels from the plot's corner. No public call gives this.
export function pixelsIn(element, x, y) {
  const { xaxis, yaxis } = element._fullLayout;
  return [xaxis._offset + xaxis.c2p(x), yaxis._offset + yaxis.c2p(y)];
}
