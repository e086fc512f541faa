// How a basemap's rows are drawn: what colours them, the rings, and the lines in time order.

import { query } from "../core/address.js";
import { basemapPath, call } from "../core/api.js";
import { when } from "../core/clock.js";
import { attempt, fill, h } from "../core/dom.js";
import { ColumnPicker } from "../parts/column_picker.js";
import { byCluster, byGroup, byValue } from "../plots/colours.js";
import { pointKeys } from "../plots/map.js";

const OTHERS = [
  ["cluster", "cluster"],
  ["fidelity", "fidelity"],
  ["time", "time order"],
];

export class Appearance {
  legend = h(".row.legend", { tabIndex: 0, role: "group", ariaLabel: "Legend" });
  status = h(".stack");
  lines = h("input", { type: "checkbox" });
  rings = h("input", { type: "checkbox" });
  turn = 0;

  constructor(basemap, map, address) {
    Object.assign(this, { basemap, map, address });
    const change = () => attempt(this.status, () => this.draw());
    this.picker = new ColumnPicker("Colour by", OTHERS, change);
    this.lines.onchange = change;
    this.rings.onchange = () => {
      address.set({ rings: this.rings.checked ? null : "no" });
      Object.assign(map, { rings: this.rings.checked }).paint();
    };
    this.controls = h(
      ".row",
      "Colour by",
      this.picker.element,
      h("label", this.rings, "Rings"),
      h("label", this.lines, "Lines in time order"),
    );
  }

  async start() {
    this.showAddress();
    await attempt(this.status, () => this.draw());
    if (!this.map.plot.layout) await this.map.draw(byCluster(this.map.chart, this.basemap.labels));
  }

  // The address has what was last drawn.
  showAddress() {
    const { address } = this;
    this.picker.offer(this.basemap.columns, { column: address.get("column"), other: address.get("by") });
    this.lines.checked = Boolean(address.get("lines"));
    this.map.rings = this.rings.checked = !address.get("rings");
  }

  async draw() {
    const turn = ++this.turn;
    const [{ column, other }, hasLines] = [this.picker.value, this.lines.checked];
    const [colouring, order] = await Promise.all([
      this.colouring(column, other),
      hasLines ? this.timeOrder() : null,
    ]).catch((error) => {
      if (turn === this.turn) this.showAddress();
      throw error;
    });
    if (turn !== this.turn) return;
    this.address.set({ column, by: other === "cluster" ? null : other, lines: hasLines ? "yes" : null });
    fill(this.legend, pointKeys(), colouring.legend);
    await this.map.draw(colouring, order);
  }

  fetched(fields) {
    return call(`${basemapPath(this.basemap.id)}/colouring${query(fields)}`, { signal: this.address.signal });
  }

  async colouring(column, by) {
    if (by === "cluster") return byCluster(this.map.chart, this.basemap.labels);
    const { values, levels, scale } = await this.fetched({ column, by });
    if (levels) return byGroup(values, levels);
    if (scale === "time")
      return byValue(values, { whole: true, spell: (seconds) => when(new Date(1000 * seconds).toISOString()) });
    if (scale === "order") return byValue(values, { whole: true, spell: (place) => (place ? "last" : "first") });
    const colouring = byValue(values, scale === "text" ? { whole: true, spell: () => "" } : {});
    const hint =
      scale === "text"
        ? "Too many different texts to name. Equal ones have one colour."
        : by && "1: the row's distances are all kept";
    return { ...colouring, legend: [colouring.legend, hint && h("span.hint", hint)] };
  }

  async timeOrder() {
    const { values } = await this.fetched({ by: "time" });
    return [...values.keys()].sort((a, b) => values[a] - values[b]);
  }
}
