// Added points as they arrive: on the map, on a timeline, in a list, and with their reasons.

import { href } from "../core/address.js";
import { basemapPath, call, download, pause } from "../core/api.js";
import { may } from "../core/caller.js";
import { when } from "../core/clock.js";
import { attempt, button, fill, h, liveList, tagName } from "../core/dom.js";
import { follow } from "../core/feeds.js";
import { atEnd } from "../core/lifetimes.js";
import { count, score } from "../core/numbers.js";
import { clusterName, quotations, reasonsTable, soundReasons, usualRanges, windowName } from "../parts/verdicts.js";
import { Timeline } from "./timeline.js";

// The page keeps only this many; the history has the rest.
const KEPT_POINTS = 600;
const KEPT_ANOMALIES = 50;
// More would hide the rows beneath them.
const MAPPED_NORMAL_POINTS = 60;
const LISTED_CHARACTERS = 60;
const NAMED_STREAMS = 10;
const REDRAW_MILLISECONDS = 250;
const EXAMPLE_MILLISECONDS = 80;
// An added file has a stream of its own, whose drift belongs to that file's result.
const FILE_STREAM = /^file [0-9a-f]{16}$/;
const GAP_WARNING = "Some points are missing here: they were trimmed from the history before this page read them.";

const timeOf = ({ timestamp, recorded }) => when(timestamp ?? recorded);

export class Live {
  records = [];
  anomalies = [];
  seen = { points: 0, anomalies: 0 };
  // For each stream, whether it has drifted.
  drifts = new Map();
  state = h("span.hint", "connecting…");
  totals = h("p.totals", h("span.hint", "None yet. Points sent to /addplot appear here as they arrive."));
  warnings = h(".stack.drifts");
  gap = h(".stack");
  list = h(".alarms");
  status = h(".stack");
  reasons = h(".card.stack.reasons");
  timeline = new Timeline((record) => this.choose(record));

  constructor(basemap, map, signal) {
    Object.assign(this, { basemap, map, signal, path: basemapPath(basemap.id) });
    this.drawList = liveList(
      this.list,
      ({ cursor }) => cursor,
      (record) => ({ element: this.buttonFor(record) }),
    );
    this.panel = h(
      ".card.stack",
      h(".row.ends", h("h2", "New points"), this.state),
      this.totals,
      this.gap,
      this.list,
      h(
        ".row",
        may("send") && h("a.button", { href: href("file", "", { basemap: basemap.id }) }, "Add a file"),
        button("Download history", this.status, () => download(`${this.path}/addplots.csv`, "history.csv")),
      ),
      this.status,
    );
  }

  async start() {
    this.ranges = await usualRanges(this.basemap.id, this.signal);
    follow(`${this.path}/events`, { recent: KEPT_POINTS }, this.signal, {
      onEvent: (record) => this.take(record),
      onGap: () => fill(this.gap, h("p.error", { role: "alert" }, GAP_WARNING)),
      onState: (text) => {
        fill(this.state, text === "deleted" ? "this basemap was deleted" : text);
        if (text === "live") attempt(this.warnings, () => this.loadStreams());
      },
    });
    const timer = setInterval(() => this.stale && this.redraw(), REDRAW_MILLISECONDS);
    atEnd(this.signal, () => clearInterval(timer));
  }

  // The feed has only the latest points, and a stream may have drifted long before them.
  async loadStreams() {
    const heard = (this.heard = new Set());
    for (const { name, drift } of await call(`${this.path}/streams`, { signal: this.signal })) {
      if (!heard.has(name)) this.drifts.set(name, Boolean(drift?.alarm));
    }
    this.warn();
  }

  playExample() {
    return attempt(this.status, async () => {
      for (const point of (await call("example")).points) {
        const body = { basemap_id: this.basemap.id, points: [point], stream: "example" };
        await Promise.all([call("addplot", { body, signal: this.signal }), pause(EXAMPLE_MILLISECONDS)]);
      }
    });
  }

  take(record) {
    const keep = (list, most) => list.push(record) > most && list.shift();
    const { stream, result } = record;
    record.number = ++this.seen.points;
    keep(this.records, KEPT_POINTS);
    if (result.anomaly) {
      this.seen.anomalies += 1;
      keep(this.anomalies, KEPT_ANOMALIES);
    }
    if (result.drift) {
      this.drifts.set(stream, result.drift.alarm);
      this.heard.add(stream);
    }
    this.stale = true;
  }

  redraw() {
    const { records, anomalies, seen } = this;
    this.stale = false;
    const odd = records.filter(({ result }) => result.anomaly);
    this.map.show([...new Set([...anomalies, ...odd, ...records.slice(-MAPPED_NORMAL_POINTS)])]);
    fill(this.totals, `${count(seen.points)} seen here, ${count(seen.anomalies)} anomalous.`);
    this.warn();
    this.drawList(anomalies.toReversed());
    if (!this.picked && anomalies.length && this.map.chosen !== anomalies.at(-1)) this.explain(anomalies.at(-1));
    this.timeline.draw([...records]);
  }

  warn() {
    const names = [...this.drifts]
      .filter(([name, hasDrifted]) => hasDrifted && !FILE_STREAM.test(name))
      .map(([name]) => `“${name}”`);
    const others = names.length > NAMED_STREAMS ? ` and ${count(names.length - NAMED_STREAMS)} more` : "";
    const subject =
      names.length > 1
        ? `The streams ${names.slice(0, NAMED_STREAMS).join(", ")}${others} have`
        : `The stream ${names[0]} has`;
    const text = names.length ? `⚠ ${subject} drifted from the basemap.` : "";
    if (this.warnings.textContent !== text) fill(this.warnings, text && h("p.fault", { role: "status" }, text));
  }

  buttonFor(record) {
    const { contributions, text, score: value } = record.result;
    return h(
      "button",
      { onclick: () => this.choose(record) },
      h("span", h("span.alarmed", "◆ "), tagName(text?.slice(0, LISTED_CHARACTERS) ?? contributions[0].column)),
      h("span.hint", `${timeOf(record).slice(5)} · ${score(value)}`),
    );
  }

  choose(record) {
    this.picked = true;
    this.explain(record);
    this.reasons.scrollIntoView({ block: "nearest" });
  }

  explain(record) {
    const { anomaly, score: value, source, contributions, empty, unseen, window } = record.result;
    const name = [
      !FILE_STREAM.test(record.stream) && record.stream,
      window ? windowName(window) : record.id,
      timeOf(record),
    ]
      .filter(Boolean)
      .join(" · ");
    const latest = h("button", { onclick: () => this.followLatest() }, "Follow the latest anomaly");
    fill(
      this.reasons,
      h(".row.ends", h(anomaly ? "h2.alarmed" : "h2", anomaly ? "◆ Anomaly" : "Normal point"), h("span.hint", name)),
      h(
        "p",
        anomaly ? "It departed from " : "It belongs to ",
        h("b", clusterName(source)),
        `. Its score is ${score(value)}; the alarm line is 1.`,
      ),
      quotations(record.result),
      soundReasons(window, this.ranges),
      reasonsTable(contributions, this.ranges, anomaly ? "Column at fault" : "Column"),
      empty.length > 0 && h("p.hint", `Empty: ${empty.join(", ")}`),
      unseen.length > 0 && h("p.hint", `Never seen before: ${unseen.join(", ")}`),
      this.picked && h(".row", latest),
    );
    Object.assign(this.map, { chosen: record }).paint();
  }

  followLatest() {
    this.picked = false;
    this.explain(this.anomalies.at(-1) ?? this.records.at(-1));
  }
}
