// How states, incidents and reasons are written. Each state has a word and a sign, not only a colour.

import { basemapPath, call } from "../core/api.js";
import { h, table, tagName, withBar } from "../core/dom.js";
import { shown } from "../core/numbers.js";
import { spectra } from "../plots/spectrum.js";

// The worst first.
export const STATES = {
  alarm: ["◆", "alarm"],
  silent: ["✕", "silent"],
  sensor_fault: ["▲", "sensor fault"],
  shifted: ["▶", "shifted"],
  ok: ["✓", "ok"],
  stopped: ["■", "stopped"],
  waiting: ["○", "no points yet"],
};
export const KINDS = {
  fault: "Fault",
  shift: "Lasting shift",
  frozen: "Frozen sensor",
  dropout: "Sensor dropout",
  silent: "Silence",
};
// A column with a smaller share is not worth a line, unless it is the first.
const LEAST_SHARE = 0.02;
const MOST_REASONS = 5;

export const stateOf = ({ state, last_point: lastPoint }) => (state === "ok" && !lastPoint ? "waiting" : state);

export function badge(state) {
  const [sign, word] = STATES[state];
  return h(`span.badge.${state}`, h("span", { ariaHidden: "true" }, `${sign} `), word);
}

export const clusterName = ({ label, cluster }) => String(label ?? `cluster ${cluster}`);

// A contribution's numbers, with the digits that tell them apart.
export function figuresOf({ value, expected, low, high }) {
  const gaps = [Math.abs(value - expected), high - low].filter((gap) => gap > 0);
  // A value may equal the expected one by chance, which calls for no more digits than its range does.
  const gap = gaps.length && Math.max(Math.min(...gaps), (high - low || 0) / 10);
  const [actual, wanted, from, to] = [value, expected, low, high].map((number) => shown(number, gap));
  return { actual, expected: wanted, range: typeof low === "number" ? `${from} to ${to}` : "" };
}

export const worthNaming = (contributions) =>
  contributions.filter(({ share }, place) => !place || share >= LEAST_SHARE).slice(0, MOST_REASONS);

// For each of a basemap's numbers, where its normal rows lie. Reasons can do without that.
export async function usualRanges(basemapId, signal) {
  return new Map(Object.entries(await call(`${basemapPath(basemapId)}/ranges`, { signal }).catch(() => ({}))));
}

// A column is expected to suit the others. If they have all moved together, only this shows it.
export function usually({ column, expected }, ranges) {
  const [low, high] = ranges.get(column) ?? [];
  const margin = (high - low) / 10;
  const hasMoved = typeof expected === "number" && (expected < low - margin || expected > high + margin);
  return hasMoved ? `usually ${shown(low, high - low)} to ${shown(high, high - low)}` : "";
}

export function reasonsTable(contributions, ranges, title = "Column at fault") {
  const named = worthNaming(contributions);
  const hasRanges = named.some(({ low }) => typeof low === "number");
  const rows = named.map((part) => {
    const { actual, expected, range } = figuresOf(part);
    const name = [tagName(part.column), h("span.hint", ` ${usually(part, ranges)}`.trimEnd())];
    return [withBar(name, part.share), actual, expected, ...(hasRanges ? [range] : [])];
  });
  const hint = "“Expected” goes by the other columns, which have moved too.";
  return [
    table([title, "Actual", "Expected", ...(hasRanges ? ["Normal range"] : [])], rows, "table.figures"),
    named.some((part) => usually(part, ranges)) && h("p.hint", hint),
  ];
}

export const quotation = ({ row, id, text }) => `${text ? `“${text}” ` : ""}(${id ?? `row ${row}`})`;

// A point's own text, and the normal rows that are most like it.
export const quotations = ({ text, neighbours }) => [
  text && h("p.prose.quoted", h("b", `“${text}”`)),
  neighbours.length > 0 && [
    h("p.hint", "The nearest normal rows follow. A vector's figure is its distance from them, where 1 is usual."),
    h(
      "ul.quoted",
      neighbours.map((one) => h("li.prose", quotation(one))),
    ),
  ],
];

export const windowName = ({ file, start }) =>
  `${file ?? "recording"}${start === null ? "" : ` at ${start.toFixed(2)} s`}`;

// Why a window of a recording is an anomaly.
export const soundReasons = (window, ranges) =>
  window?.reason && [h("p", h("b", window.reason)), window.levels && spectra(window.levels, ranges)];
