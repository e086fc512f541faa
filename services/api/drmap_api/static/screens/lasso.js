// Regions of the map: what sets them apart, their rows, and a basemap without them.

import { href } from "../core/address.js";
import { basemapPath, call, download } from "../core/api.js";
import { may } from "../core/caller.js";
import { attempt, button, fill, h, table, tagName, withBar } from "../core/dom.js";
import { count, fixed, shown } from "../core/numbers.js";
import { AddressedJob, Work } from "../core/work.js";

const SHOWN_COLUMNS = 8;
const UNPROCESSABLE = 422;

export class Lasso {
  panel = h(".card.stack.region");
  status = h(".stack");
  pan = h("button", { ariaPressed: "true", onclick: () => this.use("pan") }, "Pan");
  lasso = h("button", { ariaPressed: "false", onclick: () => this.use("lasso") }, "Lasso");

  constructor(basemap, map, address) {
    Object.assign(this, { basemap, map, path: basemapPath(basemap.id) });
    // This is the lasso of those who have no mouse.
    const takeView = () => {
      const [[left, right], [bottom, top]] = map.view();
      this.add([
        [left, bottom],
        [right, bottom],
        [right, top],
        [left, top],
      ]);
    };
    const more = [
      h("button", { onclick: takeView }, "Select what is in view"),
      h("button", { onclick: () => map.reset() }, "Show all"),
    ];
    this.tools = h(".row", h(".group", this.pan, this.lasso), more);
    this.refit = new AddressedJob(new Work(address, () => `Fitting ${basemap.name ?? "a basemap"} again`), {
      place: this.status,
      title: "Fitting",
      onResult: ({ id }) => {
        this.refit.forget();
        location.hash = href("basemap", id);
      },
    });
  }

  use(tool) {
    this.pan.ariaPressed = tool === "pan";
    this.lasso.ariaPressed = tool === "lasso";
    this.map.setTool(tool);
    if (!this.map.outlines.length) this.hint(tool === "lasso" && "Draw around some rows to see what sets them apart.");
  }

  hint(text) {
    fill(this.status, text && h("p.lead", { role: "status" }, text)).scrollIntoView({ block: "nearest" });
  }

  // What is shown stays until the new region has proved to be of use.
  add(outline) {
    const outlines = (this.asked = this.wantsSecond ? [this.map.outlines[0], outline] : [outline]);
    this.hint("Comparing…");
    attempt(this.status, async () => {
      const [region, against] = outlines;
      const contrast = await call(`${this.path}/contrast`, { body: { region, against } }).catch((error) => {
        if (error.status !== UNPROCESSABLE) throw error;
      });
      if (outlines !== this.asked) return;
      if (!contrast)
        return this.hint(
          against
            ? "There are no rows in that region. Draw region B around some."
            : "Draw around some of the rows, but not all.",
        );
      this.wantsSecond = false;
      Object.assign(this.map, { outlines }).paint();
      this.describe(contrast, outlines);
      this.hint(null);
    });
  }

  clear() {
    [this.wantsSecond, this.asked] = [false, null];
    Object.assign(this.map, { outlines: [] }).paint();
    fill(this.panel);
    this.use("pan");
  }

  describe({ n_rows: sizes, columns }, [region, against]) {
    const largest = Math.abs(columns[0]?.effect) || 1;
    const rows = columns
      .slice(0, SHOWN_COLUMNS)
      .map(({ column, level, first, second, effect }) => [
        withBar(tagName(level === null ? column : `${column}: ${level}`), Math.abs(effect) / largest),
        ...[first, second].map((mean) =>
          level === null ? shown(mean, effect && first - second) : `${fixed(100 * mean, 0)}%`,
        ),
        `${effect < 0 ? "▼" : "▲"}\u00a0${fixed(Math.abs(effect), 1)}`,
      ]);
    const action = (text, deed) => button(text, this.status, deed);
    const other = against ? `${count(sizes[1])} in B` : `${count(sizes[1])} others`;
    const name = `${(this.basemap.name || "Basemap").slice(0, 160)}, less ${count(sizes[0])} rows`;
    fill(
      this.panel,
      h(
        ".row.ends",
        h("h2", `${count(sizes[0])} in A, against ${other}`),
        action("Clear", () => this.clear()),
      ),
      table(["Column", "A", against ? "B" : "Rest", "Gap"], rows, "table.figures"),
      h("p.hint", "Means, and their gap in standard deviations."),
      h(
        ".row",
        action("Set against a second region", () => this.askForSecond()),
        action("Download A", () => download(`${this.path}/rows.csv`, "rows.csv", { region })),
        may("operate") && action("Fit again without A", () => this.refit.start(`${this.path}/refit`, { region, name })),
      ),
    );
  }

  askForSecond() {
    this.wantsSecond = true;
    this.use("lasso");
    this.hint("Now draw region B.");
  }
}
