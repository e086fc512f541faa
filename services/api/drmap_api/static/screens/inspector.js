// One basemap: its map, the controls around it, and the panels beside it.

import { basemapPath, call, download } from "../core/api.js";
import { may } from "../core/caller.js";
import { button, field, fill, h, note, table, tagName } from "../core/dom.js";
import { cell, count, fixed, shown } from "../core/numbers.js";
import { checkName, putMonitor } from "../parts/monitor_form.js";
import { MapView } from "../plots/map.js";
import { loadPlotly } from "../plots/plotly.js";
import { Appearance } from "./appearance.js";
import { Lasso } from "./lasso.js";
import { Live } from "./live.js";

const TOOLTIP_COLUMNS = 14;

export async function show({ page, address, signal }) {
  const path = basemapPath(address.id);
  const [basemap, chart] = await Promise.all([
    call(`${path}?coordinates=false`, { signal }),
    call(`${path}/chart`, { signal }),
    loadPlotly(),
  ]);
  const map = new MapView(chart);
  const status = h(".stack");
  const live = new Live(basemap, map, signal);
  const lasso = new Lasso(basemap, map, address);
  const look = new Appearance(basemap, map, address);
  const save = () => download(`${path}/export`, `${basemap.name || basemap.id}.drmap`);
  page.className = "inspector";
  fill(
    page,
    h(
      ".title.stack",
      h(
        ".row.ends",
        h(".row", h("h1", tagName(basemap.name || "Basemap")), h("span.hint", summary(basemap, map))),
        button("Export", status, save),
      ),
      status,
    ),
    h(".card.stack.atlas", h(".row.ends", look.controls, lasso.tools), look.status, map.element, look.legend),
    live.timeline.element,
    h(
      "aside.stack",
      lasso.panel,
      lasso.status,
      live.warnings,
      live.reasons,
      live.panel,
      may("operate") && monitorForm(basemap),
      about(basemap),
    ),
  );
  await look.start();
  if (signal.aborted) return;
  map.listen({
    onHover: tooltip(basemap, map),
    onChoose: (record) => live.choose(record),
    onOutline: (outline) => lasso.add(outline),
  });
  live.start();
  lasso.refit.resume();
  if (address.get("play") && may("send")) {
    address.set({ play: null });
    live.playExample();
  }
}

function summary({ n_rows: rows, columns, method, fidelity }, { chart, stride }) {
  const drawn = Math.ceil(chart.x.length / stride);
  const why = stride > 1 ? ", as this browser has no WebGL" : "";
  const sample = drawn < rows ? ` (${count(drawn)} drawn${why})` : "";
  const kept = `ρ ${fixed(fidelity.shepard_full)} overall, ${fixed(fidelity.shepard_near)} nearby`;
  return `${count(rows)} rows${sample} × ${count(columns.length)} columns · ${method} · distances kept: ${kept}`;
}

function monitorForm({ id }) {
  const [name, status] = [h("input", { maxLength: 200, placeholder: "such as pump 7" }), h(".stack")];
  const start = async () => {
    await checkName(name.value.trim());
    location.hash = await putMonitor(name.value.trim(), { basemap_id: id });
  };
  const body = h(
    ".stack",
    h(".row.bottom", field("The machine's name", name), button("Go live", status, start)),
    status,
  );
  return h("details.card", h("summary", "Watch a machine with this basemap"), body);
}

function about({ id, preprocess, false_alarm_rate: rate, notes }) {
  const facts = [
    ["Id", id],
    ["Geometry", preprocess],
    ["False-alarm rate", `${shown(100 * rate)}%`],
  ];
  return h("details.card", h("summary", "About this basemap"), h(".stack", table(null, facts), notes.map(note)));
}

function tooltip(basemap, map) {
  const box = h(".tooltip", { hidden: true, role: "tooltip" });
  map.element.append(box);
  let wanted = null;
  return async (row, x, y) => {
    [wanted, box.hidden] = [row, true];
    if (row === null) return;
    const page = await call(`${basemapPath(basemap.id)}/rows?after=${row - 1}&limit=1`).catch(() => null);
    if (wanted !== row || !page) return;
    const { values, cluster } = page.items[0];
    const cells = basemap.columns.slice(0, TOOLTIP_COLUMNS).map((name, n) => [tagName(name), cell(values[n])]);
    const more = basemap.columns.length - cells.length;
    const title = `Row ${row} · ${basemap.labels?.[cluster] ?? `cluster ${cluster}`}`;
    fill(box, h("b", title), table(null, cells, "table.figures"), more > 0 && `and ${count(more)} more`);
    box.hidden = false;
    const { clientWidth: width, clientHeight: height } = map.element;
    box.style.left = `${Math.max(0, x > width / 2 ? x - box.offsetWidth - 14 : Math.min(x + 14, width - box.offsetWidth))}px`;
    box.style.top = `${Math.max(0, Math.min(y, height - box.offsetHeight))}px`;
  };
}
