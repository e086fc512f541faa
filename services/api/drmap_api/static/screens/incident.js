// One incident: what was at fault, its path on the map, and what a person can say or do about it.

import { href, query } from "../core/address.js";
import { NOT_FOUND, basemapPath, call } from "../core/api.js";
import { may } from "../core/caller.js";
import { duration, instantOf, when } from "../core/clock.js";
import { attempt, button, field, fill, h, tagName } from "../core/dom.js";
import { lifetimes } from "../core/lifetimes.js";
import { cell, count, score } from "../core/numbers.js";
import { KINDS, clusterName, quotations, reasonsTable, soundReasons, windowName } from "../parts/verdicts.js";
import { byCluster } from "../plots/colours.js";
import { MapView, pointKeys } from "../plots/map.js";
import { SVG } from "../plots/plotly.js";

const PATH_ROWS = 300;
const LIKE_INCIDENTS = 3;
const EXPLANATIONS = {
  shift: "The machine has settled at a new level. It stays on show until it ends or is accepted.",
  frozen: "A sensor keeps repeating one value.",
  dropout: "A sensor gives no values.",
  silent: "No points came.",
};

// Whether it is about where the rows lie, and not about a sensor or a sender.
const isOfRows = (kind) => kind === "fault" || kind === "shift";
const sensorLine = ({ column, value }) => h("p", h("b", tagName(column)), value !== null && ` stays at ${cell(value)}`);

export class IncidentPanel {
  element = h(".card.stack.incident", { hidden: true });

  // `screen` is the monitor's.
  constructor(screen) {
    this.screen = screen;
    this.nextIncident = lifetimes(screen.signal);
  }

  // The fields that a person types in are built once for an incident, and the rest on each change.
  show(incident) {
    this.element.hidden = !incident;
    const isOther = incident?.id !== this.incident?.id;
    const state = JSON.stringify([incident, this.screen.monitor.version]);
    const hasChanged = state !== this.state;
    Object.assign(this, { incident, state });
    if (!incident) return;
    if (isOther) this.build();
    if (!hasChanged) return;
    this.describe();
    attempt(this.mapStatus, () => this.drawPath(this.signal));
  }

  build() {
    const { incident } = this;
    this.signal = this.nextIncident();
    [this.map, this.records] = [null, []];
    [this.facts, this.likeness, this.status, this.mapPlace, this.mapStatus] = Array.from({ length: 5 }, () =>
      h(".stack"),
    );
    this.title = h("h2", { tabIndex: -1 });
    const close = h("button", "Close");
    close.onclick = () => {
      this.screen.list.querySelector("[aria-current]")?.focus();
      this.screen.address.go({ incident: null, column: null });
    };
    fill(
      this.element,
      h(".row.ends", this.title, close),
      this.facts,
      this.likeness,
      may("operate") && this.review(),
      this.status,
      this.mapPlace,
      this.mapStatus,
    );
    fill(this.title, KINDS[incident.kind]);
    if (document.activeElement.closest(".incidents")) this.title.focus();
  }

  describe() {
    const { kind, start_time: start, end_time: end, peak, source, contributions, withdrawn, resembles } = this.incident;
    const { acknowledged, acknowledged_by: by, acknowledged_at: at, note, label } = this.incident;
    const span = end
      ? `${when(start)} to ${when(end)} (${duration(instantOf(end) - instantOf(start))})`
      : `Since ${when(start)}, and still open`;
    const isTaught = this.screen.versions.at(-1).taught.includes(this.incident.id);
    fill(this.title, KINDS[kind]);
    fill(
      this.facts,
      h(
        "p",
        `${span}. `,
        EXPLANATIONS[kind],
        source &&
          peak > 0 && [
            " It departed from ",
            h("b", clusterName(source)),
            `, and its alarm score reached ${score(peak)}; the alarm line is 1.`,
          ],
      ),
      withdrawn && h("p.hint", "Withdrawn: it turned out to be the doing of a frozen sensor."),
      isOfRows(kind) ? reasonsTable(contributions, this.screen.ranges) : contributions.map(sensorLine),
      isTaught && h("p", "✓ Its rows have been taught as normal."),
      h("p", acknowledged ? `✓ Acknowledged${by ? ` by ${by}` : ""} at ${when(at)}.` : "Not acknowledged."),
      !may("operate") && [label && h("p", "Label: ", h("b", label)), note && h("p.prose", note)],
    );
    if (this.acknowledge) fill(this.acknowledge, acknowledged ? "Take back" : "Acknowledge");
    if (this.teach) fill(this.teach, this.isOpenShift ? "Accept the new level" : "This was normal").hidden = isTaught;
    for (const [name, input] of Object.entries(this.inputs ?? {})) {
      // What someone else has saved shows too, unless it would replace what is being typed here.
      if (input.value === input.dataset.saved) input.value = this.incident[name] ?? "";
      input.dataset.saved = this.incident[name] ?? "";
    }
    if (resembles !== this.resembles || !this.likeness.hasChildNodes())
      attempt(this.likeness, () => this.showLikeness());
    this.resembles = resembles;
  }

  get isOpenShift() {
    return this.incident.kind === "shift" && this.incident.end === null;
  }

  async showLikeness() {
    const {
      likeness,
      incident: { id, kind, resembles, label },
    } = this;
    if (!resembles)
      return fill(likeness, kind === "fault" && !label && h("p.hint", "It resembles no labelled incident."));
    const { items } = await call(`incidents${query({ label: resembles, limit: LIKE_INCIDENTS + 1 })}`, {
      signal: this.signal,
    });
    const links = items
      .filter((other) => other.id !== id)
      .slice(0, LIKE_INCIDENTS)
      .map((other) =>
        h(
          "li",
          h(
            "a",
            { href: href("monitor", other.monitor, { incident: other.id }) },
            `${other.monitor}, ${when(other.start_time)}`,
          ),
          other.note && `: ${other.note}`,
        ),
      );
    fill(likeness, h(".lead", "It resembles ", h("b", resembles), ".", h("ul", links)));
  }

  review() {
    const { screen, status } = this;
    const path = `incidents/${encodeURIComponent(this.incident.id)}`;
    const change = async (body) => {
      const changed = await call(path, { method: "PATCH", body });
      if (changed.id === this.incident?.id) this.show(changed);
      screen.refresh();
    };
    const inputs = (this.inputs = {
      label: h("input", { maxLength: 200, placeholder: "such as stuck valve" }),
      note: h("textarea", { maxLength: 10_000, rows: 2 }),
    });
    const unsaved = () => Object.entries(inputs).filter(([, input]) => input.value !== input.dataset.saved);
    const saveWords = async () => {
      const edited = unsaved().map(([name, { value }]) => [name, value]);
      if (edited.length) await change(Object.fromEntries(edited.map(([name, text]) => [name, text || null])));
      for (const [name, text] of edited) inputs[name].dataset.saved = text;
      fill(status, h("p.hint", { role: "status" }, "Saved."));
    };
    // Leaving a field saves it, so that closing the panel loses nothing.
    for (const input of Object.values(inputs)) {
      input.dataset.saved = "";
      input.oninput = () => fill(status);
      input.onchange = () => attempt(status, saveWords);
    }
    addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault(), { signal: this.signal });
    const teach = () => {
      if (!confirm("Its rows will count as normal for this monitor, in a new version. Go on?")) return;
      if (this.isOpenShift) return screen.job.start(`${screen.path}/accept`);
      screen.status.scrollIntoView({ block: "nearest" });
      return screen.job.start(`${screen.path}/teach`, { incidents: [this.incident.id] });
    };
    this.acknowledge = button(
      "",
      status,
      () => change({ acknowledged: !this.incident.acknowledged }),
      "button.primary",
    );
    this.teach = isOfRows(this.incident.kind) && button("", status, teach);
    return [
      h(".row", this.acknowledge, this.teach),
      field("Label, by which later incidents are recognised", this.inputs.label),
      field("Note", this.inputs.note),
      h(".row", button("Save label and note", status, saveWords)),
    ];
  }

  async drawPath(signal) {
    const { id, kind, version } = this.incident;
    if (!isOfRows(kind) || this.records.length >= PATH_ROWS) return;
    const [{ items, next }, map] = await Promise.all([
      call(`incidents/${encodeURIComponent(id)}/rows?limit=${PATH_ROWS}`, { signal }),
      (this.map ??= this.drawMap(this.screen.versions.find((own) => own.version === version).basemap_id, signal)),
    ]).catch((error) => {
      if (!signal.aborted) this.map = null;
      throw error;
    });
    signal.throwIfAborted();
    // A later version has a map of its own.
    this.records = items.filter((record) => record.version === version);
    map.show(this.records);
    const worst = items.map(({ result }) => result).sort((a, b) => b.score - a.score)[0];
    const { window, neighbours } = worst ?? {};
    fill(
      this.mapStatus,
      next && h("p.hint", `The path is that of its first ${count(this.records.length)} rows.`),
      (window?.reason || neighbours?.length > 0) && [
        h("h3", `Its strangest row${window ? `: ${windowName(window)}` : ""}`),
        quotations(worst),
        soundReasons(window, this.screen.ranges),
      ],
    );
  }

  async drawMap(basemapId, signal) {
    const path = basemapPath(basemapId);
    const [chart, { labels }] = await Promise.all([
      call(`${path}/chart`, { signal }),
      call(`${path}?coordinates=false`, { signal }),
    ]).catch((error) => {
      throw error.status === NOT_FOUND
        ? new Error("Its path cannot be drawn, since that version's basemap has been deleted.")
        : error;
    });
    const [map, colouring] = [new MapView(chart, SVG), byCluster(chart, labels)];
    map.path = true;
    const whole = h("a", { href: href("basemap", basemapId) }, "Open the basemap");
    fill(
      this.mapPlace,
      h(".row.ends", h("h3", "Its path on the map"), whole),
      map.element,
      h(".row.legend", colouring.legend, pointKeys()),
    );
    await map.draw(colouring);
    return map;
  }
}
