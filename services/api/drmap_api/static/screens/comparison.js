// Methods side by side: their ranking, and their maps.

import { download } from "../core/api.js";
import { button, fill, h, note, table } from "../core/dom.js";
import { fixed } from "../core/numbers.js";
import { inPageTerms } from "../core/wording.js";
import { byGroup } from "../plots/colours.js";
import { SVG, dots, mapLayout, plot } from "../plots/plotly.js";
import { HEADLINES, isWarning } from "./metrics.js";

export async function showComparison(place, { ranking, recommendation, groups, group_names: names, notes, url }) {
  const drawn = ranking.filter(({ coordinates }) => coordinates);
  const rows = drawn.map(({ method, fidelity, metrics, flags }) => [
    [method, flags.length > 0 && h("span.alarmed", ` ⚠ ${flags.join(", ").replaceAll("_", " ")}`)],
    fixed(fidelity, 3),
    ...HEADLINES.map(([metric]) => fixed(metrics[metric], 3)),
  ]);
  const colouring = byGroup(groups, names);
  const [maps, status] = [drawn.map(() => h(".plot")), h(".stack")];
  const meanings = HEADLINES.map(([, title, meaning]) => [h("b", title), meaning]);
  fill(
    place,
    h(
      ".card.stack",
      h("p.lead", recommendation),
      table(["Method", "Fidelity", ...HEADLINES.map(([, title]) => title)], rows, "table.figures.ranking"),
      ranking.filter(({ error }) => error).map(({ method, error }) => h("p.error", `${method}: ${inPageTerms(error)}`)),
      h("p.hint", "Medians over three seeds. Fidelity is the geometric mean of the mean ρ and the mean recall."),
      h("details", h("summary", "What the numbers mean"), table(null, meanings, "table.listing")),
      notes.map(note),
      h(
        ".row",
        button("Download the full report", status, () => download(url.slice(1), "comparison.html")),
      ),
      status,
    ),
    h(".card.row.legend.whole", colouring.legend),
    h(
      ".columns.maps",
      drawn.map(({ method, report }, n) =>
        h(
          ".card.stack",
          h("h2", method),
          maps[n],
          report.findings.filter(isWarning).map(({ message }) => h("p.hint", message)),
        ),
      ),
    ),
  );
  place.scrollIntoView({ block: "nearest" });
  await Promise.all(
    drawn.map(({ coordinates }, n) => {
      const [x, y] = [0, 1].map((side) => coordinates.map((xy) => xy[side] ?? 0));
      // A browser allows only a few WebGL plots at once, so these are SVG.
      return plot(maps[n], dots(x, y, colouring, SVG).traces, mapLayout(), { staticPlot: true });
    }),
  );
}
