// Choosing one of a table's columns, however many there are and however long their names.

import { fill, h, options } from "../core/dom.js";

// From this many on, a field for searching them is offered.
const SEARCHED_FROM = 15;
// A browser is slow to open a longer list.
const MOST_OFFERED = 500;
const LONGEST_LABEL = 30;

// Whether the text has every word of the search.
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

// A closed list cuts a name short at its end, where a plant's tags differ. So the end comes first.
const ending = (name) => (name.length > LONGEST_LABEL ? `…${name.slice(-LONGEST_LABEL)}` : name);
const label = (name) => (name.length > LONGEST_LABEL ? `${ending(name)} (${name})` : name);

export class ColumnPicker {
  search = h("input.search", { type: "search", placeholder: "search columns", size: 14 });
  columns = [];

  // `others` come first. They are choices that are no column, as pairs of a value and a text.
  constructor(title, others, onChange) {
    this.others = others;
    this.select = h("select", { ariaLabel: title, onchange: () => onChange(this.value) });
    this.search.ariaLabel = `Search the columns for “${title}”`;
    this.search.oninput = () => this.offer(this.columns, this.value);
    this.element = h("span.row.picker", this.select, this.search);
  }

  // `{ column }`, or else `{ other }`.
  get value() {
    const [kind, name] = this.select.value.split(/:(.*)/s);
    return { [kind]: name };
  }

  offer(columns, { column, other } = {}) {
    this.columns = columns;
    const found = columns.filter(matcher(this.search.value));
    const isKnown = columns.includes(column);
    const offered = new Set([...found.slice(0, MOST_OFFERED), ...(isKnown ? [column] : [])]);
    fill(
      this.select,
      options(this.others.map(([value, text]) => [`other:${value}`, text])),
      options([...offered].map((name) => [`column:${name}`, label(name)])),
      found.length > MOST_OFFERED && h("option", { disabled: true }, "search for the others"),
    );
    this.select.value = isKnown ? `column:${column}` : `other:${other}`;
    if (this.select.selectedIndex < 0) this.select.selectedIndex = 0;
    this.search.hidden = columns.length < SEARCHED_FROM;
  }
}

// The columns whose trends are shown: one can be added, and each taken away.
export class ColumnChoice {
  chips = h("span.row");

  constructor(onChange) {
    this.onChange = onChange;
    this.picker = new ColumnPicker("Add a column", [["", "Add a column…"]], ({ column }) => {
      if (column !== undefined) onChange([...this.chosen, column]);
    });
    this.element = h(".row", this.picker.element, this.chips);
  }

  show(columns, chosen) {
    this.chosen = chosen;
    this.picker.offer(columns.filter((name) => !chosen.includes(name)));
    const chip = (name) => {
      const onclick = () => {
        this.picker.select.focus();
        this.onChange(chosen.filter((other) => other !== name));
      };
      return h("button.chip", { onclick, ariaLabel: `Hide ${name}` }, ending(name), " ×");
    };
    fill(this.chips, chosen.length > 1 && chosen.map(chip));
  }
}
