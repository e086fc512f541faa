// Rows are sorted into a few classes of one mark each, which WebGL draws far faster than a colour
// for each row. Both palettes stay readable for colour-blind users.

import { h, tagName } from "../core/dom.js";
import { cell, count, shown } from "../core/numbers.js";

export const GROUPS = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#332288",
  "#999933",
  "#882255",
  "#444444",
];
export const VIRIDIS = [
  "#440154",
  "#482173",
  "#433e85",
  "#38588c",
  "#2d708e",
  "#25858e",
  "#1e9b8a",
  "#2ab07f",
  "#52c569",
  "#86d549",
  "#c2df23",
  "#f1e51d",
];
export const INK = "#1c2530";
export const ALARM = "#b84400";

// Plotly's symbols, with their likenesses in text. The diamond and the cross are the new points'.
const SYMBOLS = [
  ["circle", "●"],
  ["square", "■"],
  ["triangle-up", "▲"],
  ["triangle-down", "▼"],
  ["star", "★"],
  ["x", "✖"],
];
const MOST_GROUPS = GROUPS.length * SYMBOLS.length;
const EMPTY = { colour: "#aab3bf", symbol: "circle-open", glyph: "○" };
const OTHERS = { colour: "#c4cbd4", symbol: "circle", glyph: "●" };

const key = ({ colour, glyph }, text) => h("span", h("i.swatch", { style: `color: ${colour}` }, glyph), tagName(text));
const emptyKey = (rows) => rows > 0 && key(EMPTY, `empty (${count(rows)})`);

function markOf(place) {
  const [symbol, glyph] = SYMBOLS[Math.floor(place / GROUPS.length)];
  return { colour: GROUPS[place % GROUPS.length], symbol, glyph };
}

// No two groups look alike. If there are more than marks, the smallest are lumped together.
export function byGroup(groups, names) {
  const sizes = names.map(() => 0);
  let empty = 0;
  for (const group of groups) group === null || group < 0 ? (empty += 1) : (sizes[group] += 1);
  const present = [...names.keys()].filter((group) => sizes[group]);
  const largest = new Set(present.toSorted((a, b) => sizes[b] - sizes[a]).slice(0, MOST_GROUPS));
  const named = present.filter((group) => largest.has(group));
  const places = new Map(named.map((group, place) => [group, place]));
  const marks = [...named.map((_, place) => markOf(place)), OTHERS, EMPTY];
  const lumped = present.length - named.length;
  return {
    marks,
    classes: groups.map((group) =>
      group === null || group < 0 ? named.length + 1 : (places.get(group) ?? named.length),
    ),
    legend: [
      named.map((group, place) => key(marks[place], `${names[group]} (${count(sizes[group])})`)),
      lumped > 0 && key(OTHERS, `${count(lumped)} smaller groups`),
      emptyKey(empty),
    ],
  };
}

// `spell(value, gap)` writes the ends of the scale. With `whole`, it runs from the least to the most.
export function byValue(values, { spell = shown, whole = false } = {}) {
  const sorted = Float64Array.from(values.filter((value) => value !== null)).sort();
  const distinct = sorted.filter((value, n) => !n || value !== sorted[n - 1]);
  if (!whole && distinct.length <= GROUPS.length) {
    return byGroup(
      values.map((value) => distinct.indexOf(value)),
      Array.from(distinct, cell),
    );
  }
  // The outer 1% take the end colours, so that one wild value does not use up the scale.
  const outer = Math.floor(sorted.length / 100);
  const margin = whole || sorted[outer] === sorted.at(-1 - outer) ? 0 : outer;
  const [low, high] = [sorted[margin], sorted.at(-1 - margin)];
  const step = (value) => Math.floor(((value - low) / (high - low || 1)) * VIRIDIS.length);
  const ramp = h("i.ramp", { style: `background: linear-gradient(90deg, ${VIRIDIS})` });
  const left = `${sorted[0] < low ? "≤ " : ""}${spell(low, high - low)}`;
  const right = `${sorted.at(-1) > high ? "≥ " : ""}${spell(high, high - low)}`;
  return {
    marks: [...VIRIDIS.map((colour) => ({ colour, symbol: "circle" })), EMPTY],
    classes: values.map((value) =>
      value === null ? VIRIDIS.length : Math.min(Math.max(step(value), 0), VIRIDIS.length - 1),
    ),
    legend: [h("span.scale", left, ramp, right), emptyKey(values.length - sorted.length)],
  };
}

export function byCluster({ clusters }, labels) {
  const length = clusters.reduce((most, cluster) => Math.max(most, cluster)) + 1;
  return byGroup(
    clusters,
    labels?.map((label) => String(label ?? "no label")) ?? Array.from({ length }, (_, n) => `cluster ${n}`),
  );
}
