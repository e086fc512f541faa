// Shows the screen that the address names.

import { Address } from "./core/address.js";
import { call } from "./core/api.js";
import { identify } from "./core/caller.js";
import { offerZones } from "./core/clock.js";
import { attempt, fill, h } from "./core/dom.js";
import { lifetimes } from "./core/lifetimes.js";

// For the first part of an address: the screen's module, and its entry in the header.
const SCREENS = new Map([
  ["fleet", ["fleet", "fleet"]],
  ["monitor", ["monitor", "fleet"]],
  ["basemaps", ["basemaps", "basemaps"]],
  ["basemap", ["inspector", "basemaps"]],
  ["new", ["setup", "basemaps"]],
  ["file", ["file", "basemaps"]],
  ["score", ["score", "score"]],
]);

const main = document.querySelector("main");
const nextView = lifetimes();
let address = null;

async function homeScreen(signal) {
  const { items } = await call("monitors?limit=1", { signal });
  return items.length ? "fleet" : "basemaps";
}

function show() {
  const signal = nextView();
  const own = (address = new Address(signal));
  const page = h(".page.stack", h("p.empty", "Loading…"));
  fill(main, page);
  attempt(page, async () => {
    const screen = SCREENS.has(own.screen) ? own.screen : await homeScreen(signal);
    const [name, section] = SCREENS.get(screen);
    const [module] = await Promise.all([import(`./screens/${name}.js`), identify()]);
    signal.throwIfAborted();
    for (const link of document.querySelectorAll("nav a")) {
      link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
    }
    await module.show({ page, address: own, signal });
    page.dataset.state = "drawn";
  });
}

addEventListener("hashchange", () => {
  if (address.follow()) return;
  show();
  main.focus();
});
// A file that misses the drop zone must not replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.target.type === "file" || event.preventDefault());
}
offerZones(document.getElementById("zone"), show);
show();
