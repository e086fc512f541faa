// The range of time that a monitor's screen shows. In the address it is `since` and `until`, or
// `last`, which follows the latest point. With neither, it is the chosen incident's, or a day.

import { DAY, HOUR, MINUTE, instantAt, instantOf, readWall, wallOf, wallText, zoneName } from "../core/clock.js";
import { h } from "../core/dom.js";

const SPANS = new Map([
  ["hour", HOUR],
  ["day", DAY],
  ["week", 7 * DAY],
  ["month", 30 * DAY],
  ["year", 365 * DAY],
  ["all", Infinity],
]);
// So many rows are shown on either side of an incident, or more if it is longer than that.
const CONTEXT_ROWS = 60;
const SECOND = 1000;

// Two instants. An end that is infinite is open.
export function rangeOf(address, { last_point: point, last_seen: seen }, incident) {
  const latest = point ? instantOf(point.timestamp ?? seen) : Date.now();
  const [since, until] = ["since", "until"].map((name) => instantOf(address.get(name) ?? ""));
  if (since < until) return [since, until];
  if (!incident || SPANS.has(address.get("last"))) return [latest - (SPANS.get(address.get("last")) ?? DAY), Infinity];
  const start = Math.min(instantOf(incident.start_time), latest);
  const length = (incident.end_time ? instantOf(incident.end_time) : latest) - start;
  const step = length / ((incident.end ?? point?.position) - incident.start);
  const margin = Math.max(length / 2, CONTEXT_ROWS * (step > 0 && step < Infinity ? step : MINUTE));
  return [start - margin, incident.end_time ? start + length + margin : Infinity];
}

export class RangeBar {
  inputs = ["From", "To"].map((ariaLabel) => h("input", { type: "datetime-local", step: 1, ariaLabel }));

  constructor(address) {
    this.address = address;
    this.spans = [...SPANS.keys()].map((last) =>
      h(
        "button",
        { name: last, onclick: () => address.go({ last, since: null, until: null }) },
        last[0].toUpperCase() + last.slice(1),
      ),
    );
    const move = (text, ariaLabel, from, to) => {
      const onclick = () => {
        const [since, until] = this.shown;
        this.go(since + from * (until - since), until + to * (until - since));
      };
      return h("button", { onclick, ariaLabel, title: ariaLabel }, text);
    };
    const typed = h("form.row", this.inputs[0], "to", this.inputs[1], h("span.hint", zoneName()), h("button", "Show"));
    typed.onsubmit = (event) => {
      event.preventDefault();
      const [since, until] = this.inputs.map(({ value }) => instantAt(readWall(value) || 0));
      this.inputs[1].setCustomValidity(since < until ? "" : "The end must be after the start.");
      if (typed.reportValidity()) this.go(since, until);
    };
    typed.oninput = () => {
      this.isTyping = true;
      this.inputs[1].setCustomValidity("");
    };
    const moves = [
      move("◀", "Earlier", -0.8, -0.8),
      move("▶", "Later", 0.8, 0.8),
      move("+", "Zoom in", 0.25, -0.25),
      move("−", "Zoom out", -0.5, 0.5),
    ];
    this.element = h(".row.ends", h(".row", h(".group", this.spans), h(".group", moves)), typed);
  }

  // Whether the user has chosen a range.
  get isSet() {
    return this.address.fields.has("last") || this.address.fields.has("since");
  }

  go(since, until) {
    const text = (instant) => new Date(instant).toISOString().replace(".000", "");
    const start = Math.floor(since / SECOND) * SECOND;
    this.address.go({
      last: null,
      since: text(start),
      until: text(Math.max(Math.ceil(until / SECOND), start / SECOND + 1) * SECOND),
    });
  }

  // `shown` has the ends that open ones turned out to have.
  show(range, shown = range) {
    const hash = this.address.with();
    if (hash !== this.hash) [this.hash, this.isTyping] = [hash, false];
    const following = this.address.get("last") ?? (this.isSet || this.address.get("incident") ? null : "day");
    for (const span of this.spans) span.ariaPressed = span.name === following;
    if (!shown.every(Number.isFinite) && this.shown) return;
    this.shown = shown.map((instant, side) => (Number.isFinite(instant) ? instant : Date.now() - DAY * !side));
    if (this.isTyping) return;
    this.inputs.forEach((input, side) => (input.value = wallText(wallOf(this.shown[side])).slice(0, 19)));
  }
}
