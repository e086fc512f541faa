// What a monitor would have reported on a history, and going live with it.

import { shownWall } from "../core/clock.js";
import { button, fill, h, note, table, tagName } from "../core/dom.js";
import { count, score } from "../core/numbers.js";
import { AddressedJob } from "../core/work.js";
import { OptionsForm, checkName, putMonitor } from "../parts/monitor_form.js";
import { KINDS, worthNaming } from "../parts/verdicts.js";
import { Trends, trendKeys } from "../plots/trends.js";
import { Periods, axisOf } from "./periods.js";

const SHOWN_TRENDS = 4;
const SHOWN_INCIDENTS = 500;

export class Backtest {
  status = h(".stack");
  liveStatus = h(".stack");
  result = h(".card.stack.backtest", { hidden: true });

  // `request` gives the fields of a fit, `name` the monitor's, and `finish` leaves for an address.
  constructor({ work, upload, roles, request, name, finish }) {
    const { address } = work;
    Object.assign(this, { work, request, name });
    const keepTexts = (form) => address.set(form.texts);
    this.periods = new Periods({ address, upload, roles, onChange: () => this.clear() });
    this.options = new OptionsForm(["running", "false_alarm_rate", "on_delay"], () => {
      keepTexts(this.options);
      this.clear();
    });
    this.pace = new OptionsForm(["interval"], () => keepTexts(this.pace));
    for (const form of [this.options, this.pace]) form.showTexts((option) => address.get(option));
    this.replay = new AddressedJob(work, {
      field: "backtest",
      place: this.status,
      title: "Replaying",
      keep: true,
      onResult: (report) => this.report(report),
    });
    this.launch = new AddressedJob(work, {
      place: this.liveStatus,
      title: "Fitting",
      onResult: async ({ basemap_id: id }) => {
        const body = { basemap_id: id, ...this.options.values, ...this.pace.values };
        finish(await putMonitor(address.get("monitor"), body));
      },
    });
    const run = async () => {
      const body = await this.body();
      this.clear();
      await this.replay.start("backtest", body);
    };
    const controls = h(
      ".row.bottom",
      this.options.fields,
      button("Run the backtest", this.status, run, "button.primary"),
    );
    this.element = h(".stack", this.periods.element, h(".card.stack", controls, this.status), this.result);
  }

  show(isWanted) {
    this.element.hidden = !isWanted;
    if (isWanted) this.periods.load();
  }

  resume() {
    this.replay.resume();
    this.launch.resume();
  }

  // A result goes as soon as anything changes that it depends on, so what goes live is what was seen.
  clear() {
    this.replay.clear();
    this.launch.clear();
    this.result.hidden = true;
    fill(this.status);
  }

  rolesChanged() {
    this.clear();
    this.show(!this.element.hidden);
  }

  async body() {
    return { ...(await this.request()), ...(await this.periods.fields()), ...this.options.values };
  }

  async goLive() {
    const monitor = this.name();
    await checkName(monitor);
    // If only the monitor was refused, its basemap is there already.
    if (this.work.address.get("job")) {
      this.work.set({ monitor });
      return this.launch.resume();
    }
    // A backtest keeps no basemap unless it is asked to, so that trials leave nothing behind.
    await this.launch.start("backtest", { ...(await this.body()), keep: true }, { monitor });
  }

  async report(report) {
    const { summary, incidents, rows, series, notes } = report;
    const axis = axisOf(report);
    const placeOf = (row) =>
      axis.x[
        Math.max(
          rows.findLastIndex((first) => first <= row),
          0,
        )
      ];
    const bands = incidents
      .slice(0, SHOWN_INCIDENTS)
      .map(({ kind, start, end }) => ({ kind, from: placeOf(start), to: end === null ? Infinity : placeOf(end) }));
    // The times are on the rows' own clock, as the trends are.
    const place = (row, time) =>
      row === null ? "still open" : time ? shownWall(Date.parse(`${time.slice(0, 19)}Z`)) : `row ${count(row)}`;
    const lines = incidents.slice(0, SHOWN_INCIDENTS).map((incident) => [
      KINDS[incident.kind],
      place(incident.start, incident.start_time),
      place(incident.end, incident.end_time),
      incident.peak ? score(incident.peak) : "",
      tagName(
        worthNaming(incident.contributions)
          .slice(0, 3)
          .map(({ column }) => column)
          .join(", "),
      ),
    ]);
    const trends = new Trends();
    this.result.hidden = false;
    fill(
      this.result,
      h("h2", "Backtest"),
      h("p.lead", { role: "status" }, `${summary}.`),
      trends.element,
      trendKeys(),
      lines.length > 0 &&
        h(
          ".scroll",
          { tabIndex: 0 },
          table(["Kind", "Start", "End", "Peak", "Columns at fault"], lines, "table.listing"),
        ),
      lines.length < incidents.length && h("p.hint", `The first ${count(lines.length)} are shown.`),
      notes.map(note),
      h(
        ".row.bottom",
        this.pace.fields,
        button("Go live", this.liveStatus, () => this.goLive(), "button.primary"),
      ),
      this.liveStatus,
    );
    const drawn = trends.draw({
      ...axis,
      bands,
      panels: series.slice(0, SHOWN_TRENDS).map((one) => ({ ...one, title: one.column })),
    });
    // The plots have their room at once. A scroll after they are drawn would move a button that is being pressed.
    this.result.scrollIntoView({ block: "nearest" });
    await drawn;
  }
}
