// The score of one embedding: its map with the findings marked, and the numbers behind them.

import { fill, h, note, table } from "../core/dom.js";
import { counted, fixed } from "../core/numbers.js";
import { ALARM, GROUPS, INK, VIRIDIS, byValue } from "../plots/colours.js";
import { axis, bestScatter, dots, mapLayout, plot } from "../plots/plotly.js";
import { HEADLINES, meaningOf } from "./metrics.js";

// Each finding's rows have a sign of their own: Plotly's symbol, and its likeness in text.
const SIGNS = [
  ["diamond-open", "◇"],
  ["square-open", "□"],
  ["triangle-up-open", "△"],
  ["triangle-down-open", "▽"],
  ["circle-open", "○"],
];
// Of a finding's rows, so many are marked, and so many named.
const MOST_MARKED = 100;
const MOST_NAMED = 20;

const LOOKS = { fault: ".fault", caution: ".caution", note: ".hint" };

const captioned = (title, text, ...parts) => h(".card.stack", h("h2", title), parts, h("p.hint", text));

export async function showScore(place, report) {
  const { metrics, findings, plots, exact, notes, rows, verdict = "", pca = {}, clusters = [] } = report;
  const [map, diagram, profile] = [h(".plot.tall"), h(".plot"), h(".plot")];
  const figures = HEADLINES.map(([metric, title, meaning]) =>
    h(
      ".card",
      h("h2", title),
      h(".figure", exact ? "" : "≈ ", fixed(metrics[metric])),
      pca[metric] != null && h("p", `PCA reaches ${fixed(pca[metric])}.`),
      h("p.hint", meaning),
    ),
  );
  const all = Object.entries(metrics).map(([name, value]) => [
    name,
    typeof value === "boolean" ? String(value) : fixed(value, Number.isInteger(value) ? 0 : 3),
    meaningOf(name),
  ]);
  const marked = findings.filter((finding) => finding.rows.length);
  const colouring = byValue(rows?.fidelity ?? plots.row_fidelity, { spell: (value) => fixed(value) });
  fill(
    place,
    h(
      ".lead.verdict",
      verdict.split("\n").map((line) => h("p", line)),
    ),
    h(".columns.narrow", figures),
    h(
      ".columns",
      captioned(
        "Your map",
        "Each row is coloured by its fidelity: 1 has the same neighbours as in the data, and 0 is as good as chance.",
        map,
        h(".row.legend", colouring.legend),
      ),
      h(
        ".card.stack.findings",
        h("h2", "Findings"),
        findings.map((finding) =>
          h(LOOKS[finding.severity ?? "fault"], h("p", finding.message), rowsOf(finding, marked.indexOf(finding))),
        ),
        notes.map(note),
      ),
    ),
    h(
      ".columns",
      captioned(
        "Shepard diagram",
        "All pairs, darker where there are more. A faithful map gives a thin rising line. Near pairs lie left of the dashes.",
        diagram,
      ),
      captioned(
        "Band profile",
        "Most pairs are far apart, so the overall ρ, at 100%, can hide how the close ones fare.",
        profile,
      ),
    ),
    clusters.length > 0 && h("details.card", h("summary", "Each cluster"), clusterTable(clusters)),
    h("details.card", h("summary", "All metrics"), table(["Metric", "Value", "Meaning"], all, "table.listing")),
  );
  place.scrollIntoView({ block: "nearest" });
  await Promise.all([
    drawMap(map, plots.coordinates, colouring, marked),
    drawShepard(diagram, plots),
    drawProfile(profile, metrics),
  ]);
}

function clusterTable(clusters) {
  const rows = clusters.map(({ name, fidelity, dubious, findings }) => [
    name,
    fixed(fidelity),
    `${fixed(100 * dubious, 1)}%`,
    findings.join(", ").replaceAll("_", " ") || "none",
  ]);
  return table(["Cluster", "Fidelity", "Dubious rows", "Findings"], rows, "table.listing");
}

// Evenly spaced, so that every part of a finding shows.
const some = (items, count) => items.filter((_, n) => n % Math.ceil(items.length / count) === 0);

function rowsOf({ rows, ids }, place) {
  if (!rows.length) return null;
  const marks = `${rows.length > MOST_MARKED ? "some of " : ""}${counted(rows.length, "row")}`;
  const names = (ids?.length ? ids : rows).slice(0, MOST_NAMED).join(", ");
  const list = `${ids?.length ? "" : ", counted from 0"}: ${names}${rows.length > MOST_NAMED ? ", …" : "."}`;
  return h("p.hint", `${SIGNS[place % SIGNS.length][1]} marks ${marks}${list}`);
}

function drawMap(element, coordinates, colouring, marked) {
  const [x, y] = [0, 1].map((side) => coordinates.map((xy) => xy[side] ?? 0));
  const type = bestScatter();
  const signs = marked
    .map(({ rows }) => some(rows, MOST_MARKED))
    .map((rows, place) => ({
      type,
      mode: "markers",
      x: rows.map((row) => x[row]),
      y: rows.map((row) => y[row]),
      customdata: rows,
      hovertemplate: "row %{customdata}<extra></extra>",
      marker: { symbol: SIGNS[place % SIGNS.length][0], size: 13, color: ALARM, line: { width: 2 } },
    }));
  return plot(element, [...dots(x, y, colouring, type).traces, ...signs], { ...mapLayout(), dragmode: "zoom" });
}

function drawShepard(
  element,
  { shepard_diagram: { data_edges: x, embedding_edges: y, counts }, distance_profile: { near_radius: radius } },
) {
  const z = counts[0].map((_, up) => counts.map((column) => (column[up] ? Math.log(column[up]) : null)));
  const colorscale = VIRIDIS.toReversed().map((colour, n) => [n / (VIRIDIS.length - 1), colour]);
  return plot(element, [{ type: "heatmap", x, y, z, colorscale, showscale: false, hoverinfo: "skip" }], {
    xaxis: axis("distance in the data"),
    yaxis: axis("distance in the map"),
    shapes: [
      {
        type: "line",
        x0: radius,
        x1: radius,
        yref: "paper",
        y0: 0,
        y1: 1,
        line: { color: INK, dash: "dash", width: 1 },
      },
    ],
  });
}

function drawProfile(element, metrics) {
  const bands = Object.entries(metrics).filter(([name]) => /^shepard_p[\d.]+$/.test(name));
  const x = [...bands.map(([name]) => Number(name.slice("shepard_p".length))), 100];
  const y = [...bands.map(([, rho]) => rho), metrics.shepard_full];
  return plot(
    element,
    [{ x, y, line: { color: GROUPS[0] }, hovertemplate: "closest %{x}%: ρ %{y:.2f}<extra></extra>" }],
    {
      xaxis: axis("closest % of all pairs"),
      yaxis: axis("ρ", { range: [Math.min(0, ...y) - 0.03, 1.03] }),
    },
  );
}
