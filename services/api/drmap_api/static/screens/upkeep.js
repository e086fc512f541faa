// Looking after a monitor: its versions, its options, and its shelf.

import { href } from "../core/address.js";
import { call } from "../core/api.js";
import { may } from "../core/caller.js";
import { instantOf, when } from "../core/clock.js";
import { button, choice, fill, h, table } from "../core/dom.js";
import { OptionsForm } from "../parts/monitor_form.js";

const REASONS = {
  put: "given",
  taught: "taught",
  accepted: "shift accepted",
  retrained: "retrained",
  rolled_back: "rolled back",
};
const SHELF_TIMES = [
  ["1h", "for an hour"],
  ["8h", "for 8 hours"],
  ["1d", "for a day"],
  ["7d", "for a week"],
];

export class Upkeep {
  versions = h(".stack");
  versionStatus = h(".stack");
  status = h(".stack");
  form = new OptionsForm(["running", "false_alarm_rate", "on_delay", "interval"]);

  // `screen` is the monitor's.
  constructor(screen) {
    this.screen = screen;
    const retrain = () => {
      if (!confirm("The rows of the range that is shown, less its faults, will be all that is normal. Go on?")) return;
      return screen.job.start(`${screen.path}/retrain`, screen.bounds());
    };
    const versions = h(
      ".stack",
      this.versions,
      may("operate") && h(".row", button("Retrain on the range shown", this.versionStatus, retrain)),
      this.versionStatus,
    );
    this.element = h(
      ".stack",
      h("details.card", h("summary", "Versions"), versions),
      may("operate") && h("details.card", h("summary", "Settings"), this.settings()),
    );
  }

  async change(path, options) {
    await call(this.screen.path + path, options);
    await this.screen.load();
  }

  settings() {
    const { screen, status, form } = this;
    const time = choice(SHELF_TIMES, { ariaLabel: "For how long" });
    const saveOptions = async () => {
      const edited = Object.entries(form.values).filter(([name]) => form.texts[name] !== this.texts[name]);
      await this.change("", { method: "PATCH", body: Object.fromEntries(edited) });
      fill(status, h("p.hint", { role: "status" }, "Saved."));
    };
    const remove = async () => {
      if (!confirm(`Delete “${screen.name}” with its history and its incidents? This cannot be undone.`)) return;
      await call(screen.path, { method: "DELETE" });
      screen.address.leaveFor(href("fleet"));
    };
    this.unshelve = button("Take off the shelf", status, () => this.change("/shelve", { method: "DELETE" }));
    return h(
      ".stack",
      h(".row.bottom", form.fields, button("Save settings", status, saveOptions)),
      h("p.hint", "While a monitor is shelved, nobody is told of its incidents. They are still recorded."),
      h(
        ".row",
        button("Shelve", status, () => this.change("/shelve", { body: { duration: time.value } })),
        time,
        this.unshelve,
      ),
      may("admin") && h(".row", button("Delete this monitor", status, remove)),
      status,
    );
  }

  show() {
    const { monitor, versions } = this.screen;
    if (this.unshelve) this.unshelve.hidden = !(monitor.shelved_until && instantOf(monitor.shelved_until) > Date.now());
    if (JSON.stringify(monitor.options) !== this.options) {
      this.options = JSON.stringify(monitor.options);
      this.form.showValues(monitor.options);
      this.texts = this.form.texts;
    }
    if (this.listed === versions) return;
    this.listed = versions;
    const rows = versions.toReversed().map(({ version, basemap_id: id, created, reason }) => {
      const back = button("Roll back", this.versionStatus, () => this.change("/rollback", { body: { version } }));
      back.ariaLabel = `Roll back to version ${version}`;
      const use = version === monitor.version ? "in use" : may("operate") && id !== monitor.basemap_id && back;
      return [h("a", { href: href("basemap", id) }, String(version)), when(created), REASONS[reason], use];
    });
    fill(this.versions, table(["Version", "Since", "How", ""], rows));
  }
}
