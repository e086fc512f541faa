// Score one embedding, or compare methods.

import { call, download, form } from "./api.js";
import { GROUPS, INK, VIRIDIS, byGroup } from "./colours.js";
import { attempt, choice, fill, fixed, h, note, pressing, table } from "./dom.js";
import { job } from "./jobs.js";
import { lifetimes } from "./lifetimes.js";
import { SVG, axis, dots, mapLayout, plot } from "./plots.js";

const QUICK_METHODS = ["bandmap", "pca", "tsne"];
const METRICS = {
  shepard_full: ["Overall ρ", "How well the order of all distances is kept. 1 is perfect."],
  shepard_near: ["Near ρ", "The same among close pairs: the layout inside clusters."],
  stress_full: ["Stress", "The error in the distances' sizes. 0 is perfect."],
  recall_k15: ["Recall", "The share of 15 nearest neighbours that stay so."],
};

export async function scoreView(page, signal) {
  const [data, embedding] = [0, 1].map(() => h("input", { type: "file" }));
  const labels = h("input", { size: 12, placeholder: "optional" });
  const preprocess = choice([["none", "as given"], ["table", "a table of mixed columns"], ["cosine", "by cosine"]]);
  const offered = (await call("methods")).filter(({ name, available }) => available && name !== "toorpia");
  const methods = offered.map(({ name }) => h("input", { type: "checkbox", name, checked: QUICK_METHODS.includes(name) }));
  const [status, results] = [h(".stack"), h(".stack")];
  const nextRun = lifetimes(signal);

  const run = (path, title, more, show, { keep } = {}) =>
    pressing(status, async () => {
      if (!data.files.length) throw new Error("Choose the data first.");
      const fields = { data: data.files[0], labels: labels.value, preprocess: preprocess.value };
      const body = form({ ...fields, ...more() });
      for (const old of results.querySelectorAll(".js-plotly-plot")) Plotly.purge(old);
      fill(results);
      const reply = await job(path, body, status, title, { signal: nextRun(), keep });
      await show(results, reply);
    });
  const scoring = () => {
    if (!embedding.files.length) throw new Error("Choose an embedding to score.");
    return { embedding: embedding.files[0], plots: "true" };
  };
  const comparing = () => ({
    embeddings: embedding.files[0],
    methods: JSON.stringify(methods.filter((box) => box.checked).map((box) => box.name)),
  });
  const score = run("score", "Scoring", scoring, showScore);
  // The full report is downloaded from the job.
  const compare = run("compare", "Comparing", comparing, showComparison, { keep: true });
  fill(
    page,
    h("h1", "Can I trust this picture?"),
    h(
      ".card.stack",
      h(
        ".row.bottom",
        h("label.above", "Data", data),
        h("label.above", "Your embedding of it", embedding),
        h("label.above", "Measure distances", preprocess),
        h("label.above", "Column of labels", labels),
      ),
      h(
        ".row",
        h("button.primary", { onclick: score }, "Score my embedding"),
        "or",
        h("button.primary", { onclick: compare }, "Compare methods"),
        methods.map((box) => h("label", box, box.name)),
      ),
      status,
    ),
    results,
  );
}

const notesOf = ({ notes }) => notes.map(note);
const isFault = ({ code }) => code !== "near_band_fallback";
const captioned = (title, text, element) => h(".card.stack", h("h2", title), element, h("p.hint", text));

function showScore(place, report) {
  const { metrics, findings, plots, exact } = report;
  const [diagram, profile] = [h(".plot"), h(".plot")];
  const figures = Object.entries(METRICS).slice(0, 3).map(([metric, [title, meaning]]) =>
    h(".card", h("h2", title), h(".figure", exact ? "" : "≈ ", fixed(metrics[metric])), h("p.hint", meaning)),
  );
  const all = Object.entries(metrics).map(([name, value]) => [name, typeof value === "boolean" ? String(value) : fixed(value, 3)]);
  fill(
    place,
    h(".columns", figures),
    h(
      ".card.stack.findings",
      h("h2", "Findings"),
      !findings.some(isFault) && h("p", "This map has none of the faults that drmap tests for."),
      findings.map((finding) => h(isFault(finding) ? "p.fault" : "p.hint", finding.message)),
      notesOf(report),
    ),
    h(
      ".columns",
      captioned("Shepard diagram", "All pairs, darker where there are more. A faithful map gives a thin rising line. Near pairs lie left of the dashes.", diagram),
      captioned("Band profile", "Most pairs are far apart, so the overall ρ, at 100%, can hide how the close ones fare.", profile),
    ),
    h("details.card", h("summary", "All metrics"), table(["Metric", "Value"], all)),
  );
  return Promise.all([drawShepard(diagram, plots), drawProfile(profile, metrics)]);
}

function drawShepard(element, { shepard_diagram: { data_edges, embedding_edges, counts }, distance_profile }) {
  const z = counts[0].map((_, up) => counts.map((column) => (column[up] ? Math.log(column[up]) : null)));
  const colorscale = VIRIDIS.toReversed().map((colour, n) => [n / (VIRIDIS.length - 1), colour]);
  const radius = distance_profile.near_radius;
  return plot(element, [{ type: "heatmap", x: data_edges, y: embedding_edges, z, colorscale, showscale: false, hoverinfo: "skip" }], {
    xaxis: axis("distance in the data"),
    yaxis: axis("distance in the map"),
    shapes: [{ type: "line", x0: radius, x1: radius, yref: "paper", y0: 0, y1: 1, line: { color: INK, dash: "dash", width: 1 } }],
  });
}

function drawProfile(element, metrics) {
  const bands = Object.entries(metrics).filter(([name]) => /^shepard_p[\d.]+$/.test(name));
  const x = [...bands.map(([name]) => Number(name.slice("shepard_p".length))), 100];
  const y = [...bands.map(([, rho]) => rho), metrics.shepard_full];
  return plot(element, [{ x, y, line: { color: GROUPS[0] }, hovertemplate: "closest %{x}%: ρ %{y:.2f}<extra></extra>" }], {
    xaxis: axis("closest % of all pairs"),
    yaxis: axis("ρ", { range: [Math.min(0, ...y) - 0.03, 1.03] }),
  });
}

function showComparison(place, reply) {
  const { ranking, recommendation, groups, group_names, url } = reply;
  const drawn = ranking.filter(({ coordinates }) => coordinates);
  const rows = drawn.map(({ method, composite, metrics, flags }) => [
    [method, flags.length > 0 && h("span.alarmed", ` ⚠ ${flags.join(", ").replaceAll("_", " ")}`)],
    composite,
    ...Object.keys(METRICS).map((metric) => fixed(metrics[metric], 3)),
  ]);
  const colouring = byGroup(groups, group_names);
  const [maps, status] = [drawn.map(() => h(".plot")), h(".stack")];
  const save = () => download(url.slice(1), "comparison.html");
  fill(
    place,
    h(
      ".card.stack",
      h("p.lead", recommendation),
      table(["Method", "Points", ...Object.values(METRICS).map(([title]) => title)], rows, "table.figures"),
      ranking.filter(({ error }) => error).map(({ method, error }) => h("p.error", `${method}: ${error}`)),
      h("p.hint", "Medians over three seeds. For each ρ, the best five methods get 5 to 1 points."),
      notesOf(reply),
      h(".row.ends", h(".row.legend", colouring.legend), h("button", { onclick: pressing(status, save) }, "Download the full report")),
      status,
    ),
    h(
      ".columns.maps",
      drawn.map(({ method, report }, n) =>
        h(".card.stack", h("h2", method), maps[n], report.findings.filter(isFault).map(({ message }) => h("p.hint", message))),
      ),
    ),
  );
  return Promise.all(
    drawn.map(({ coordinates }, n) => {
      const [x, y] = [0, 1].map((side) => coordinates.map((xy) => xy[side] ?? 0));
      // A browser allows only a few WebGL plots at once, so these are SVG.
      return plot(maps[n], dots(x, y, colouring, SVG).traces, mapLayout(), { staticPlot: true });
    }),
  );
}
