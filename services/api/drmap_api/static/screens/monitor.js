// One monitor: its trends over any range of time, its incidents, and its versions.

import { href, query } from "../core/address.js";
import { basemapPath, call, callIfThere, download, monitorPath } from "../core/api.js";
import { may } from "../core/caller.js";
import { duration, instantAt, instantOf, wallOf, when } from "../core/clock.js";
import { attempt, button, fill, h, liveList, tagName } from "../core/dom.js";
import { keepCurrent, onIncidents } from "../core/feeds.js";
import { lifetimes } from "../core/lifetimes.js";
import { counted, score } from "../core/numbers.js";
import { AddressedJob, Work } from "../core/work.js";
import { ColumnChoice } from "../parts/column_picker.js";
import { isNumeric } from "../parts/roles.js";
import { KINDS, badge, stateOf, usualRanges, worthNaming } from "../parts/verdicts.js";
import { loadPlotly } from "../plots/plotly.js";
import { Trends, trendKeys } from "../plots/trends.js";
import { IncidentPanel } from "./incident.js";
import { RangeBar, rangeOf } from "./time_range.js";
import { Upkeep } from "./upkeep.js";

const REFRESH_MILLISECONDS = 5000;
const DEFAULT_COLUMNS = 3;
const INCIDENTS_PER_PAGE = 200;
const TREND_POINTS = 800;

export async function show(view) {
  const screen = new MonitorScreen(view);
  await Promise.all([screen.start(), loadPlotly()]);
}

class MonitorScreen {
  heading = h(".row");
  warning = h(".stack");
  status = h(".stack");
  news = h(".stack");
  remark = h(".stack");
  list = h("ul.incidents");
  listEnd = h(".stack");
  incidents = [];
  listLength = INCIDENTS_PER_PAGE;
  // Refreshing begins after the first drawing, which it would otherwise cut short on a slow link.
  refresh = () => {};

  constructor({ page, address, signal }) {
    Object.assign(this, { page, address, signal, name: address.id, path: monitorPath(address.id) });
    this.nextDrawing = lifetimes(signal);
    this.trends = new Trends({
      onDrag: (from, to) => this.trend.positions || this.bar.go(instantAt(from), instantAt(to)),
      onClick: (place) => this.chooseAt(place),
    });
    this.bar = new RangeBar(address);
    this.columns = new ColumnChoice((column) => address.go({ column }));
    const work = new Work(address, () => `A new version of ${this.name}`);
    this.job = new AddressedJob(work, {
      place: this.status,
      title: "Learning",
      onResult: ({ version }) => {
        this.announced = version;
        fill(
          this.news,
          h("p.lead", { role: "status" }, `Version ${version} now judges the points. “Versions” can roll it back.`),
        );
        this.refresh();
      },
    });
    this.panel = new IncidentPanel(this);
    this.upkeep = new Upkeep(this);
    this.drawList = liveList(
      this.list,
      ({ id }) => id,
      ({ id }) => this.listEntry(id),
    );
  }

  async start() {
    const { address, signal } = this;
    await this.loadMonitor();
    const save = () => download(`${this.path}/addplots.csv${query(this.bounds())}`, `${this.name}.csv`);
    this.page.className = "monitor";
    fill(
      this.page,
      h(
        ".title.stack",
        h(
          ".row.ends",
          this.heading,
          h(
            ".row",
            may("send") && h("a.button", { href: href("file", "", { monitor: this.name }) }, "Add a file"),
            button("Download these rows", this.status, save),
          ),
        ),
        this.warning,
        this.status,
        this.news,
      ),
      h(
        ".card.stack",
        this.bar.element,
        this.remark,
        this.trends.element,
        h(".row.ends", trendKeys(), this.columns.element),
      ),
      h(
        "aside.stack",
        h(".card.stack", h("h2", "Incidents"), this.list, this.listEnd),
        this.panel.element,
        this.upkeep.element,
      ),
    );
    address.lasting = ["job", "work"];
    address.onChange = () => {
      this.news.querySelector(".error")?.remove();
      attempt(this.remark, () => this.draw());
    };
    await attempt(this.remark, () => this.draw());
    this.refresh = keepCurrent(() => this.load(), REFRESH_MILLISECONDS, this.warning, signal);
    onIncidents(this.refresh, signal, this.name);
    this.job.resume();
  }

  async load() {
    await this.loadMonitor();
    await this.draw();
  }

  async loadMonitor() {
    const monitor = await call(this.path, { signal: this.signal });
    if (this.monitor?.version !== monitor.version || this.monitor.created !== monitor.created) {
      const { signal } = this;
      [this.basemap, this.versions, this.ranges] = await Promise.all([
        call(`${basemapPath(monitor.basemap_id)}?coordinates=false`, { signal }),
        call(`${this.path}/versions`, { signal }),
        usualRanges(monitor.basemap_id, signal),
      ]);
    }
    if (this.announced < monitor.version) {
      this.announced = undefined;
      fill(this.news);
    }
    this.monitor = monitor;
    const { last_point: point, last_seen: seen, shelved_until: shelved, failing } = monitor;
    const last =
      point && `last point ${duration(Date.now() - instantOf(seen))} ago, alarm score ${score(point.alarm_score)}`;
    fill(
      this.heading,
      h("h1", tagName(this.name)),
      badge(stateOf(monitor)),
      h("span.hint", [`version ${monitor.version}`, last].filter(Boolean).join(" · ")),
      shelved && instantOf(shelved) > Date.now() && h("b", `Shelved until ${when(shelved)}`),
      Object.entries(failing).map(([name, cause]) => h("span.alarmed", `⚠ ${name} cannot be reached: ${cause}`)),
    );
    this.upkeep.show();
  }

  bounds() {
    const [since, until] = this.range.map((instant) =>
      Number.isFinite(instant) ? new Date(instant).toISOString() : null,
    );
    return { since, until };
  }

  // Fetches and shows what the address asks for.
  async draw() {
    const signal = this.nextDrawing();
    try {
      const chosen = await this.loadChosen(signal);
      this.range = rangeOf(this.address, this.monitor, chosen);
      this.bar.show(this.range);
      this.panel.show(chosen);
      await Promise.all([this.loadIncidents(signal), this.loadTrend(chosen, signal)]);
      await this.drawTrends();
    } catch (error) {
      // A later drawing has taken over.
      if (!signal.aborted) throw error;
    }
  }

  async loadChosen(signal) {
    const id = this.address.get("incident");
    const incident = id && (await callIfThere(`incidents/${encodeURIComponent(id)}`, { signal }));
    if (!id || incident?.monitor === this.name) return incident;
    this.address.set({ incident: null });
    fill(this.news, h("p.error", { role: "alert" }, "This monitor has no such incident."));
    return null;
  }

  async loadIncidents(signal) {
    const fetched = (fields) => call(`incidents${query({ monitor: this.name, ...fields })}`, { signal });
    const isNarrowed = Boolean(this.address.get("incident")) && !this.bar.isSet;
    const [inRange, open] = await Promise.all([
      // With an incident's own range, the list would shrink to it and lead nowhere else.
      fetched({ ...(isNarrowed ? {} : this.bounds()), limit: this.listLength }),
      fetched({ open: "true", limit: Math.max(this.monitor.open_incidents.length, 1) }),
    ]);
    this.incidents = [...new Map([...open.items, ...inRange.items].map((one) => [one.id, one])).values()];
    this.drawList(this.incidents);
    const showOlder = () => {
      this.listLength = Math.min(2 * this.listLength, 10_000);
      return this.draw();
    };
    const end = inRange.next ? "Show older ones" : this.incidents.length ? "" : "None in this range.";
    if (this.listEnd.textContent === end) return;
    fill(this.listEnd, end && (inRange.next ? button(end, this.status, showOlder) : h("p.hint", end)));
  }

  listEntry(id) {
    const link = h("a", { href: href("monitor", this.name, { incident: id }) });
    const update = (incident) => {
      const { kind, end, start_time: start, contributions, acknowledged, label, withdrawn } = incident;
      link.ariaCurrent = id === this.address.get("incident") ? "true" : null;
      const marks = [
        when(start),
        end === null && "still open",
        withdrawn && "withdrawn",
        label,
        acknowledged ? "✓ acknowledged" : "new",
      ];
      const texts = [
        KINDS[kind],
        contributions[0] ? `: ${contributions[0].column}` : "",
        marks.filter(Boolean).join(" · "),
      ];
      if (link.textContent === texts.join("")) return;
      fill(link, h("span", h("b", texts[0]), tagName(texts[1])), h("span.hint", texts[2]));
    };
    return { element: h("li", link), update };
  }

  async loadTrend(chosen, signal) {
    const { columns, roles } = this.basemap;
    const numeric = columns.filter((name) => isNumeric(roles[name]));
    const among = (names) => [...new Set(names)].filter((name) => numeric.includes(name));
    const blamed = among(chosen ? worthNaming(chosen.contributions).map(({ column }) => column) : []);
    const usual = among([
      ...this.monitor.open_incidents.map(({ column }) => column),
      ...numeric.slice(0, DEFAULT_COLUMNS),
    ]);
    const asked = among(this.address.list("column"));
    const column = asked.length ? asked : (blamed.length ? blamed : usual).slice(0, DEFAULT_COLUMNS);
    const request = query({ ...this.bounds(), column, points: TREND_POINTS });
    const { last_point: point, last_seen: seen, version } = this.monitor;
    const isPast = point && this.range[1] < instantOf(point.timestamp ?? seen);
    const key = `${request} ${isPast ? "" : seen} ${version}`;
    if (key === this.trendKey) return;
    this.trend = await call(`${this.path}/trend${request}`, { signal });
    this.trendKey = key;
    if (String(column) !== String(this.columns.chosen)) this.columns.show(numeric, column);
  }

  async drawTrends() {
    const { times, positions, rows, step, alarm_score: scores, series } = this.trend;
    const bands = this.incidents
      .filter(({ withdrawn }) => !withdrawn)
      .map((incident) => {
        const [from, to] = this.extentOf(incident);
        return { kind: incident.kind, from, to, isChosen: incident.id === this.address.get("incident") };
      });
    const picture = JSON.stringify([this.trendKey, bands]);
    if (picture === this.picture) return;
    this.picture = picture;
    this.trends.element.hidden = !times.length;
    if (!times.length)
      return fill(
        this.remark,
        this.monitor.last_point ? h("p.empty", "There are no points in this range.") : this.firstSteps(),
      );
    const total = rows.reduce((sum, n) => sum + n);
    const instants = times.map(instantOf);
    const [since, until] = this.range;
    // A young monitor's points would be a sliver at the end of a range that reaches back before them.
    const isAll = until === Infinity && total > this.monitor.last_point.position;
    const shown = [
      Number.isFinite(since) && !isAll ? since : instants[0],
      Number.isFinite(until) ? until : instants.at(-1),
    ];
    this.bar.show(this.range, shown);
    const how = positions
      ? ". They came together and have no times of their own, so they are laid out by row."
      : `${step ? `, one point for each ${duration(1000 * step)}` : ""}. Drag over a trend to zoom in.`;
    fill(this.remark, h("p.hint", counted(total, "row"), how));
    const panels = [{ title: "Alarm score", scores }, ...series.map((one) => ({ ...one, title: one.column }))];
    const axis = positions
      ? { x: positions, isTime: false, range: [positions[0], positions.at(-1)] }
      : { x: instants.map(wallOf), isTime: true, range: shown.map(wallOf) };
    await this.trends.draw({ ...axis, panels, bands });
  }

  // Its two ends, on the axis of the trends.
  extentOf({ start, end, start_time: startTime, end_time: endTime }) {
    if (this.trend.positions) return [start, end ?? Infinity];
    return [wallOf(instantOf(startTime)), endTime ? wallOf(instantOf(endTime)) : Infinity];
  }

  firstSteps() {
    const body = {
      monitor: this.name,
      points: [Object.fromEntries(this.basemap.columns.slice(0, 3).map((name) => [name, "…"]))],
    };
    return [
      h(
        "p.lead",
        "This monitor is live, and waits for its first point. Add a file, or send JSON like this to ",
        h("code", "POST /addplot"),
        ":",
      ),
      h("pre", JSON.stringify(body)),
    ];
  }

  chooseAt(place) {
    const holds = ([from, to]) => from <= place && place <= to;
    const incident = this.incidents.find((one) => holds(this.extentOf(one)));
    if (incident) this.address.go({ incident: incident.id, column: null });
  }
}
