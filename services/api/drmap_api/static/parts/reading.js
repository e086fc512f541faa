// Choosing a file, and saying how it is read.

import { call, checkUnchanged, form } from "../core/api.js";
import { choice, field, fill, h, options } from "../core/dom.js";
import { CONTROLS } from "../core/wording.js";

const GUESS = ["", "work it out"];
const ENCODINGS = [
  ["", "UTF-8"],
  ["cp1252", "Windows, western"],
  ["cp1250", "Windows, central European"],
  ["cp1251", "Windows, Cyrillic"],
  ["cp932", "Japanese (Shift JIS)"],
  ["gb18030", "Chinese (GB 18030)"],
  ["cp950", "Chinese (Big5)"],
  ["cp949", "Korean"],
  ["utf-16", "UTF-16"],
  ["utf-16-le", "UTF-16 without a mark"],
];
const LISTS = ["missing", "pivot", "time_column", "value_column", "channels"];
// A comma between two digits is a decimal mark, as in -999,9.
const SEPARATOR = /(?<!\d),|,(?!\d)/;

const text = (placeholder, size = 12) => h("input", { placeholder, size });

export class Reading {
  file = null;
  input = h("input", { type: "file" });
  // A file's field is emptied at once, so that choosing the same file again is noticed.
  name = h("span.tag");
  controls = {
    sheet: choice([GUESS]),
    matrix: text("X_pca", 10),
    delimiter: choice([GUESS, [",", "comma"], [";", "semicolon"], "tab", ["|", "bar"], "space"]),
    decimal: choice([GUESS, [".", "point"], [",", "comma"]]),
    encoding: choice(ENCODINGS),
    header: h("input", { type: "number", min: 0, placeholder: GUESS[1] }),
    missing: text("Bad, I/O Timeout", 20),
    day_first: choice([GUESS, ["true", "day first"], ["false", "month first"]]),
  };
  longControls = {
    pivot: text("its name"),
    time_column: text(GUESS[1]),
    value_column: text(GUESS[1]),
    every: text("1min", 6),
    max_age: text(GUESS[1]),
    time_unit: choice([GUESS, "ms", "s", "min", "h", ["d", "a spreadsheet's days"]]),
  };

  soundControls = {
    sample_rate: text("in Hz", 8),
    channels: text("all", 8),
    window: text(GUESS[1]),
    min_frequency: text(GUESS[1]),
    max_frequency: text(GUESS[1]),
    n_bands: text(GUESS[1]),
  };

  // The choices are kept in the address, in fields that begin with `prefix`.
  constructor(title, address, prefix, onChange) {
    Object.assign(this, { title, address, prefix, onChange });
    for (const [name, control] of this.entries()) {
      const value = address.get(`${prefix}.${name}`) ?? "";
      if (name === "sheet" && value) control.append(...options([value]));
      control.value = value;
      control.onchange = () => this.changed();
    }
    this.input.onchange = () => this.input.files.length && this.choose(this.input.files[0]);
    const fields = (controls) => Object.entries(controls).map(([name, control]) => field(CONTROLS[name], control));
    this.fields = h(
      "fieldset.stack",
      h(".row.bottom", fields(this.controls)),
      h("p.hint", "For sound or vibration. Samples that are not in a WAV or FLAC file need their rate:"),
      h(".row.bottom", fields(this.soundControls)),
      h("p.hint", "For a long table, with one line for each reading of a tag:"),
      h(".row.bottom", fields(this.longControls), h("button", { onclick: () => this.changed() }, "Read again")),
    );
    this.lost = h("p.hint", "To read it in another way, choose the file again.");
    this.details = h("details", h("summary", "How the file is read"), this.lost, this.fields);
    const choose = h(
      "button",
      { onclick: () => this.input.click(), ariaLabel: `Choose a file: ${title}` },
      "Choose a file",
    );
    this.input.hidden = true;
    this.input.name = prefix;
    this.element = h(".stack", h(".row", h("h2", title), this.name, choose, this.input), this.details);
    this.showFile();
  }

  entries() {
    return Object.entries({ ...this.controls, ...this.soundControls, ...this.longControls });
  }

  get fileName() {
    return this.address.get(`${this.prefix}.name`);
  }

  choose(file) {
    this.file = file;
    this.input.value = "";
    this.address.set({ [`${this.prefix}.name`]: file.name });
    this.showFile();
    this.listing = this.listSheets(file);
    this.changed();
  }

  showFile() {
    fill(this.name, this.fileName);
    this.details.hidden = !this.fileName;
    this.lost.hidden = Boolean(this.file);
    this.fields.disabled = !this.file;
  }

  // The chosen sheet stays if the new file has it too.
  async listSheets(file) {
    const { sheet } = this.controls;
    const isWorkbook = /\.xls[xm]$/i.test(file.name);
    // If a workbook cannot be listed, the attempt to read it says why.
    const names = isWorkbook ? await call("datasets/sheets", { body: form({ file }) }).catch(() => []) : [];
    if (file !== this.file) return;
    const chosen = names.includes(sheet.value) ? sheet.value : "";
    fill(sheet, options([GUESS, ...names])).value = chosen;
    sheet.parentElement.hidden = !names.length;
  }

  changed() {
    this.remember();
    this.onChange();
  }

  remember() {
    this.address.set(Object.fromEntries(this.entries().map(([name, { value }]) => [`${this.prefix}.${name}`, value])));
  }

  // The file under the given field, with the options for reading it.
  async body(fileField, more = {}) {
    if (!this.file) throw new Error(`Choose a file under “${this.title}”${this.fileName ? " again" : " first"}.`);
    await Promise.all([checkUnchanged(this.file), this.listing]);
    this.remember();
    const said = this.entries().map(([name, { value }]) => {
      const words =
        LISTS.includes(name) &&
        value
          .split(SEPARATOR)
          .map((word) => word.trim())
          .filter(Boolean);
      return [name, words ? words.length && words : value];
    });
    return form({ [fileField]: this.file, ...Object.fromEntries(said), ...more });
  }
}
