// A monitor's options, and making a monitor.

import { href } from "../core/address.js";
import { call, callIfThere, monitorPath, patiently } from "../core/api.js";
import { field, h } from "../core/dom.js";
import { cell } from "../core/numbers.js";
import { CONTROLS } from "../core/wording.js";

// For each option: its field, and how its text becomes the API's value and back.
const OPTIONS = {
  running: [{ placeholder: "such as speed > 100" }, (text) => text || null, String],
  false_alarm_rate: [
    { placeholder: "1", size: 6 },
    (text) => (text ? percentage(text) / 100 : null),
    (rate) => cell(100 * rate),
  ],
  on_delay: [{ type: "number", min: 1, placeholder: "1" }, (text) => Number(text || 1), String],
  interval: [{ placeholder: "learnt, or 1min", size: 13 }, (text) => text || null, (seconds) => `${seconds}s`],
};

function percentage(text) {
  const number = Number(text.replace(",", ".").replace("%", ""));
  if (!(number > 0 && number <= 50))
    throw new Error(`${CONTROLS.false_alarm_rate}: expected a percentage above 0, and at most 50.`);
  return number;
}

export class OptionsForm {
  constructor(names, onChange) {
    this.inputs = Object.fromEntries(
      names.map((name) => [name, h("input", { ...OPTIONS[name][0], oninput: onChange })]),
    );
    this.fields = names.map((name) => field(CONTROLS[name], this.inputs[name]));
  }

  get texts() {
    return Object.fromEntries(Object.entries(this.inputs).map(([name, { value }]) => [name, value.trim()]));
  }

  get values() {
    return Object.fromEntries(Object.entries(this.texts).map(([name, text]) => [name, OPTIONS[name][1](text)]));
  }

  showTexts(textOf) {
    for (const [name, input] of Object.entries(this.inputs)) input.value = textOf(name) ?? "";
  }

  showValues(values) {
    this.showTexts((name) => (values[name] === null ? "" : OPTIONS[name][2](values[name])));
  }
}

// A name that is taken would give that monitor another basemap.
export async function checkName(name) {
  if (/^\.*$|\//.test(name)) throw new Error("Give the monitor a name, without a slash.");
  const isTaken = await callIfThere(monitorPath(name));
  if (isTaken && !confirm(`There is a monitor called “${name}”. Give it this basemap as a new version?`)) {
    throw new DOMException("Declined", "AbortError");
  }
}

// Gives the new monitor's address.
export async function putMonitor(name, body) {
  await patiently(() => call(monitorPath(name), { method: "PUT", body }));
  return href("monitor", name);
}
