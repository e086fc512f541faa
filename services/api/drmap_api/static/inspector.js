// One basemap: its map, the controls around it, and the panels beside it.

import { call, download } from "./api.js";
import { byGroup, byValue } from "./colours.js";
import { attempt, choice, count, fill, fixed, h, note, pressing, shown, table } from "./dom.js";
import { Lasso } from "./lasso.js";
import { Live } from "./live.js";
import { MapView } from "./map.js";

const TOOLTIP_COLUMNS = 14;
const OFFERED_COLUMNS = 2000;

export async function inspectorView(page, id, option, signal) {
  const [basemap, chart] = await Promise.all([
    call(`basemap/${id}?coordinates=false`, { signal }),
    call(`basemap/${id}/chart`, { signal }),
  ]);
  const map = new MapView(chart);
  const [legend, status] = [h(".row.legend"), h(".stack")];
  const live = new Live(basemap, map, signal);
  const lasso = new Lasso(basemap, map, signal);
  const look = appearance(basemap, map, legend, status);
  const save = () => download(`basemap/${id}/export`, `${basemap.name || id}.drmap`);
  page.className = "inspector";
  fill(
    page,
    h(
      ".title.row.ends",
      h(".row", h("h1", basemap.name || "Basemap"), h("span.hint", summary(basemap, map))),
      h("button", { onclick: pressing(status, save) }, "Export"),
    ),
    h(".card.stack", h(".row.ends", look.controls, lasso.tools), map.element, legend),
    live.timelineCard,
    h("aside.stack", status, lasso.panel, live.reasons, live.panel, about(basemap)),
  );
  await look.redraw();
  if (signal.aborted) return;
  map.listen({
    onHover: tooltip(basemap, map),
    onChoose: (record) => live.choose(record),
    onOutline: (outline) => lasso.add(outline),
  });
  live.start();
  page.dataset.state = "drawn";
  if (option === "example") {
    history.replaceState(null, "", `#/basemap/${id}`);
    await live.playExample();
  }
}

function summary({ n_rows, columns, method, fidelity }, { chart, stride }) {
  const drawn = Math.ceil(chart.x.length / stride);
  const why = stride > 1 ? ", as this browser has no WebGL" : "";
  const sample = drawn < n_rows ? ` (${count(drawn)} drawn${why})` : "";
  const kept = `ρ ${fixed(fidelity.shepard_full)} overall, ${fixed(fidelity.shepard_near)} nearby`;
  return `${count(n_rows)} rows${sample} × ${count(columns.length)} columns · ${method} · distances kept: ${kept}`;
}

function about({ id, preprocess, false_alarm_rate, notes }) {
  const facts = [["Id", id], ["Geometry", preprocess], ["False-alarm rate", `${shown(100 * false_alarm_rate)}%`]];
  const body = h(".stack", table(null, facts), notes.map(note));
  return h("details.card", h("summary", "About this basemap"), body);
}

function appearance(basemap, map, legend, status) {
  const { clusters } = map.chart;
  const fetched = (query) => call(`basemap/${basemap.id}/colouring?${new URLSearchParams(query)}`);
  const columns = basemap.columns.slice(0, OFFERED_COLUMNS).map((name) => [`column:${name}`, name]);
  const by = choice([["cluster", "cluster"], ["fidelity", "fidelity"], ["time", "time order"], ...columns]);
  const lines = h("input", { type: "checkbox" });
  const rings = h("input", { type: "checkbox", checked: true });

  async function colouring() {
    if (by.value === "cluster") {
      const length = clusters.reduce((most, cluster) => Math.max(most, cluster)) + 1;
      const names = basemap.labels?.map(String) ?? Array.from({ length }, (_, n) => `cluster ${n}`);
      return byGroup(clusters, names);
    }
    const column = by.value.startsWith("column:") && by.value.slice("column:".length);
    const { values, levels } = await fetched(column ? { column } : { by: by.value });
    if (levels) return byGroup(values, levels);
    const ordered = by.value === "time" || (column && !["number", "angle", "trend"].includes(basemap.roles[column]));
    const result = byValue(values, ordered ? ["first", "last"] : null);
    if (by.value === "fidelity") result.legend.push(h("span.hint", "1: the row's distances are all kept"));
    return result;
  }

  async function timeOrder() {
    const { values } = await fetched({ by: "time" });
    return [...values.keys()].sort((a, b) => values[a] - values[b]);
  }

  let latest = 0;
  async function redraw() {
    const turn = ++latest;
    const [colours, order] = await Promise.all([colouring(), lines.checked ? timeOrder() : null]);
    if (turn !== latest) return;
    fill(legend, colours.legend, h("span", "+ new point"), h("span.alarmed", "◆ anomaly"));
    await map.draw(colours, order);
  }

  by.onchange = lines.onchange = () => attempt(status, redraw);
  rings.onchange = () => Object.assign(map, { rings: rings.checked }).paint();
  const controls = [h("label", "Colour by", by), h("label", rings, "Rings"), h("label", lines, "Lines in time order")];
  return { controls: h(".row", controls), redraw };
}

function tooltip(basemap, map) {
  const box = h(".tooltip", { hidden: true, role: "tooltip" });
  map.element.append(box);
  let wanted = null;
  return async (row, x, y) => {
    [wanted, box.hidden] = [row, true];
    if (row === null) return;
    const page = await call(`basemap/${basemap.id}/rows?after=${row - 1}&limit=1`).catch(() => null);
    if (wanted !== row || !page) return;
    const { values, cluster } = page.items[0];
    const cells = basemap.columns.slice(0, TOOLTIP_COLUMNS).map((name, n) => [name, shown(values[n])]);
    const more = basemap.columns.length - cells.length;
    const title = `Row ${row} · ${basemap.labels?.[cluster] ?? `cluster ${cluster}`}`;
    fill(box, h("b", title), table(null, cells, "table.figures"), more > 0 && `and ${count(more)} more`);
    box.hidden = false;
    const { clientWidth: width, clientHeight: height } = map.element;
    box.style.left = `${x > width / 2 ? x - box.offsetWidth - 14 : x + 14}px`;
    box.style.top = `${Math.max(0, Math.min(y, height - box.offsetHeight))}px`;
  };
}
