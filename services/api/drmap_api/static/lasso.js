// Regions of the map: what sets them apart, their rows, and a basemap without them.

import { call, download } from "./api.js";
import { attempt, count, fill, fixed, h, pressing, shown, table, withBar } from "./dom.js";
import { job } from "./jobs.js";

const SHOWN_COLUMNS = 8;

export class Lasso {
  panel = h(".card.stack.region");
  pan = h("button", { ariaPressed: "true", onclick: () => this.use("pan") }, "Pan");
  lasso = h("button", { ariaPressed: "false", onclick: () => this.use("lasso") }, "Lasso");

  constructor(basemap, map, signal) {
    Object.assign(this, { basemap, map, signal, path: `basemap/${basemap.id}` });
    this.tools = h(".row", this.pan, this.lasso, h("button", { onclick: () => map.reset() }, "Show all"));
  }

  use(tool) {
    this.pan.ariaPressed = tool === "pan";
    this.lasso.ariaPressed = tool === "lasso";
    this.map.setTool(tool);
    if (this.map.outlines.length) return;
    fill(this.panel, tool === "lasso" && h("p.hint", "Draw around some rows to see what sets them apart."));
  }

  add(outline) {
    this.map.outlines = this.wantsSecond ? [this.map.outlines[0], outline] : [outline];
    this.wantsSecond = false;
    this.map.paint();
    fill(this.panel, h("p.empty", "Comparing…"));
    attempt(this.panel, () => this.describe(this.map.outlines));
  }

  clear() {
    [this.map.outlines, this.wantsSecond] = [[], false];
    this.use("pan");
  }

  async describe(outlines) {
    const [region, against] = outlines;
    const { n_rows: sizes, columns } = await call(`${this.path}/contrast`, { body: { region, against } });
    if (outlines !== this.map.outlines) return;
    const largest = Math.abs(columns[0]?.effect) || 1;
    const rows = columns.slice(0, SHOWN_COLUMNS).map(({ column, level, first, second, effect }) => [
      withBar(level === null ? column : `${column}: ${level}`, Math.abs(effect) / largest),
      ...[first, second].map((mean) => (level === null ? shown(mean) : `${fixed(100 * mean, 0)}%`)),
      `${effect < 0 ? "▼" : "▲"}\u00a0${fixed(Math.abs(effect), 1)}`,
    ]);
    const status = h(".stack");
    const button = (text, action) => h("button", { onclick: pressing(status, action) }, text);
    const other = against ? `${count(sizes[1])} in B` : `${count(sizes[1])} others`;
    fill(
      this.panel,
      h(".row.ends", h("h2", `${count(sizes[0])} in A, against ${other}`), button("Clear", () => this.clear())),
      table(["Column", "A", against ? "B" : "Rest", "Gap"], rows, "table.figures"),
      h("p.hint", "Means, and their gap in standard deviations."),
      h(
        ".row",
        button("Set against a second region", () => this.askForSecond(status)),
        button("Download A", () => download(`${this.path}/rows.csv`, "rows.csv", { region })),
        button("Fit again without A", () => this.refit(region, sizes[0], status)),
      ),
      status,
    );
  }

  askForSecond(status) {
    this.wantsSecond = true;
    this.use("lasso");
    fill(status, h("p.lead", "Now draw region B."));
  }

  async refit(region, size, status) {
    const name = `${(this.basemap.name || "Basemap").slice(0, 160)}, less ${count(size)} rows`;
    const { id } = await job(`${this.path}/refit`, { region, name }, status, "Fitting");
    if (!this.signal.aborted) location.hash = `#/basemap/${id}`;
  }
}
