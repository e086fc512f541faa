// The map. Plotly draws the normal rows. What changes often goes on a canvas above them, so that a
// new point costs the same on any size of basemap.

import { ALARM, INK } from "./colours.js";
import { h } from "./dom.js";
import { bestScatter, dots, mapLayout, plot, stride } from "./plots.js";

const CLICK_PIXELS = 12;
const FULL_TURN = 2 * Math.PI;

export class MapView {
  plot = h(".plot");
  overlay = h("canvas");
  element = h(".canvas", this.plot, this.overlay);
  records = [];
  chosen = null;
  outlines = [];
  rings = true;
  moved = false;
  type = bestScatter();

  constructor(chart) {
    this.chart = chart;
    this.stride = stride(chart.x.length, this.type);
    this.reach = [1.15 * chart.edge, 1.15 * chart.edge];
  }

  async draw(colouring, order) {
    const { x, y } = this.chart;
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
    const [across, up] = this.ranges();
    const fresh = { ...mapLayout({ x: { range: across }, y: { range: up } }), dragmode: "pan" };
    await plot(this.plot, [line, ...traces], this.plot.layout ?? fresh, { scrollZoom: true, doubleClick: false });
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
    graph.on("plotly_relayouting", () => {
      this.moved = true;
      this.paint();
    });
    graph.on("plotly_afterplot", () => this.paint());
    graph.on("plotly_selected", (selection) => {
      const { x, y } = selection?.lassoPoints ?? {};
      if (!(x?.length > 2)) return;
      Plotly.update(graph, { selectedpoints: null }, { selections: [] });
      onOutline(x.map((value, n) => [value, y[n]]));
    });
    graph.addEventListener("click", (event) => {
      const record = this.recordAt(event);
      if (record) onChoose(record);
    });
    new ResizeObserver(() => graph.isConnected && Plotly.Plots.resize(graph)).observe(graph);
  }

  setTool(dragmode) {
    Plotly.relayout(this.plot, { dragmode });
  }

  ranges() {
    return this.chart.centre.map((middle, side) => [middle - this.reach[side], middle + this.reach[side]]);
  }

  // Shows all rows and points, at equal aspect.
  reset() {
    const sizes = [this.plot.clientWidth, this.plot.clientHeight];
    const scale = Math.max(...this.reach.map((reach, side) => reach / sizes[side]));
    const [across, up] = this.chart.centre.map((middle, side) =>
      [-1, 1].map((way) => middle + way * scale * sizes[side]),
    );
    this.moved = false;
    Plotly.relayout(this.plot, { "xaxis.range": across, "yaxis.range": up });
  }

  // The view widens for a far point, until the user takes it over.
  show(records) {
    this.records = records;
    const needed = ["x", "y"].map((name, side) =>
      Math.max(...records.map(({ result }) => 1.05 * Math.abs(result[name] - this.chart.centre[side]))),
    );
    if (needed.some((reach, side) => reach > this.reach[side])) {
      this.reach = needed.map((reach, side) => Math.max(1.05 * reach, this.reach[side]));
      if (!this.moved) this.reset();
    }
    this.paint();
  }

  pixels(x, y) {
    const { xaxis, yaxis } = this.plot._fullLayout;
    const share = (value, [low, high]) => (value - low) / (high - low);
    const { clientWidth: width, clientHeight: height } = this.plot;
    return [width * share(x, xaxis.range), height * (1 - share(y, yaxis.range))];
  }

  recordAt({ clientX, clientY }) {
    const { left, top } = this.plot.getBoundingClientRect();
    let [nearest, least] = [null, CLICK_PIXELS];
    for (const record of this.records) {
      const [x, y] = this.pixels(record.result.x, record.result.y);
      const distance = Math.hypot(clientX - left - x, clientY - top - y);
      if (distance <= least) [nearest, least] = [record, distance];
    }
    return nearest;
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
    this.paintRecords(pen);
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
    for (let ratio = 2; ratio * unit < 1.5 * Math.max(...this.reach); ratio *= 2) {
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

  paintRecords(pen) {
    for (const { result } of this.records) {
      const [x, y] = this.pixels(result.x, result.y);
      const shape = new Path2D(`M${x} ${y}${result.anomaly ? "m0 -7l7 7l-7 7l-7 -7z" : "m-3 0h6m-3 -3v6"}`);
      [pen.fillStyle, pen.strokeStyle] = [ALARM, result.anomaly ? "white" : INK];
      pen.fill(shape);
      pen.stroke(shape);
    }
    if (this.chosen) {
      pen.beginPath();
      pen.arc(...this.pixels(this.chosen.result.x, this.chosen.result.y), 11, 0, FULL_TURN);
      [pen.strokeStyle, pen.lineWidth] = [INK, 2];
      pen.stroke();
    }
  }
}
