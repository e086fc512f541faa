// The roles of a dataset's columns, and the column of its clusters. The user's choices are kept in
// the address, so they hold for any later reading of the file that has those columns.

import { choice, fill, h, tagName } from "../core/dom.js";
import { count } from "../core/numbers.js";
import { CONTROLS } from "../core/wording.js";
import { ColumnPicker, matcher } from "./column_picker.js";

const ROLES = ["number", "angle", "trend", "vector", "category", "label", "text", "time", "id", "ignored"];
const PAGE = 60;
const MEANINGS =
  "Numbers, angles, vectors and categories are mapped and watched. A trend, such as a meter's total, and a label are only watched. A text is quoted in reasons. The rest are carried along.";

export const isNumeric = (role) => ["number", "angle", "trend"].includes(role);

export class RolesForm {
  search = h("input", { type: "search", placeholder: "search columns", ariaLabel: "Search the columns" });
  list = h(".roles");
  more = h(".row");
  dataset = null;
  // Whether the numbers are taken as they are, which changes what roles are inferred.
  isRaw = false;

  // `clustersRole` is the role that the service gives to the column of the clusters.
  constructor(address, clustersRole, onChange) {
    Object.assign(this, { address, clustersRole, onChange });
    this.chosen = new Map(Object.entries(address.json("roles") ?? {}));
    this.clusters = new ColumnPicker(CONTROLS.labels, [["", "find them"]], ({ column }) => {
      address.set({ labels: column });
      this.draw();
      onChange();
    });
    this.all = choice([["", "Set all of these to…"], ...ROLES], { ariaLabel: "Set all columns that match" });
    this.all.onchange = () => {
      this.set(this.matching(), this.all.value);
      this.all.value = "";
      this.draw();
    };
    this.search.oninput = () => this.draw();
    this.element = h(
      ".stack",
      { hidden: true },
      h(".row", h("h2", CONTROLS.roles), this.search, this.all),
      h("p.hint", MEANINGS),
      this.list,
      this.more,
      h(".row", h("span", CONTROLS.labels), this.clusters.element),
    );
  }

  show(dataset) {
    this.dataset = dataset;
    this.element.hidden = !dataset;
    if (!dataset) return;
    this.clusters.offer(dataset.columns, { column: this.address.get("labels") });
    this.draw();
  }

  inferred(column) {
    if (column === this.address.get("labels")) return this.clustersRole;
    const { roles, raw_roles: rawRoles } = this.dataset;
    return this.isRaw && Object.hasOwn(rawRoles, column) ? rawRoles[column] : roles[column];
  }

  roleOf(column) {
    return this.chosen.get(column) ?? this.inferred(column);
  }

  matching() {
    return this.dataset.columns.filter(matcher(this.search.value));
  }

  set(columns, role) {
    for (const column of columns) this.chosen.set(column, role);
    this.address.set({ roles: JSON.stringify(Object.fromEntries(this.chosen)) });
    this.onChange();
  }

  draw(length = PAGE) {
    const found = this.matching();
    const entry = (column) => {
      const select = choice(ROLES, { value: this.roleOf(column), ariaLabel: column });
      select.onchange = () => this.set([column], select.value);
      return h("label", select, tagName(column));
    };
    const showMore = () => {
      this.draw(2 * length);
      this.list.children[length].firstChild.focus();
    };
    fill(this.list, found.slice(0, length).map(entry), !found.length && h("p.hint", "No column matches."));
    this.all.hidden = !this.search.value.trim() || !found.length;
    fill(
      this.more,
      found.length > length && h("button", { onclick: showMore }, `Show more of the ${count(found.length)}`),
    );
  }

  // The fields of a request.
  fields() {
    const given = this.dataset.columns.filter((column) => this.chosen.has(column));
    return {
      roles: Object.fromEntries(given.map((column) => [column, this.chosen.get(column)])),
      labels: this.clusters.value.column,
    };
  }
}
