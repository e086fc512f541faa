// The map. Plotly draws the normal rows. What changes often goes on a canvas above them, so that a
// new point costs the same on any size of basemap.

import { h } from "../core/dom.js";
import { ALARM, INK } from "./colours.js";
import { bestScatter, dots, mapLayout, nearestTo, pixelsIn, plot, stride } from "./plotly.js";

const FULL_TURN = 2 * Math.PI;
// A point beyond this many radii of the normal region is drawn there as an arrowhead. Otherwise one
// reading of a dead sensor would shrink the map to a speck.
const FARTHEST = 3.5;
const SHAPES = {
  normal: new Path2D("M-3 0h6M0 -3v6"),
  anomaly: new Path2D("M0 -7l7 7l-7 7l-7 -7z"),
  beyond: new Path2D("M9 0l-16 8l5 -8l-5 -8z"),
};
// For each key: how far the view moves across and up, in its own sizes, and by what factor it grows.
const KEYS = {
  ArrowLeft: [-0.1, 0, 1],
  ArrowRight: [0.1, 0, 1],
  ArrowUp: [0, 0.1, 1],
  ArrowDown: [0, -0.1, 1],
  "+": [0, 0, 0.8],
  "=": [0, 0, 0.8],
  "-": [0, 0, 1.25],
};

export const pointKeys = () => [
  h("span", "+ new point"),
  h("span.alarmed", "◆ anomaly"),
  h("span.alarmed", "➤ farther out"),
];

export class MapView {
  plot = h(".plot");
  overlay = h("canvas");
  element = h(
    ".canvas.map",
    { tabIndex: 0, role: "application", ariaLabel: "The map. The arrow keys move it, and + and − zoom." },
    this.plot,
    this.overlay,
  );
  records = [];
  chosen = null;
  outlines = [];
  rings = true;
  // Whether the records are joined by a line, in their order.
  path = false;
  moved = false;

  constructor(chart, type = bestScatter()) {
    Object.assign(this, { chart, type, stride: stride(chart.x.length, type) });
    this.reach = [1.15 * chart.edge, 1.15 * chart.edge];
    this.element.onkeydown = (event) => this.press(event);
  }

  async draw(colouring, order) {
    const { x, y } = this.chart;
    const isFirst = !this.plot.layout;
    const { traces, members } = dots(x, y, colouring, this.type);
    const joined = order?.filter((row) => row % this.stride === 0) ?? [];
    const line = {
      type: this.type,
      mode: "lines",
      x: joined.map((row) => x[row]),
      y: joined.map((row) => y[row]),
      line: { color: "rgba(90, 102, 115, 0.35)", width: 1 },
      hoverinfo: "skip",
    };
    this.members = [[], ...members];
    const [across, up] = this.wholeView();
    const fresh = { ...mapLayout({ x: { range: across }, y: { range: up } }), dragmode: "pan" };
    await plot(this.plot, [line, ...traces], this.plot.layout ?? fresh, { scrollZoom: true, doubleClick: false });
    if (isFirst) {
      this.plot.on("plotly_afterplot", () => this.paint());
      this.plot.on("plotly_relayouting", () => Object.assign(this, { moved: true }).paint());
    }
    this.paint();
  }

  listen({ onHover, onChoose, onOutline }) {
    const { plot: graph } = this;
    graph.on("plotly_hover", ({ points: [point], event }) => {
      const box = graph.getBoundingClientRect();
      const place = this.members[point.curveNumber][point.pointNumber];
      onHover(this.chart.rows?.[place] ?? place, event.clientX - box.left, event.clientY - box.top);
    });
    graph.on("plotly_unhover", () => onHover(null));
    graph.on("plotly_selected", (selection) => {
      const { x, y } = selection?.lassoPoints ?? {};
      if (!(x?.length > 2)) return;
      Plotly.update(graph, { selectedpoints: null }, { selections: [] });
      onOutline(x.map((value, n) => [value, y[n]]));
    });
    graph.addEventListener("click", (event) => {
      const record = nearestTo(event, graph, this.records, ({ result }) => this.pixels(...this.placeOf(result)));
      if (record) onChoose(record);
    });
  }

  setTool(dragmode) {
    Plotly.relayout(this.plot, { dragmode });
  }

  press(event) {
    if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const [across, up, growth] = KEYS[event.key];
    const changed = ([low, high], shift) =>
      [-1, 1].map((way) => (low + high) / 2 + (high - low) * (shift + (way * growth) / 2));
    const [x, y] = this.view();
    this.moved = true;
    this.setView(changed(x, across), changed(y, up));
  }

  view() {
    return [this.plot.layout.xaxis.range, this.plot.layout.yaxis.range];
  }

  setView(across, up) {
    Plotly.relayout(this.plot, { "xaxis.range": across, "yaxis.range": up });
  }

  // All rows and points, at equal aspect.
  wholeView() {
    const sizes = [this.plot.clientWidth || 1, this.plot.clientHeight || 1];
    const scale = Math.max(...this.reach.map((reach, side) => reach / sizes[side]));
    return this.chart.centre.map((middle, side) => [-1, 1].map((way) => middle + way * scale * sizes[side]));
  }

  reset() {
    this.reach = this.needed();
    this.moved = false;
    this.setView(...this.wholeView());
  }

  needed() {
    const { centre, edge } = this.chart;
    const places = this.records.map(({ result }) => this.placeOf(result));
    return centre.map((middle, side) =>
      Math.max(1.15 * edge, ...places.map((xy) => 1.1 * Math.abs(xy[side] - middle))),
    );
  }

  // The view widens for a far point, until the user takes it over.
  show(records) {
    this.records = records;
    if (!this.moved && this.needed().some((reach, side) => reach > 1.04 * this.reach[side])) this.reset();
    this.paint();
  }

  // Where a point is drawn, and whether it really lies farther out.
  placeOf({ x, y }) {
    const { centre, edge } = this.chart;
    const share = Math.min((FARTHEST * edge) / Math.hypot(x - centre[0], y - centre[1]), 1);
    return [centre[0] + share * (x - centre[0]), centre[1] + share * (y - centre[1]), share < 1];
  }

  pixels(x, y) {
    return pixelsIn(this.plot, x, y);
  }

  paint() {
    if (!this.plot._fullLayout) return;
    const { overlay, plot: graph } = this;
    overlay.width = graph.clientWidth * devicePixelRatio;
    overlay.height = graph.clientHeight * devicePixelRatio;
    const pen = overlay.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    if (this.rings) this.paintRings(pen);
    this.outlines.forEach((outline, n) => this.paintOutline(pen, outline, "AB"[n]));
    if (this.path && this.records.length) this.paintPath(pen);
    for (const { result } of this.records) this.paintPoint(pen, result);
    if (this.chosen) {
      pen.beginPath();
      pen.arc(...this.pixels(...this.placeOf(this.chosen.result)), 11, 0, FULL_TURN);
      [pen.strokeStyle, pen.lineWidth] = [INK, 2];
      pen.stroke();
    }
  }

  paintRings(pen) {
    const { centre, edge, unit } = this.chart;
    const [x, y] = this.pixels(...centre);
    const ring = (radius, text, colour, dashes) => {
      const size = this.pixels(centre[0] + radius, 0)[0] - x;
      pen.beginPath();
      pen.setLineDash(dashes);
      pen.arc(x, y, size, 0, FULL_TURN);
      pen.strokeStyle = pen.fillStyle = colour;
      pen.stroke();
      if (dashes.length) pen.fillText(text, x + 0.97 * size + 5, y + 0.26 * size);
      else pen.fillText(text, x - pen.measureText(text).width / 2, y - size - 5);
    };
    for (let ratio = 2; ratio * unit < FARTHEST * edge; ratio *= 2) {
      if (ratio * unit > 1.1 * edge) ring(ratio * unit, `${ratio}×`, "#8793a1", [2, 5]);
    }
    ring(edge, "normal region", "#566270", []);
  }

  paintOutline(pen, outline, name) {
    const corners = outline.map((corner) => this.pixels(...corner));
    pen.beginPath();
    for (const corner of corners) pen.lineTo(...corner);
    pen.closePath();
    pen.fillStyle = "rgba(0, 103, 161, 0.1)";
    pen.strokeStyle = "#0067a1";
    pen.fill("evenodd");
    pen.stroke();
    const [x, y] = corners.reduce((top, corner) => (corner[1] < top[1] ? corner : top));
    pen.fillStyle = "#0067a1";
    pen.fillText(name, x, y - 4);
  }

  paintPath(pen) {
    const steps = this.records.map(({ result }) => this.pixels(...this.placeOf(result)));
    pen.beginPath();
    for (const step of steps) pen.lineTo(...step);
    pen.strokeStyle = "rgba(184, 68, 0, 0.35)";
    pen.stroke();
    pen.fillStyle = INK;
    pen.fillText("first", steps[0][0] - 12, steps[0][1] - 11);
    pen.fillText("last", steps.at(-1)[0] - 10, steps.at(-1)[1] + 21);
  }

  paintPoint(pen, result) {
    const [x, y, isBeyond] = this.placeOf(result);
    const shape = isBeyond ? SHAPES.beyond : result.anomaly ? SHAPES.anomaly : SHAPES.normal;
    pen.save();
    pen.translate(...this.pixels(x, y));
    if (isBeyond) pen.rotate(Math.atan2(this.chart.centre[1] - y, x - this.chart.centre[0]));
    [pen.fillStyle, pen.strokeStyle] = [ALARM, result.anomaly ? "white" : INK];
    pen.fill(shape);
    pen.stroke(shape);
    pen.restore();
  }
}
