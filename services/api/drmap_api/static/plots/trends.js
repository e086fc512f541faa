// Columns over time, one below the other, with stretches of it marked as bands.

import { readWall, wallText } from "../core/clock.js";
import { h, liveList, tagName } from "../core/dom.js";
import { GROUPS, INK } from "./colours.js";
import { ALARM_LINE, floored, plot, scoreAxis } from "./plotly.js";

const [ACTUAL, EXPECTED] = [GROUPS[0], "#c77f00"];
const BAND_COLOURS = {
  fault: "#d55e00",
  shift: "#cc79a7",
  frozen: "#56b4e9",
  dropout: "#56b4e9",
  silent: "#888888",
  training: "#009e73",
  "left out": "#888888",
};
// A line is broken where points lie this many times farther apart than usual.
const GAP_STEPS = 5;
// Up to this many points are each marked, since a lone one has no line.
const MARKED_POINTS = 60;
// A band's name is written where it has this share of the width to itself.
const LABEL_SHARE = 0.07;

export function trendKeys({ expected = true } = {}) {
  const key = (colour, glyph, text) => h("span", h("i.swatch", { style: `color: ${colour}` }, glyph), text);
  return h(".row.legend", key(ACTUAL, "━", "actual, with its extremes"), expected && key(EXPECTED, "┅", "expected"));
}

export class Trends {
  element = h(".trends");

  // `onDrag(from, to)` gets a stretch that the user marks, and `onClick(x)` a place.
  constructor({ onDrag, onClick } = {}) {
    Object.assign(this, { onDrag, onClick });
    this.arrange = liveList(
      this.element,
      ({ title }) => title,
      ({ title }) => {
        const graph = h(".plot", { role: "img", ariaLabel: `The trend of ${title}` });
        return { element: h(".trend", h("h3", tagName(title)), graph), graph };
      },
    );
  }

  // `x`, `range` and the bands' ends are wall times if `isTime`, and else the numbers of rows.
  // A panel has a `title`, and either `scores` or a series' `low`, `high`, `mean` and `expected`.
  async draw({ x, isTime, range, panels, bands }) {
    this.isTime = isTime;
    const placed = (value) => (isTime && value !== null ? wallText(Math.round(value)) : value);
    const broken = breaker(x);
    const places = broken(x).map(placed);
    const canDrag = this.onDrag && matchMedia("(pointer: fine), (pointer: none)").matches;
    const drawing = this.arrange(panels).map(async ({ graph }, n) => {
      const { traces, yaxis, shapes = [] } = (panels[n].scores ? scorePanel : seriesPanel)(panels[n], places, broken);
      const isFirst = !graph.layout;
      await plot(
        graph,
        traces,
        {
          margin: { l: 64, r: 12, t: n ? 2 : 16, b: isTime ? 34 : 20 },
          hovermode: "x",
          dragmode: canDrag ? "select" : false,
          selectdirection: "h",
          selections: [],
          xaxis: { type: isTime ? "date" : "linear", range: range.map(placed), zeroline: false, gridcolor: "#edf0f4" },
          yaxis: { zeroline: false, gridcolor: "#edf0f4", nticks: 4, ...yaxis },
          shapes: [...bandShapes(bands, range, placed, n === 0), ...shapes],
        },
        { doubleClick: false },
      );
      if (isFirst) this.listen(graph);
    });
    await Promise.all(drawing);
  }

  listen(graph) {
    const read = (value) => (this.isTime ? readWall(value) : value);
    graph.on("plotly_selected", (selection) => {
      if (!selection?.range) return;
      const [from, to] = selection.range.x.map(read).sort((a, b) => a - b);
      Plotly.update(graph, { selectedpoints: null }, { selections: [] });
      this.onDrag(from, to);
    });
    graph.on("plotly_click", ({ points: [point] }) => this.onClick?.(read(point.x)));
  }
}

// Gives a function that puts a null into a list of values wherever `x` has a gap.
function breaker(x) {
  const steps = Float64Array.from(x.slice(1), (value, n) => value - x[n]).sort();
  const longest = GAP_STEPS * steps[steps.length >> 1] || Infinity;
  return (values) => values.flatMap((value, n) => (x[n] - x[n - 1] > longest ? [null, value] : [value]));
}

function line(name, x, y, style) {
  const mode = x.length <= MARKED_POINTS ? "lines+markers" : "lines";
  return { name, x, y, mode, line: { width: 1.3, ...style }, marker: { size: 4 }, hovertemplate: "%{y:.7~g}" };
}

function scorePanel({ scores }, places, broken) {
  const trace = line("score", places, broken(scores.map(floored)), { color: INK });
  return { traces: [trace], yaxis: scoreAxis(Math.max(...scores)), shapes: [ALARM_LINE] };
}

function seriesPanel({ low, high, mean, expected = [] }, places, broken) {
  const [lows, highs] = [broken(low), broken(high)];
  // Upright strokes, since Plotly would fill an area across the gaps too.
  const extremes = {
    x: places.flatMap((place) => [place, place, null]),
    y: lows.flatMap((value, n) => [value, highs[n], null]),
    mode: "lines",
    line: { color: "#9cc8e2", width: 2 },
    hoverinfo: "skip",
  };
  const traces = [extremes, line("actual", places, broken(mean), { color: ACTUAL })];
  if (expected.length) traces.push(line("expected", places, broken(expected), { color: EXPECTED, dash: "3px,2px" }));
  return { traces, yaxis: { range: valueRange([...low, ...high], expected), tickformat: ".7~g" } };
}

// A fault elsewhere can throw the expected value far out, which must not flatten the actual trend.
function valueRange(actual, expected) {
  const ends = (values) => [Math.min, Math.max].map((pick) => pick(...values.filter((value) => value !== null)));
  const [least, most] = ends(actual);
  if (least > most) return [0, 1];
  const reach = 3 * (most - least) || Infinity;
  const [low, high] = ends([least, most, ...expected.filter((value) => least - reach < value && value < most + reach)]);
  const margin = 0.08 * (high - low || Math.abs(high) || 1);
  return [low - margin, high + margin];
}

// Bands are named in the first panel, so that their colours need not be told apart.
function bandShapes(bands, [start, stop], placed, isNamed) {
  let freeFrom = -Infinity;
  const inView = bands.filter(({ from, to }) => from <= stop && to >= start).sort((a, b) => a.from - b.from);
  return inView.map(({ from, to, kind, isChosen }) => {
    const left = Math.max(from, start);
    const hasRoom = isNamed && left >= freeFrom;
    if (hasRoom) freeFrom = left + LABEL_SHARE * (stop - start);
    return {
      type: "rect",
      layer: "below",
      x0: placed(left),
      x1: placed(Math.min(to, stop)),
      yref: "paper",
      y0: 0,
      y1: 1,
      fillcolor: `${BAND_COLOURS[kind]}30`,
      line: { color: isChosen ? INK : BAND_COLOURS[kind], width: isChosen ? 1.5 : 0.7 },
      label: {
        text: hasRoom ? kind : "",
        textposition: "top left",
        yanchor: "bottom",
        padding: 1,
        font: { size: 11, color: INK },
      },
    };
  });
}
