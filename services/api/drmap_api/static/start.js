// The first view: a new basemap from a file or the example, and the list of basemaps.

import { call, download, form } from "./api.js";
import { holdDataset } from "./copies.js";
import { attempt, choice, count, fill, h, note, pressing, table } from "./dom.js";
import { job } from "./jobs.js";
import { during, lifetimes } from "./lifetimes.js";

const ROLES = ["number", "angle", "trend", "category", "label", "time", "id", "ignored"];
const SHOWN_COLUMNS = 300;

export function startView(page, signal) {
  const [setup, list] = [h(".stack"), h(".stack")];
  const open = (basemap, option = "") => {
    if (!signal.aborted) location.hash = `#/basemap/${basemap.id}${option}`;
  };
  const nextSetup = lifetimes(signal);
  const tryExample = async () => {
    nextSetup();
    const body = { data: (await call("example")).data, labels: "mode", name: "Example pump" };
    open(await job("basemap", body, setup, "Fitting"), "/example");
  };
  fill(
    page,
    h("h1", "Map what is normal, and watch for what is not"),
    h(
      ".columns",
      dropZone((file) => upload(file, setup, open, nextSetup())),
      h(
        ".card.stack.centred",
        h("h2", "No file at hand?"),
        h("p.hint", "Watch a made-up pump develop faults, point by point."),
        h("button.primary", { onclick: pressing(setup, tryExample) }, "Try the example"),
      ),
    ),
    setup,
    h(".card.stack", h("h2", "Basemaps"), list),
  );
  return attempt(list, () => listBasemaps(list));
}

function dropZone(onFile) {
  const input = h("input", { type: "file", hidden: true });
  input.onchange = () => {
    onFile(input.files[0]);
    input.value = "";
  };
  const zone = h(
    ".card.stack.drop",
    h("h2", "Drop a file of normal rows here"),
    h("p.hint", "CSV, TSV, xlsx, Parquet, JSON or .npy, just as it was exported."),
    h("button", { onclick: () => input.click() }, "Choose a file"),
    input,
  );
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = ({ dataTransfer: { files } }) => {
    zone.classList.remove("over");
    if (files.length) onFile(files[0]);
  };
  return zone;
}

function upload(file, place, open, signal) {
  const outcome = h(".stack");
  const nextReading = lifetimes(signal);
  const options = {
    decimal: choice([["", "work it out"], [".", "point"], [",", "comma"]]),
    header: h("input", { type: "number", min: 0, placeholder: "work it out" }),
    missing: h("input", { placeholder: "such as Bad" }),
    sheet: h("input", { size: 10 }),
    encoding: h("input", { size: 10, placeholder: "utf-8" }),
    pivot: h("input", { size: 10, placeholder: "tag column" }),
    every: h("input", { size: 6, placeholder: "1min" }),
  };
  const read = () => {
    const reading = nextReading();
    // Each reading has a place of its own, so that a slow one cannot overwrite a later one.
    const own = h(".stack");
    fill(outcome, own);
    const values = Object.entries(options).map(([name, input]) => [name, input.value]);
    const body = form({ file, ...Object.fromEntries(values) });
    return attempt(own, async () => {
      const { dataset, idForFit } = await store(body, own, reading);
      fill(own, checkRoles(file, dataset, await call("methods"), idForFit, open));
    });
  };
  const fields = Object.entries(options).map(([name, input]) => h("label.above", name, input));
  const again = h("button", { onclick: pressing(outcome, read) }, "Read again");
  const more = h("details", h("summary", "How the file is read"), h(".row.bottom", fields, again));
  fill(place, h(".card.stack", h("h2", file.name), outcome, more));
  read();
}

// Stores the file as a dataset, which goes when `reading` ends unless a fit has taken it over.
// It then goes when that fit ends, even by being cancelled, and a further fit sends the file again.
async function store(body, place, reading) {
  const send = async (progress, lifetime) => {
    const stored = await job("datasets", body, progress, "Reading");
    holdDataset(stored.id, lifetime);
    return stored;
  };
  const taken = new AbortController();
  const dataset = await send(place, AbortSignal.any([reading, taken.signal]));
  const idForFit = async (progress, fitting) => {
    if (taken.signal.aborted) return (await send(progress, fitting)).id;
    holdDataset(dataset.id, fitting);
    taken.abort();
    return dataset.id;
  };
  return { dataset, idForFit };
}

function checkRoles(file, dataset, methods, idForFit, open) {
  const columns = dataset.columns.slice(0, SHOWN_COLUMNS);
  const roles = columns.map((name) => choice(ROLES, { value: dataset.roles[name], ariaLabel: name }));
  const name = h("input", { value: file.name.replace(/\.\w+(\.gz)?$/, ""), maxLength: 200 });
  const labels = choice([["", "find them"], ...columns]);
  const method = choice(methods.filter((m) => m.available).map((m) => m.name));
  const status = h(".stack");
  const fit = async (fitting) => {
    const chosen = columns.map((column, n) => [column, roles[n].value]);
    const changed = chosen.filter(([column, role]) => role !== dataset.roles[column]);
    const body = {
      data: await idForFit(status, fitting),
      name: name.value,
      method: method.value || undefined,
      labels: labels.value || undefined,
      roles: Object.fromEntries(changed),
    };
    open(await job("basemap", body, status, "Fitting"));
  };
  const hidden = dataset.n_columns - columns.length;
  return [
    h(
      "p",
      `${count(dataset.n_rows)} rows and ${count(dataset.n_columns)} columns. Check their roles: `,
      "numbers and categories are mapped and watched, and the rest are only carried along.",
    ),
    dataset.notes.map(note),
    h(".scroll.columns", columns.map((column, n) => h("label", roles[n], column))),
    hidden > 0 && h("p.hint", `${count(hidden)} more columns keep their inferred roles.`),
    h(
      ".row.bottom",
      h("label.above", "Name", name),
      h("label.above", "Clusters", labels),
      h("label.above", "Method", method),
      h("button.primary", { onclick: pressing(status, () => during(fit)) }, "Fit the basemap"),
    ),
    status,
  ];
}

async function listBasemaps(place, earlier = [], after = "") {
  const { items, next } = await call(`basemap?after=${after}`.replace(/\?after=$/, ""));
  const [all, status] = [[...earlier, ...items], h(".stack")];
  const rows = all.map(({ id, name, n_rows, columns, method, created }) => {
    const title = name || id.slice(-8);
    const save = () => download(`basemap/${id}/export`, `${title}.drmap`);
    const remove = async () => {
      if (!confirm(`Delete “${title}” and its history? This cannot be undone.`)) return;
      await call(`basemap/${id}`, { method: "DELETE" });
      await listBasemaps(place);
    };
    const button = (text, action) => h("button", { onclick: pressing(status, action) }, text);
    return [
      h("a", { href: `#/basemap/${id}` }, title),
      `${count(n_rows)} × ${count(columns.length)}`,
      method,
      new Date(created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
      h(".row", button("Export", save), button("Delete", remove)),
    ];
  });
  const more = pressing(status, () => listBasemaps(place, all, next));
  fill(
    place,
    status,
    all.length ? table(["Name", "Rows × columns", "Method", "Fitted", ""], rows) : h("p.empty", "None yet."),
    next && h("button", { onclick: more }, "Show older ones"),
  );
}
