// Added points as they arrive: on the map, on a timeline, in a list, and with their reasons.

import { call, download, follow, form, pause } from "./api.js";
import { ALARM, GROUPS, INK } from "./colours.js";
import { attempt, count, fill, fixed, h, note, pressing, shown, table, withBar } from "./dom.js";
import { job } from "./jobs.js";
import { axis, plot } from "./plots.js";

// The page keeps only this many; the history has the rest.
const KEPT_POINTS = 600;
const KEPT_ANOMALIES = 50;
// More would hide the rows beneath them.
const MAPPED_NORMAL_POINTS = 60;
const REDRAW_MILLISECONDS = 250;
const EXAMPLE_MILLISECONDS = 80;
const GAP_WARNING = "Some points are missing here: they were trimmed from the history before this page read them.";

export class Live {
  records = [];
  anomalies = [];
  seen = { points: 0, anomalies: 0 };
  listed = new WeakSet();
  state = h("span.hint", "connecting…");
  totals = h("p", { className: "totals" });
  gap = h(".stack");
  list = h(".alarms");
  status = h(".stack");
  reasons = h(".card.stack.reasons");
  timeline = h(".plot");
  waiting = h("p.empty", "The score of each new point will show here, against the alarm line.");
  timelineCard = h(".card.stack", h(".canvas", this.waiting, this.timeline));

  constructor(basemap, map, signal) {
    Object.assign(this, { basemap, map, signal });
    const input = h("input", { type: "file", hidden: true });
    input.onchange = () => attempt(this.status, () => this.addFile(input));
    const save = () => download(`basemap/${basemap.id}/addplots.csv`, "history.csv");
    this.panel = h(
      ".card.stack",
      h(".row.ends", h("h2", "New points"), this.state),
      this.totals,
      this.gap,
      this.list,
      h(
        ".row",
        h("button", { onclick: () => input.click() }, "Add points from a file"),
        h("button", { onclick: pressing(this.status, save) }, "Download history"),
      ),
      input,
      this.status,
    );
    fill(this.totals, h("span.hint", "None yet. Points sent to /addplot appear here as they arrive."));
  }

  start() {
    follow(this.basemap.id, KEPT_POINTS, this.signal, {
      onRecord: (record) => this.take(record),
      onGap: () => fill(this.gap, h("p.error", { role: "alert" }, GAP_WARNING)),
      onState: (text) => fill(this.state, text),
    });
    const timer = setInterval(() => this.stale && this.redraw(), REDRAW_MILLISECONDS);
    this.signal.addEventListener("abort", () => clearInterval(timer));
  }

  async addFile(input) {
    const body = form({ basemap_id: this.basemap.id, points: input.files[0], stream: "files" });
    input.value = "";
    const { results, notes } = await job("addplot", body, this.status, "Judging");
    const faults = results.filter((result) => result.error).slice(0, 3);
    fill(
      this.status,
      notes.map(note),
      faults.map(({ error }) => h("p.error", error)),
    );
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
    record.number = ++this.seen.points;
    keep(this.records, KEPT_POINTS);
    if (record.result.anomaly) {
      this.seen.anomalies += 1;
      keep(this.anomalies, KEPT_ANOMALIES);
    }
    this.stale = true;
  }

  redraw() {
    const { records, anomalies, seen } = this;
    this.stale = false;
    const odd = records.filter(({ result }) => result.anomaly);
    this.map.show([...new Set([...anomalies, ...odd, ...records.slice(-MAPPED_NORMAL_POINTS)])]);
    const drifting = records.at(-1).result.drift?.alarm;
    fill(
      this.totals,
      `${count(seen.points)} seen here, ${count(seen.anomalies)} anomalous. `,
      drifting && h("span.alarmed", "The stream has drifted."),
    );
    // Buttons stay in place, so that a redraw cannot swallow a click.
    const fresh = anomalies.filter((record) => !this.listed.has(record));
    for (const record of fresh) this.list.prepend(this.buttonFor(record));
    while (this.list.children.length > KEPT_ANOMALIES) this.list.lastChild.remove();
    if (!this.picked && fresh.length) this.explain(fresh.at(-1));
    this.drawTimeline();
  }

  buttonFor(record) {
    const { contributions, score } = record.result;
    const button = h(
      "button",
      { onclick: () => this.choose(record) },
      h("span", h("span.alarmed", "◆ "), contributions[0].column),
      h("span.hint", `${clock(record)} · ${fixed(score, 1)}`),
    );
    this.listed.add(record);
    return button;
  }

  async drawTimeline() {
    const first = !this.timeline.data;
    const drawn = (this.drawn = [...this.records]);
    const x = drawn.map(({ number }) => number);
    const line = (name, color, value, more) => ({
      name,
      x,
      y: drawn.map(({ result }) => value(result)),
      mode: "lines",
      line: { color, width: 1.3 },
      hovertemplate: "%{y:.2f}",
      ...more,
    });
    const { stream } = drawn.at(-1);
    const drift = drawn.map((record) => (record.stream === stream ? record.result.drift?.score : null));
    const diamonds = { mode: "markers", marker: { color: ALARM, symbol: "diamond", size: 7 } };
    const top = Math.max(2, ...drawn.map(({ result }) => Math.max(result.score, result.drift?.score ?? 0)));
    const ticks = [0.3, 1, 3, 10, 100, 1e3, 1e4, 1e6].filter((tick) => top < 200 || tick % 3 === 1);
    this.waiting.hidden = true;
    await plot(
      this.timeline,
      [
        line("score", "#7b8794", ({ score }) => score, { mode: x.length > 1 ? "lines" : "markers" }),
        line("drift", GROUPS[0], () => null, { y: drift.map((y) => y ?? null).map(floored), connectgaps: true }),
        line("anomaly", ALARM, ({ anomaly, score }) => (anomaly ? score : null), diamonds),
        { name: "alarm line", x: [x[0] - 1, x.at(-1) + 1], y: [1, 1], mode: "lines", hoverinfo: "skip", line: { color: INK, dash: "dash", width: 1 } },
      ],
      {
        margin: { l: 46, r: 110, t: 4, b: 34 },
        showlegend: true,
        hovermode: "x",
        xaxis: axis("points, in order of arrival"),
        yaxis: axis("score", { type: "log", range: [-0.85, Math.log10(top) + 0.15], tickvals: ticks }),
      },
    );
    if (first) this.timeline.on("plotly_click", ({ points: [{ x: number }] }) => this.chooseNumber(number));
  }

  chooseNumber(number) {
    const record = this.drawn.find((candidate) => candidate.number === number);
    if (record) this.choose(record);
  }

  choose(record) {
    this.picked = true;
    this.explain(record);
  }

  explain(record) {
    const { anomaly, score, source, contributions, empty, unseen } = record.result;
    const cluster = source.label ?? `cluster ${source.cluster}`;
    const rows = contributions
      .filter(({ share }, place) => !place || share >= 0.02)
      .slice(0, 5)
      .map(({ column, share, value, expected, low, high }) => [
        withBar(column, share),
        shown(value),
        shown(expected),
        low == null ? "" : `${shown(low)} to ${shown(high)}`,
      ]);
    const name = [record.stream, record.id, clock(record)].filter(Boolean).join(" · ");
    const latest = h("button", { onclick: () => this.followLatest() }, "Follow the latest anomaly");
    fill(
      this.reasons,
      h(".row.ends", h(anomaly ? "h2.alarmed" : "h2", anomaly ? "◆ Anomaly" : "Normal point"), h("span.hint", name)),
      h("p", anomaly ? "It departed from " : "It belongs to ", h("b", String(cluster)), `. Its score is ${fixed(score, 1)}; the alarm line is 1.`),
      table([anomaly ? "Column at fault" : "Column", "Actual", "Expected", "Normal range"], rows, "table.figures"),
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

// A drift of 0 has no place on a logarithmic axis.
const floored = (score) => (score === null ? null : Math.max(score, 0.15));

function clock({ timestamp, recorded }) {
  const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return new Date(timestamp ?? recorded).toLocaleString([], parts);
}
