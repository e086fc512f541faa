// Shows the view that the address names.

import { attempt, fill, h } from "./dom.js";
import { inspectorView } from "./inspector.js";
import { lifetimes } from "./lifetimes.js";
import { scoreView } from "./score.js";
import { startView } from "./start.js";

const main = document.querySelector("main");
const nextView = lifetimes();

function show() {
  const signal = nextView();
  for (const plot of main.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  const [, view, id, option] = location.hash.split("/");
  const [start, score] = document.querySelectorAll("nav a");
  start.ariaCurrent = view === "score" ? null : "page";
  score.ariaCurrent = view === "score" ? "page" : null;
  const page = h(".page.stack", h("p.empty", "Loading…"));
  fill(main, page);
  attempt(page, () => {
    if (view === "basemap") return inspectorView(page, encodeURIComponent(id), option, signal);
    return (view === "score" ? scoreView : startView)(page, signal);
  });
}

addEventListener("hashchange", show);
// A page that comes back from the browser's history has given up its datasets and jobs.
addEventListener("pageshow", ({ persisted }) => persisted && show());
// A file that misses the drop zone must not replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.target.type === "file" || event.preventDefault());
}
show();
