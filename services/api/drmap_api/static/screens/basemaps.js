// The list of basemaps, the ways to make one, and the work that this browser has left in the service.

import { href, query } from "../core/address.js";
import { basemapPath, call, download } from "../core/api.js";
import { may } from "../core/caller.js";
import { when } from "../core/clock.js";
import { attempt, button, fill, h, table, tagName } from "../core/dom.js";
import { count } from "../core/numbers.js";
import { AddressedJob, Work, keptWork, removeWork } from "../core/work.js";
import { setUp } from "./setup.js";

export async function show({ page, address }) {
  const [status, list, work] = [h(".stack"), h(".stack"), h(".stack")];
  const example = new AddressedJob(new Work(address, () => "The example"), {
    place: status,
    title: "Fitting",
    onResult: ({ id }) => {
      example.forget();
      if (!address.signal.aborted) location.hash = href("basemap", id, { play: "example" });
    },
  });
  const tryExample = async () =>
    example.start("basemap", { data: (await call("example")).data, labels: "mode", name: "Example pump" });
  fill(
    page,
    h("h1", "Map what is normal, and watch for what is not"),
    may("operate") &&
      h(
        ".columns",
        dropZone(setUp),
        h(
          ".card.stack.centred",
          h("h2", "No file at hand?"),
          h("p.hint", "Watch a made-up pump develop faults, point by point."),
          button("Try the example", status, tryExample, "button.primary"),
        ),
      ),
    status,
    work,
    h(".card.stack", h("h2", "Basemaps"), list),
  );
  listWork(work);
  example.resume();
  await attempt(list, () => listBasemaps(list));
}

function dropZone(onFile) {
  const input = h("input", { type: "file", hidden: true });
  input.onchange = () => onFile(input.files[0]);
  const zone = h(
    ".card.stack.drop",
    h("h2", "Drop a file here"),
    h("p.hint", "Normal rows, or a machine's history. CSV, TSV, xlsx, Parquet, JSON or .npy, just as it was exported."),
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

function listWork(place) {
  const rows = keptWork().map(({ hash, title, time }) => {
    const status = h(".stack");
    const remove = async () => {
      await removeWork(hash);
      listWork(place);
    };
    return [
      h("a", { href: hash }, tagName(title)),
      when(new Date(time).toISOString()),
      [button(may("operate") ? "Remove" : "Take off this list", status, remove), status],
    ];
  });
  const hint = "The service keeps these files and results until you remove them, or until they expire.";
  fill(
    place,
    rows.length > 0 &&
      h(".card.stack.work", h("h2", "Your files and results"), h("p.hint", hint), table(null, rows, "table.listing")),
  );
}

async function listBasemaps(place, earlier = [], after = null) {
  const { items, next } = await call(`basemap${query({ after })}`);
  const [all, status] = [[...earlier, ...items], h(".stack")];
  fill(
    place,
    all.length
      ? table(
          ["Name", "Rows × columns", "Method", "Fitted", ""],
          all.map((basemap) => basemapRow(basemap, place)),
          "table.listing",
        )
      : h("p.empty", "None yet."),
    next && button("Show older ones", status, () => listBasemaps(place, all, next)),
    status,
  );
}

function basemapRow({ id, name, n_rows: rows, columns, method, created }, list) {
  const [title, status] = [name || id.slice(-8), h(".stack")];
  const save = () => download(`${basemapPath(id)}/export`, `${title}.drmap`);
  const remove = async () => {
    if (!confirm(`Delete “${title}” and its history? This cannot be undone.`)) return;
    await call(basemapPath(id), { method: "DELETE" });
    await listBasemaps(list);
  };
  return [
    // A failure shows beside its basemap, however long the list is.
    [h("a", { href: href("basemap", id) }, tagName(title)), status],
    `${count(rows)} × ${count(columns.length)}`,
    method,
    when(created),
    h(".row", button("Export", status, save), may("admin") && button("Delete", status, remove)),
  ];
}
