// Rows are sorted into a few classes of one colour each, which WebGL draws far faster than a colour
// for each row. Both palettes stay readable for colour-blind users.

import { h, shown } from "./dom.js";

export const GROUPS = [
  "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
  "#d55e00", "#332288", "#999933", "#882255", "#888888",
];
export const VIRIDIS = [
  "#440154", "#482173", "#433e85", "#38588c", "#2d708e", "#25858e",
  "#1e9b8a", "#2ab07f", "#52c569", "#86d549", "#c2df23", "#f1e51d",
];
export const INK = "#1c2530";
export const ALARM = "#b84400";
const EMPTY = "#c4cbd4";
const NAMED_GROUPS = 30;

const key = (colour, text) => h("span", h("i.swatch", { style: `background: ${colour}` }), text);

export function byGroup(groups, names) {
  const legend = names.slice(0, NAMED_GROUPS).map((name, n) => key(GROUPS[n % GROUPS.length], name));
  if (names.length > GROUPS.length) legend.push(h("span.hint", `(${names.length} in all; colours repeat)`));
  return {
    colours: [...GROUPS, EMPTY],
    classes: groups.map((group) => (group === null || group < 0 ? GROUPS.length : group % GROUPS.length)),
    legend,
  };
}

export function byValue(values, ends) {
  const sorted = Float64Array.from(values.filter((value) => value !== null)).sort();
  // The outer 1% take the end colours, so that one wild value does not use up the scale.
  const margin = Math.floor(sorted.length / 100);
  const [low, high] = [sorted[margin], sorted.at(-1 - margin)];
  const step = (value) => Math.floor(((value - low) / (high - low || 1)) * VIRIDIS.length);
  const [left, right] = ends ?? [low, high].map(shown);
  const ramp = h("i.ramp", { style: `background: linear-gradient(90deg, ${VIRIDIS})` });
  return {
    colours: [...VIRIDIS, EMPTY],
    classes: values.map((value) =>
      value === null ? VIRIDIS.length : Math.min(Math.max(step(value), 0), VIRIDIS.length - 1),
    ),
    legend: [h("span", left, ramp, right), sorted.length < values.length && key(EMPTY, "empty")],
  };
}
