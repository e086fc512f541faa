// What all plots share. No text of a user's is ever given to Plotly, which would read tags in it.

import { INK } from "./colours.js";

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
export function dots(x, y, { colours, classes }, type = "scattergl") {
  const members = colours.map(() => []);
  classes.forEach((own, row) => members[own].push(row));
  const size = Math.min(Math.max(150 / Math.sqrt(x.length), 2), type === "scattergl" ? 8 : 5);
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
