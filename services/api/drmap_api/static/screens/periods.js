// Choosing a history's training period, and the stretches to leave out, on its trends.

import { readWall, wallText } from "../core/clock.js";
import { attempt, fill, h } from "../core/dom.js";
import { briefJob } from "../core/jobs.js";
import { lifetimes } from "../core/lifetimes.js";
import { CONTROLS } from "../core/wording.js";
import { ColumnChoice } from "../parts/column_picker.js";
import { isNumeric } from "../parts/roles.js";
import { Trends } from "../plots/trends.js";

const DEFAULT_COLUMNS = 3;
const DEFAULT_SHARE = 1 / 3;
const TIMED_SHARE = 0.9;
// The fields of the address and of a backtest, with the kinds of their bands.
const KINDS = { train: "training", exclude: "left out" };

// A history is laid out by time if nearly all its times rise, and else by row. The few that are
// missing or go back, as at the end of summer time, are drawn with the one before.
export function axisOf({ rows, times }) {
  const own = times.map((time) => (time ? readWall(time) : NaN));
  let latest = own.find(Number.isFinite);
  const walls = own.map((wall) => (latest = wall > latest ? wall : latest));
  const inTurn = own.filter((wall, n) => wall === walls[n]).length;
  const isTime = inTurn >= TIMED_SHARE * rows.length && latest > walls[0];
  const x = isTime ? walls : rows;
  return { x, isTime, range: [x[0], x.at(-1)] };
}

// A bound is a row's number, a time as text, or null for the history's own end.
export class Periods {
  status = h(".stack");
  list = h(".stack.periods");
  marking = "train";

  constructor({ address, upload, roles, onChange }) {
    Object.assign(this, { address, upload, roles, onChange });
    this.nextLoad = lifetimes(address.signal);
    this.trends = new Trends({
      onDrag: (from, to) =>
        this.mark(
          this.marking,
          [from, to].map((place) => this.boundAt(place)),
        ),
    });
    this.columns = new ColumnChoice((column) => {
      address.set({ column });
      this.load();
    });
    const mode = (kind, text) =>
      h(
        "label",
        h("input", {
          type: "radio",
          name: "marking",
          checked: kind === this.marking,
          onchange: () => (this.marking = kind),
        }),
        text,
      );
    const leaveOut = () =>
      this.mark(
        "exclude",
        [0.1, 0.15].map((share) => this.boundAt(this.at(share))),
      );
    const adding = h(".row", h("button", { onclick: leaveOut }, "Leave a stretch out"));
    this.marks = h(".stack", this.trends.element, this.list, adding);
    this.element = h(
      ".card.stack",
      h("h2", "When did it run well?"),
      h(
        ".row",
        "Dragging over a trend marks",
        mode("train", "the training period"),
        mode("exclude", "a stretch to leave out"),
      ),
      this.columns.element,
      this.status,
      this.marks,
    );
  }

  ranges(kind) {
    const kept = this.address.json(kind) ?? [];
    return kept.length || kind !== "train" ? kept : [[null, this.boundAt(this.at(DEFAULT_SHARE))]];
  }

  // Ranges that were marked on another file may mean nothing on this one.
  dropStrayRanges() {
    const {
      isTime,
      range: [first, last],
    } = this.axis;
    const fits = (bound) => bound === null || (typeof bound === "string") === isTime;
    const suits = ([from, to]) =>
      fits(from) && fits(to) && this.placeOf(from, first) <= last && this.placeOf(to, last) >= first;
    for (const kind of Object.keys(KINDS)) this.keep(kind, (this.address.json(kind) ?? []).filter(suits));
  }

  keep(kind, ranges) {
    this.address.set({ [kind]: ranges.length ? JSON.stringify(ranges) : null });
  }

  placeOf(bound, end) {
    return bound === null ? end : this.axis.isTime ? readWall(bound) : bound;
  }

  at(share) {
    const { x } = this.axis;
    return x[Math.floor(share * x.length)];
  }

  boundAt(place) {
    const {
      isTime,
      range: [first, last],
    } = this.axis;
    if (place <= first || place > last) return null;
    return isTime ? wallText(Math.round(place)).slice(0, 19) : Math.round(place);
  }

  // There is one training period, and any number of stretches to leave out.
  mark(kind, range) {
    this.set(kind, kind === "train" ? [range] : [...this.ranges(kind), range]);
    this.drawList();
  }

  set(kind, ranges) {
    this.keep(kind, ranges);
    this.onChange();
    this.drawTrends();
  }

  load() {
    const { address, roles } = this;
    const numeric = roles.dataset.columns.filter((name) => isNumeric(roles.roleOf(name)));
    const asked = address.list("column").filter((name) => numeric.includes(name));
    const columns = asked.length ? asked : numeric.slice(0, DEFAULT_COLUMNS);
    const key = JSON.stringify([roles.dataset.id, roles.fields().roles, columns]);
    if (key === this.key) return this.loading;
    this.key = key;
    const signal = this.nextLoad();
    this.columns.show(numeric, columns);
    this.setAxis(null);
    this.loading = attempt(this.status, async () => {
      if (!columns.length) throw new Error("No column has the role “number”, so there is no trend to show.");
      const body = { data: await this.upload.id(), roles: roles.fields().roles, columns };
      const overview = await briefJob("backtest/overview", body, this.status, "Drawing", signal);
      signal.throwIfAborted();
      this.overview = overview;
      this.setAxis(axisOf(overview));
      this.dropStrayRanges();
      this.drawList();
      await this.drawTrends();
    }).then(() => {
      // What has failed is tried again the next time.
      if (!this.axis && !signal.aborted) this.key = null;
    });
    return this.loading;
  }

  // Without an axis, no range can be marked.
  setAxis(axis) {
    this.axis = axis;
    this.marks.inert = !axis;
  }

  drawTrends() {
    const bands = Object.entries(KINDS).flatMap(([name, kind]) =>
      this.ranges(name).map(([from, to]) => ({
        kind,
        from: this.placeOf(from, -Infinity),
        to: this.placeOf(to, Infinity),
      })),
    );
    return this.trends.draw({
      ...this.axis,
      bands,
      panels: this.overview.series.map((one) => ({ ...one, title: one.column })),
    });
  }

  drawList() {
    fill(
      this.list,
      Object.keys(KINDS).flatMap((kind) => this.ranges(kind).map((range, n) => this.rangeRow(kind, range, n))),
    );
  }

  rangeRow(kind, range, number) {
    const { isTime, range: ends } = this.axis;
    const title = CONTROLS[kind] + (kind === "train" ? "" : ` ${number + 1}`);
    const inputs = ["from", "to"].map((word, side) => {
      const shown = range[side] ?? (side ? "" : isTime ? wallText(ends[0]).slice(0, 19) : 0);
      const input = h("input", {
        type: isTime ? "datetime-local" : "number",
        step: 1,
        value: shown,
        ariaLabel: `${title}, ${word}`,
      });
      input.onchange = () => {
        const bound = input.value === "" ? null : isTime ? input.value : Math.max(Math.round(input.valueAsNumber), 0);
        this.set(kind, this.ranges(kind).with(number, this.ranges(kind)[number].with(side, bound)));
      };
      return input;
    });
    const remove = () => {
      this.set(kind, this.ranges(kind).toSpliced(number, 1));
      this.drawList();
    };
    const removal = kind === "exclude" && h("button", { onclick: remove, ariaLabel: `Remove ${title}` }, "Remove");
    return h(
      ".row",
      h("b", title),
      isTime ? "from" : "from row",
      inputs[0],
      "up to",
      inputs[1],
      isTime && kind === "train" && h("span.hint", "on the file's own clock"),
      removal,
    );
  }

  // The fields of a backtest.
  async fields() {
    await this.load();
    if (!this.axis) throw new Error("Choose the training period first.");
    return { train: this.ranges("train"), exclude: this.ranges("exclude") };
  }
}
